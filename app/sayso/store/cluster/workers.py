"""Procrastinate's table of workers: registration, heartbeats and the removal of dead workers."""

import math
import time

from sqlalchemy import text

from sayso.store.db.database import Database
from sayso.store.db.postgresql import APPLICATION, STALLED_SECONDS

_REGISTER = text("SELECT worker_id FROM procrastinate_register_worker_v1()")
_UNREGISTER = text("SELECT procrastinate_unregister_worker_v1(:worker)")
# Procrastinate's heartbeat function does not report whether the worker's row still exists.
_HEARTBEAT = text(
    "UPDATE procrastinate_workers SET last_heartbeat = now() WHERE id = :worker RETURNING id"
)
_ALIVE = text("""
    SELECT count(*) FROM procrastinate_workers
    WHERE last_heartbeat >= now() - make_interval(secs => :lease)
""")
_NOW = text("SELECT extract(epoch FROM now())")
# After the clock is set back, a dead worker's last heartbeat would lie in the future.
_RESET_FUTURE_HEARTBEATS = text("""
    UPDATE procrastinate_workers SET last_heartbeat = now() WHERE id IN (
        SELECT id FROM procrastinate_workers WHERE last_heartbeat > now() + interval '1 second'
        FOR UPDATE SKIP LOCKED
    )
""")
# No worker is pruned for one lease after PostgreSQL starts, since none could send heartbeats.
_PRUNE = text("""
    SELECT procrastinate_prune_stalled_workers_v1(:lease)
    WHERE pg_postmaster_start_time() NOT BETWEEN now() - make_interval(secs => :lease) AND now()
""")
_RETRY_ORPHANS = text("""
    SELECT procrastinate_retry_job_v2(id, NULL, 1, NULL, NULL) FROM (
        SELECT id FROM procrastinate_jobs WHERE status = 'doing' AND worker_id IS NULL
        FOR UPDATE SKIP LOCKED
    ) AS orphans
""")
# PostgreSQL's own timeout misses a client that froze halfway through sending or reading.
_DISCONNECT_STALLED = text(f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE (datname, usename, application_name) = (current_database(), user, '{APPLICATION}')
        AND state = 'active' AND wait_event_type = 'Client'
        AND query_start < now() - interval '{STALLED_SECONDS} seconds'
""")


class Workers:
    def __init__(self, database: Database) -> None:
        self._execute, self._scalar = database.execute, database.scalar
        self._offset = math.inf
        """An upper bound on the database's clock minus our monotonic clock, when last read."""
        self._jumped_at = -math.inf

    async def register(self) -> int:
        return int(await self._scalar(_REGISTER))

    async def unregister(self, worker: int) -> None:
        await self._execute(_UNREGISTER, {"worker": worker})

    async def heartbeat(self, worker: int) -> bool:
        """Returns False if the worker has been reaped."""
        return bool(await self._execute(_HEARTBEAT, {"worker": worker}))

    async def alive(self, lease: float) -> int:
        return int(await self._scalar(_ALIVE, {"lease": lease}))

    async def reap_dead_workers(self, lease: float) -> tuple[list[int], int]:
        """Deletes silent workers and their locks. Returns their ids and a count of orphans."""
        await self._execute(_DISCONNECT_STALLED)
        await self._execute(_RESET_FUTURE_HEARTBEATS)
        steady = await self._clock_is_steady(lease)
        silent = await self._execute(_PRUNE, {"lease": lease}) if steady else []
        return [worker for (worker,) in silent], len(await self._execute(_RETRY_ORPHANS))

    async def _clock_is_steady(self, lease: float) -> bool:
        """False for one lease after the clock jumps forward, which makes every heartbeat old."""
        sent = time.monotonic()
        now = float(await self._scalar(_NOW))
        received = time.monotonic()
        if now - received > self._offset + 1:
            self._jumped_at = received
        self._offset = now - sent
        return received - self._jumped_at > lease
