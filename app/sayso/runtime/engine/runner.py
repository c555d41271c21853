"""Where runs are driven. On SQLite, that is the one process that serves them."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Protocol

from sayso.core.state import RunState
from sayso.runtime.background import in_background, wait_event
from sayso.runtime.dependencies import Dependencies
from sayso.runtime.engine.clock import AlarmClock
from sayso.runtime.engine.driver import ResumeReason
from sayso.runtime.engine.locks import LockManager
from sayso.runtime.engine.supervisor import ExitReason, RunSupervisor
from sayso.store.errors import StoreError

LONGEST_NAP = 30
CONCURRENCY = 200
"""Runs that a worker drives at once, unless it is told otherwise."""


class Runner(Protocol):
    def running(self) -> AbstractAsyncContextManager[None]:
        """Takes up unfinished runs, and on the way out lets writes in flight settle."""

    def start(self, run: RunState) -> None:
        """The run has just been journaled."""

    def wake(self, run_id: str) -> None:
        """Has the run looked at again, after a decision or a cancel."""

    async def queued(self) -> int:
        """How many runs wait for a worker, in all replicas. At most one indexed count."""


def runner_for(deps: Dependencies, concurrency: int) -> Runner:
    """On PostgreSQL, a `concurrency` of 0 leaves all runs to other processes."""
    if deps.store.cluster is None:
        return SingleProcessRunner(deps)
    from sayso.runtime.cluster.replica import Replica

    return Replica(deps, deps.store.cluster, concurrency)


class SingleProcessRunner:
    def __init__(self, deps: Dependencies) -> None:
        self._runs = deps.store.runs
        self._drivers = RunSupervisor(deps, LockManager(deps.store), self._parted)
        self._refused: set[str] = set()
        self._parked = asyncio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        for run_id in await self._runs.running():
            self._take_up(run_id, "died")
        async with in_background(self._keep_alarms()):
            try:
                yield
            finally:
                await self._drivers.stop()

    def start(self, run: RunState) -> None:
        self._drivers.spawn(run.id, run)

    def wake(self, run_id: str) -> None:
        self._take_up(run_id)
        self._drivers.notify(run_id)

    async def queued(self) -> int:
        return 0

    def _take_up(self, run_id: str, past: ResumeReason = "unknown") -> None:
        if run_id not in self._refused and run_id not in self._drivers.runs:
            self._drivers.spawn(run_id, past=past)
            self._drivers.notify(run_id)  # It may have been cancelled meanwhile.

    def _parted(self, run_id: str, parting: ExitReason) -> None:
        if parting == "refused":
            self._refused.add(run_id)
        elif parting == "left":
            self._parked.set()

    async def _keep_alarms(self) -> None:
        """Wakes waiting runs when they expire, or when a write in doubt is due another look."""
        clock = AlarmClock()
        while True:
            self._parked.clear()
            now, nap = time.time(), 1.0
            with suppress(StoreError):
                for run_id in await self._runs.due(clock.due_by()):
                    self._take_up(run_id)
                soonest = await self._runs.next_wake(now)
                nap = LONGEST_NAP if soonest is None else min(soonest - time.time(), LONGEST_NAP)
            await wait_event(self._parked, nap)
