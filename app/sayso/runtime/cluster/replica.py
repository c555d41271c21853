"""One of the processes that share a PostgreSQL. It may have a worker, or leave runs to others."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from sayso.core.state import RunState
from sayso.runtime.background import in_background, repeat
from sayso.runtime.cluster.worker import POLL, Worker
from sayso.runtime.dependencies import Dependencies
from sayso.store.cluster.cluster import ClusterStore
from sayso.store.cluster.jobs import GROWN
from sayso.store.db.postgresql import listen


class Replica:
    """A `Runner`. The commit that starts, decides or cancels a run has enqueued it already."""

    def __init__(self, deps: Dependencies, cluster: ClusterStore, concurrency: int) -> None:
        self._deps, self._cluster = deps, cluster
        self._worker = Worker(deps, cluster, concurrency) if concurrency else None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        worker = self._worker
        channels = {GROWN: self._hear_grown, **(worker.channels if worker else {})}
        async with (
            in_background(
                listen(self._deps.store.database.url, channels),
                repeat(self._deps.journals.poll_for_events, POLL),
                repeat(self._cluster.counters.forget_ended, 60),
            ),
            worker.running() if worker else nullcontext(),
        ):
            yield

    def start(self, run: RunState) -> None:
        if self._worker:
            self._worker.start(run)

    def wake(self, run_id: str) -> None:
        if self._worker:
            self._worker.wake(run_id)

    async def queued(self) -> int:
        return await self._cluster.jobs.queued()

    def _hear_grown(self, news: str) -> None:
        seq, _, run_id = news.partition(" ")
        self._deps.journals.announce(run_id, int(seq))
