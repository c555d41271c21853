"""A worker: it takes runs from the queue, drives each until it waits or ends, and hands it back.

Procrastinate's own loop would not do. It stops when the database restarts, beats from the event
loop that the runs keep busy, and lets a thawed worker finish a job that is another's by now.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from sayso.core.state import RunState
from sayso.runtime.background import in_background, repeat
from sayso.runtime.cluster import lease
from sayso.runtime.cluster.locks import ClusterLockManager
from sayso.runtime.dependencies import Dependencies
from sayso.runtime.engine.clock import AlarmClock
from sayso.runtime.engine.driver import ResumeReason
from sayso.runtime.engine.supervisor import ExitReason, RunSupervisor
from sayso.store.cluster.cluster import ClusterStore
from sayso.store.cluster.jobs import ENQUEUED, TOUCHED, Job
from sayso.store.cluster.write_locks import FREED
from sayso.store.db.postgresql import Channels
from sayso.store.errors import StoreError

log = logging.getLogger(__name__)

POLL = 1.0
"""Seconds between looks at what no notification tells, or may have failed to tell."""
MOST_AT_ONCE = 16
"""Jobs in one fetch, so that a burst spreads over the workers."""


class Worker:
    def __init__(self, deps: Dependencies, cluster: ClusterStore, concurrency: int) -> None:
        self._store, self._cluster, self._concurrency = deps.store, cluster, concurrency
        self._lease = lease.Lease(deps.store.database)
        self._wake = asyncio.Event()
        self._claims = ClusterLockManager(deps.store, cluster.turns, self._lease, self._wake.set)
        self._drivers = RunSupervisor(deps, self._claims, self._parted)
        self._parted_with: dict[str, ExitReason] = {}
        self._offered: dict[str, RunState] = {}
        self._should_fetch, self._next_review = True, 0.0
        self._alarms = AlarmClock()
        self.channels: Channels = {
            ENQUEUED: self._hear_of_work,
            TOUCHED: self.wake,
            FREED: self._claims.hear_freed,
        }

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._lease.held():
            chores = repeat(self._poll, POLL, self._wake), repeat(self._sweep, POLL)
            async with in_background(*chores):
                try:
                    yield
                finally:
                    await self._drivers.stop()
            with suppress(StoreError):  # Then they are taken over, as after a death.
                await self._hand_back()

    def start(self, run: RunState) -> None:
        """If this worker is the one to fetch it, the run need not be read again."""
        if self._room > 0:
            self._offered[run.id] = run
        self._hear_of_work()

    def wake(self, run_id: str) -> None:
        self._drivers.notify(run_id)
        self._hear_of_work()

    @property
    def _room(self) -> int:
        return 0 if self._drivers.stopping else self._concurrency - len(self._drivers.runs)

    def _hear_of_work(self, _: str = "") -> None:
        self._should_fetch = True
        self._wake.set()

    def _parted(self, run_id: str, parting: ExitReason) -> None:
        self._parted_with[run_id] = parting
        self._wake.set()

    async def _poll(self) -> None:
        """All that changes which jobs are ours happens here, one thing after another."""
        if self._lease.lost:
            await self._begin_again()
        if time.monotonic() >= self._next_review:
            await self._review()
        elif "left" in self._parted_with.values():  # The job of an ended run holds nothing up.
            await self._hand_back()
        if self._claims.untidy:
            await self._claims.tidy()
        if self._should_fetch and self._room > 0 and self._lease.certain:
            await self._fetch()

    async def _begin_again(self) -> None:
        log.warning(
            "This worker was silent for too long, and its %d runs have been taken over.",
            len(self._drivers.runs),
        )
        await self._drivers.abandon()
        self._parted_with.clear()
        await self._lease.take()

    async def _review(self) -> None:
        """Mends whatever a lost answer or a lost notification has left undone."""
        await self._store.ping()  # A worker that a key rotation has left behind takes no more.
        self._lease.note_progress()
        await self._hand_back()
        for job in await self._cluster.jobs.held(self._lease.worker):
            self._take_up(job)
        await self._claims.tidy()
        self._should_fetch, self._next_review = True, time.monotonic() + POLL

    async def _hand_back(self) -> None:
        jobs, worker, parted = self._cluster.jobs, self._lease.worker, dict(self._parted_with)
        if refused := [run_id for run_id in parted if parted[run_id] == "refused"]:
            await jobs.refuse(worker, refused)
        if parted:
            await jobs.hand_back(worker, parted)
        for run_id in parted:
            del self._parted_with[run_id]

    async def _fetch(self) -> None:
        most, self._should_fetch = min(self._room, MOST_AT_ONCE), False
        offered, self._offered = self._offered, {}
        jobs = await self._cluster.jobs.fetch(self._lease.worker, most)
        for job in jobs:
            self._take_up(job, offered.get(job.run_id) or self._offered.pop(job.run_id, None))
        if len(jobs) == most:
            self._hear_of_work()

    def _take_up(self, job: Job, fresh: RunState | None = None) -> None:
        if job.run_id not in self._parted_with:
            if fresh and fresh.seq != job.last_seq:
                fresh = None
            past: ResumeReason = "died" if job.status == "running" else "unknown"
            self._drivers.spawn(job.run_id, fresh, past if job.orphaned else "blameless")
            if job.cancel_requested:
                self._drivers.notify(job.run_id)

    async def _sweep(self) -> None:
        """Every worker does this, so that none is special."""
        if self._lease.may_judge:
            dead, runs = await self._cluster.workers.reap_dead_workers(lease.SECONDS)
            if dead or runs:
                log.warning("Workers given up for dead: %s. Runs to take over: %d.", dead, runs)
                self._hear_of_work()
        await self._cluster.jobs.enqueue_due(self._alarms.due_by())
