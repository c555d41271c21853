"""One of the processes that share a PostgreSQL. It may have a worker, or leave runs to others."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from sayso.core.state import Run
from sayso.runtime.background import in_background, repeat
from sayso.runtime.cluster.worker import POLL, Worker
from sayso.runtime.dependencies import Parts
from sayso.store.cluster.cluster import Fleet
from sayso.store.cluster.jobs import GROWN
from sayso.store.db.postgresql import listen


class Replica:
    """A `Runner`. The commit that starts, decides or cancels a run has enqueued it already."""

    def __init__(self, parts: Parts, fleet: Fleet, concurrency: int) -> None:
        self._parts, self._fleet = parts, fleet
        self._worker = Worker(parts, fleet, concurrency) if concurrency else None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        worker = self._worker
        channels = {GROWN: self._hear_grown, **(worker.channels if worker else {})}
        async with (
            in_background(
                listen(self._parts.store.database.url, channels),
                repeat(self._parts.journals.look_for_news, POLL),
                repeat(self._fleet.tallies.forget_ended, 60),
            ),
            worker.running() if worker else nullcontext(),
        ):
            yield

    def start(self, run: Run) -> None:
        if self._worker:
            self._worker.start(run)

    def wake(self, run_id: str) -> None:
        if self._worker:
            self._worker.wake(run_id)

    async def queued(self) -> int:
        return await self._fleet.jobs.queued()

    def _hear_grown(self, news: str) -> None:
        seq, _, run_id = news.partition(" ")
        self._parts.journals.announce(run_id, int(seq))
