"""A worker's right to its runs and locks, which lasts for as long as its heartbeat does."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from sayso.runtime.engine.clock import steady
from sayso.store.cluster.jobs import Workers
from sayso.store.db.database import Database
from sayso.store.errors import StoreError

SECONDS = 15.0
"""Of silence, after which a worker is given up for dead. No setting: all workers must agree."""
HEARTBEATS_PER_LEASE = 10
"""To a lease."""
WEDGED = 300
"""Seconds. A worker that has not looked after its jobs for so long is stuck, not slow."""


class Lease:
    """It beats from a thread and a connection of its own, so a busy worker stays a live one."""

    def __init__(self, database: Database) -> None:
        self._url, self._workers = database.url, Workers(database)
        self.worker = 0
        self._lost = 0
        self._confirmed = 0, 0.0
        """A worker, and when its latest good beat was sent."""
        self._steady_since = float("-inf")
        self._progressed = time.monotonic()

    @property
    def lost(self) -> bool:
        """For good: its runs and locks are others' now. `take` makes this a new worker."""
        return self._lost == self.worker

    @property
    def certain(self) -> bool:
        """Nobody can have taken over yet, nor will for a while."""
        worker, sent = self._confirmed
        return worker == self.worker and not self.lost and steady() - sent < SECONDS / 2

    @property
    def may_judge(self) -> bool:
        """Others' silence means nothing until they too have had time to get through again."""
        return self.certain and steady() - self._steady_since > SECONDS / 2

    async def take(self) -> None:
        sent = steady()
        self.worker = await self._workers.register()
        self._confirmed = self.worker, sent

    async def confirm(self) -> None:
        """Returns once it is `certain`. If it turns out lost, the worker cancels the caller."""
        while not self.certain:  # noqa: ASYNC110
            await asyncio.sleep(0.05)

    def note_progress(self) -> None:
        self._progressed = time.monotonic()

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        await self.take()
        stop = threading.Event()
        heart = threading.Thread(target=self._keep_beating, args=(stop,), daemon=True)
        heart.start()
        try:
            yield
        finally:
            stop.set()
            await asyncio.to_thread(heart.join)
            with suppress(StoreError):
                await self._workers.unregister(self.worker)

    def _keep_beating(self, stop: threading.Event) -> None:
        database = Database(self._url)
        with asyncio.Runner() as loop:
            while not stop.wait(SECONDS / HEARTBEATS_PER_LEASE):
                if time.monotonic() - self._progressed < WEDGED:
                    loop.run(self._beat(Workers(database)))
            loop.run(database.close())

    async def _beat(self, workers: Workers) -> None:
        worker, sent = self.worker, steady()
        try:
            async with asyncio.timeout(SECONDS / 3):
                alive = await workers.beat(worker)
        except Exception:  # Whatever it was, the next beat must follow.
            self._steady_since = steady()
            return
        if not self.certain:
            self._steady_since = steady()
        if alive:
            self._confirmed = worker, sent
        else:
            self._lost = worker
