"""Procrastinate's queue and its table of workers, through its SQL functions.

A run has at most one job, and has one for as long as it is running. Migration 0004 sees to that.
"""

import math
import time
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import text

from sayso.store.db.database import Database
from sayso.store.db.postgresql import APPLICATION, STALLED_SECONDS
from sayso.store.db.prepared import Prepared
from sayso.store.records import Status

ENQUEUED, TOUCHED, GROWN = "procrastinate_queue_v1#runs", "sayso_touched", "sayso_grown"
"""Channels: a job was added; a run got a decision or a cancel; a journal grew, as `SEQ RUN`."""

# Not a plain join, which could be planned as a scan of all runs.
_DESCRIBE = """
    SELECT run.id, job.attempts > 0, run.status, run.last_seq, run.cancel_requested
    FROM job, LATERAL (SELECT * FROM runs WHERE id = job.queueing_lock LIMIT 1) AS run
"""
_FETCH = Prepared(
    text(f"""
    WITH fetched AS MATERIALIZED (
        SELECT procrastinate_fetch_job_v2(NULL, :worker) AS job
        FROM (SELECT FROM procrastinate_jobs WHERE status = 'todo' LIMIT :most) AS one_call_each
    ), job AS (SELECT (job).* FROM fetched) {_DESCRIBE}
""")
)
_HELD = text(f"""
    WITH job AS (SELECT * FROM procrastinate_jobs WHERE worker_id = :worker AND status = 'doing')
    {_DESCRIBE}
""")
_HAND_BACK = text("SELECT fleet_hand_back(:worker, :runs)")
_REFUSE = text("""
    SELECT procrastinate_finish_job_v1(id, 'failed', false) FROM procrastinate_jobs
    WHERE queueing_lock = ANY (:runs) AND worker_id = :worker AND status = 'doing'
""")
_ENQUEUE_DUE = text("""
    SELECT fleet_enqueue(id) FROM (
        SELECT id FROM runs WHERE status = 'waiting' AND wake_at <= :now
        ORDER BY id FOR SHARE SKIP LOCKED
    ) AS due
""")
_QUEUED = text("SELECT count(*) FROM procrastinate_jobs WHERE status = 'todo'")

_REGISTER = text("SELECT worker_id FROM procrastinate_register_worker_v1()")
_UNREGISTER = text("SELECT procrastinate_unregister_worker_v1(:worker)")
# Procrastinate's own heartbeat does not say whether the worker is still there.
_BEAT = text(
    "UPDATE procrastinate_workers SET last_heartbeat = now() WHERE id = :worker RETURNING id"
)
_ALIVE = text("""
    SELECT count(*) FROM procrastinate_workers
    WHERE last_heartbeat >= now() - make_interval(secs => :lease)
""")
_NOW = text("SELECT extract(epoch FROM now())")
# Once the clock is set back, a dead worker's last heartbeat is in the future.
_REWIND = text("""
    UPDATE procrastinate_workers SET last_heartbeat = now() WHERE id IN (
        SELECT id FROM procrastinate_workers WHERE last_heartbeat > now() + interval '1 second'
        FOR UPDATE SKIP LOCKED
    )
""")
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
# PostgreSQL's own time-out misses a client that froze halfway through sending or reading.
_CUT_OFF_STALLED = text(f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE (datname, usename, application_name) = (current_database(), user, '{APPLICATION}')
        AND state = 'active' AND wait_event_type = 'Client'
        AND query_start < now() - interval '{STALLED_SECONDS} seconds'
""")


class Job(NamedTuple):
    run_id: str
    orphaned: bool
    """A worker died with it."""
    status: Status
    last_seq: int
    cancel_requested: bool


class Jobs:
    def __init__(self, database: Database) -> None:
        self._call = database.call

    async def fetch(self, worker: int, most: int) -> list[Job]:
        """Orphans first, then the oldest."""
        return [Job(*row) for row in await self._call(_FETCH, {"worker": worker, "most": most})]

    async def held(self, worker: int) -> list[Job]:
        return [Job(*row) for row in await self._call(_HELD, {"worker": worker})]

    async def hand_back(self, worker: int, run_ids: Collection[str]) -> None:
        """Ends these runs' jobs. One that still needs a driver is enqueued anew."""
        await self._call(_HAND_BACK, {"worker": worker, "runs": list(run_ids)})

    async def refuse(self, worker: int, run_ids: Collection[str]) -> None:
        """Their jobs stay, as failed, so they are never enqueued again."""
        await self._call(_REFUSE, {"worker": worker, "runs": list(run_ids)})

    async def enqueue_due(self, now: float) -> None:
        await self._call(_ENQUEUE_DUE, {"now": now})

    async def queued(self) -> int:
        [(count,)] = await self._call(_QUEUED)
        return int(count)


class Workers:
    def __init__(self, database: Database) -> None:
        self._call = database.call
        self._offset = math.inf
        """How far the database's clock was ahead of our monotonic one, at most, when last read."""
        self._stepped_at = -math.inf

    async def register(self) -> int:
        [(worker,)] = await self._call(_REGISTER)
        return int(worker)

    async def unregister(self, worker: int) -> None:
        await self._call(_UNREGISTER, {"worker": worker})

    async def beat(self, worker: int) -> bool:
        """False once it has been given up for dead."""
        return bool(await self._call(_BEAT, {"worker": worker}))

    async def alive(self, lease: float) -> int:
        [(count,)] = await self._call(_ALIVE, {"lease": lease})
        return int(count)

    async def reap_dead_workers(self, lease: float) -> tuple[list[int], int]:
        """Removes the silent workers with their turns. Gives them, and how many runs were freed."""
        await self._call(_CUT_OFF_STALLED)
        await self._call(_REWIND)
        silent = await self._call(_PRUNE, {"lease": lease}) if await self._is_steady(lease) else []
        return [worker for (worker,) in silent], len(await self._call(_RETRY_ORPHANS))

    async def _is_steady(self, lease: float) -> bool:
        """False for one lease after the clock is set forward, which ages every heartbeat."""
        asked = time.monotonic()
        [(now,)] = await self._call(_NOW)
        answered = time.monotonic()
        if float(now) - answered > self._offset + 1:
            self._stepped_at = answered
        self._offset = float(now) - asked
        return answered - self._stepped_at > lease
