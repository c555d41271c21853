"""What `sayso reload` and SIGHUP call: a reload of this process or, on PostgreSQL, of them all."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from functools import partial

from sayso.runtime.dependencies import Dependencies
from sayso.runtime.errors import TooMany
from sayso.runtime.reload.coordinator import reload_cluster
from sayso.runtime.reload.follower import Follower
from sayso.runtime.reload.reloader import Reloader
from sayso.runtime.reload.roster import Roster
from sayso.runtime.reload.waiting_runs import review_waiting_runs
from sayso.views.reloads import ReloadReport

log = logging.getLogger(__name__)

MAX_OPEN_RELOADS = 10


class Reloads:
    def __init__(self, deps: Dependencies, wake: Callable[[str], None]) -> None:
        """`wake` has a run driven again."""
        self._deps, self._wake = deps, wake
        self._review = partial(review_waiting_runs, deps.store.runs, wake)
        self._reloader = deps.source and Reloader(deps, deps.source)
        self._one_at_a_time = asyncio.Lock()
        self._tasks: set[asyncio.Task[ReloadReport]] = set()
        self._next = asyncio.Event()
        deps.on_configuration(self._on_configuration)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        follower, store = None, self._deps.store
        if self._reloader and store.cluster:
            follower = Follower(Roster(store), self._reloader, self._review)
            self._deps.catch_up = follower.catch_up
        async with follower.running() if follower else nullcontext():
            try:
                yield
            finally:
                for task in self._tasks:
                    task.cancel()
                await asyncio.gather(*self._tasks, return_exceptions=True)

    async def reload(self) -> ReloadReport:
        """It goes on if the caller leaves. The file is read after any earlier reload has ended."""
        if len(self._tasks) >= MAX_OPEN_RELOADS:
            raise TooMany(f"{MAX_OPEN_RELOADS} reloads are waiting already.")
        self._tasks.add(task := asyncio.create_task(self._reload()))
        task.add_done_callback(self._tasks.discard)
        return await asyncio.shield(task)

    def next(self) -> asyncio.Event:
        """An event that is set when the configuration now in force has been replaced."""
        return self._next

    def _on_configuration(self, _: object) -> None:
        self._next.set()
        self._next = asyncio.Event()

    async def _reload(self) -> ReloadReport:
        assert self._reloader
        async with self._one_at_a_time:
            if self._deps.store.cluster:
                report = await reload_cluster(self._deps.store, self._wake)
                if problems := list(report.problems()):
                    log.error("The reload is incomplete: %s", " ".join(problems))
                return report
            mine = self._reloader.apply(await self._reloader.prepare())
            if applied := mine.status != "failed":
                await self._review()
            return ReloadReport(applied=applied, processes=[mine])
