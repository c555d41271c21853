"""The runs that this process is driving: a task each, for as long as they are not waiting."""

import asyncio
import logging
import traceback
from collections.abc import Callable, Collection
from typing import Literal

from sayso.core.state import RunState
from sayso.runtime.dependencies import Dependencies
from sayso.runtime.engine.driver import Driver, ResumeReason
from sayso.runtime.engine.locks import LockManager
from sayso.store.errors import Conflict, StoreError, Tampered, Unavailable

log = logging.getLogger(__name__)

SHUTDOWN_GRACE = 20
"""Seconds that writes in flight get to settle. What is cut off is read back by the next driver."""
LONGEST_PAUSE, LONGEST_OUTAGE_PAUSE = 30, 5

ExitReason = Literal["ended", "left", "refused"]
"""A run is `left` when it waits, or when this process stops; `refused` if it was tampered with."""


class RunSupervisor:
    def __init__(
        self, deps: Dependencies, claims: LockManager, parted: Callable[[str, ExitReason], None]
    ) -> None:
        self._deps, self._claims, self._parted = deps, claims, parted
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._drivers: dict[str, Driver] = {}
        self._touched: set[str] = set()
        self._quarantine = asyncio.Lock()
        self.stopping = False

    @property
    def runs(self) -> Collection[str]:
        return self._tasks.keys()

    def spawn(
        self, run_id: str, fresh: RunState | None = None, past: ResumeReason = "unknown"
    ) -> None:
        if not (self.stopping or run_id in self._tasks):
            self._tasks[run_id] = asyncio.create_task(self._run_with_retries(run_id, fresh, past))

    def notify(self, run_id: str) -> None:
        """If it is driven here, has the run looked at again, after a decision or a cancel."""
        if run_id in self._tasks:
            self._touched.add(run_id)
        if driver := self._drivers.get(run_id):
            driver.notify()

    async def stop(self) -> None:
        self.stopping = True
        for driver in self._drivers.values():
            driver.stop()
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=SHUTDOWN_GRACE)
        await self.abandon()

    async def abandon(self) -> None:
        await asyncio.sleep(0)  # A task that is cancelled before its first step cleans nothing up.
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _run_with_retries(
        self, run_id: str, fresh: RunState | None, past: ResumeReason
    ) -> None:
        pause = 0.1
        parting: ExitReason = "left"
        try:
            while not self.stopping:
                try:
                    if await self._drive(run_id, fresh, past):
                        parting = "ended"
                    if parting == "ended" or run_id not in self._touched:
                        return
                    past = "blameless"
                except Conflict:
                    past = "blameless"
                except Tampered as tampered:
                    log.error("%s", tampered)
                    parting = "refused"
                    return
                except Unavailable as trouble:
                    past = "blameless"
                    log.warning("Run %s cannot go on yet: %s", run_id, trouble)
                    await asyncio.sleep(pause := min(pause * 2, LONGEST_OUTAGE_PAUSE))
                except Exception as trouble:
                    past = "died"
                    log.error("Driving run %s failed: %s", run_id, _where(trouble))
                    await asyncio.sleep(pause := min(pause * 2, LONGEST_PAUSE))
                fresh = None
                self._touched.add(run_id)  # The last driver may have taken a cancel with it.
        finally:
            del self._tasks[run_id]
            self._touched.discard(run_id)
            self._parted(run_id, parting)

    async def _drive(self, run_id: str, fresh: RunState | None, past: ResumeReason) -> bool:
        """Whether the run has ended."""
        await self._claims.confirm()
        touched = run_id in self._touched
        self._touched.discard(run_id)
        journal = [] if fresh else await self._deps.journals.read(run_id)
        if not (fresh or journal):
            return True  # It has been erased.
        run, is_whole = (fresh, True) if fresh else await self._deps.conversations.resumed(journal)
        if not (is_whole or run.end or run.cancelled):
            log.error("Run %s is cancelled: an earlier run that it uses cannot be read.", run_id)
            await self._deps.store.runs.request_cancel(run_id)
            touched = True
        if not (run.end or self.stopping):
            driver = Driver(self._deps, self._claims, self._quarantine, run)
            self._drivers[run_id] = driver
            if touched:
                driver.notify()
            try:
                await driver.drive(past)
            finally:
                del self._drivers[run_id]
        return run.end is not None


def _where(trouble: Exception) -> str:
    """Without its text, which can quote what the run was handling."""
    if isinstance(trouble, StoreError):
        return str(trouble)
    return f"{type(trouble).__name__}\n{''.join(traceback.format_tb(trouble.__traceback__))}"
