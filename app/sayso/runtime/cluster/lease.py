"""A worker's lease on its runs and write locks, which its heartbeats keep alive."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from sayso.runtime.engine.clock import steady
from sayso.store.cluster.workers import Workers
from sayso.store.db.database import Database
from sayso.store.errors import StoreError

SECONDS = 15.0
"""A worker that is silent for this long counts as dead. All workers must use the same value."""
HEARTBEATS_PER_LEASE = 10
STUCK_SECONDS = 300
"""A worker that makes no progress for this long stops its heartbeats, so that others take over."""


class Lease:
    """Heartbeats have their own thread and connection, so a busy event loop cannot delay them."""

    def __init__(self, database: Database) -> None:
        self._url, self._workers = database.url, Workers(database)
        self.worker = 0
        self._lost_worker = 0
        self._confirmed = 0, 0.0
        """A worker id, and when its latest successful heartbeat was sent."""
        self._connected_since = float("-inf")
        self._progressed_at = time.monotonic()

    @property
    def lost(self) -> bool:
        """Whether other workers have taken over. This is final: `acquire` registers a new id."""
        return self._lost_worker == self.worker

    @property
    def certain(self) -> bool:
        """Whether at least half the lease is left, so that no takeover has happened or is near."""
        worker, sent = self._confirmed
        return worker == self.worker and not self.lost and steady() - sent < SECONDS / 2

    @property
    def may_reap(self) -> bool:
        """After an outage, other workers need time to reconnect before their silence counts."""
        return self.certain and steady() - self._connected_since > SECONDS / 2

    async def acquire(self) -> None:
        sent = steady()
        self.worker = await self._workers.register()
        self._confirmed = self.worker, sent

    async def confirm(self) -> None:
        """Waits until the lease is `certain`. If it was lost, the worker cancels the caller."""
        while not self.certain:  # noqa: ASYNC110
            await asyncio.sleep(0.05)

    def note_progress(self) -> None:
        self._progressed_at = time.monotonic()

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        await self.acquire()
        stop = threading.Event()
        thread = threading.Thread(target=self._send_heartbeats, args=(stop,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            await asyncio.to_thread(thread.join)
            with suppress(StoreError):
                await self._workers.unregister(self.worker)

    def _send_heartbeats(self, stop: threading.Event) -> None:
        database = Database(self._url)
        with asyncio.Runner() as loop:
            while not stop.wait(SECONDS / HEARTBEATS_PER_LEASE):
                if time.monotonic() - self._progressed_at < STUCK_SECONDS:
                    loop.run(self._send_heartbeat(Workers(database)))
            loop.run(database.close())

    async def _send_heartbeat(self, workers: Workers) -> None:
        worker, sent = self.worker, steady()
        try:
            async with asyncio.timeout(SECONDS / 3):
                alive = await workers.heartbeat(worker)
        except Exception:  # No error may stop the heartbeats.
            self._connected_since = steady()
            return
        if not self.certain:
            self._connected_since = steady()
        if alive:
            self._confirmed = worker, sent
        else:
            self._lost_worker = worker
