"""Loading journals for readers. Large ones take turns, so few are in memory at once."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar
from weakref import WeakValueDictionary

from sayso.core.events import LoggedEvent
from sayso.runtime.errors import NoSuchRun
from sayso.runtime.journals import Journals
from sayso.store.errors import Removed
from sayso.store.journal.journal import PAGE_BYTES, Extent, Journal

T = TypeVar("T")

LARGE = PAGE_BYTES
"""Bytes of journal. Work on a smaller one takes a few milliseconds, and waits for nobody."""
LARGE_AT_ONCE = 2


@dataclass(frozen=True, repr=False)
class LoadedJournal:
    events: Sequence[LoggedEvent] = ()
    size: int = 0
    """In bytes, as stored."""

    def plus(self, events: Sequence[LoggedEvent], size: int) -> "LoadedJournal":
        return LoadedJournal([*self.events, *events], self.size + size) if events else self


class LoadPermit:
    """One reader's right to work on a journal. Only a large journal has to wait for it."""

    def __init__(self, held: AsyncExitStack, *queues: asyncio.Lock | asyncio.Semaphore) -> None:
        self._held, self._queues = held, queues
        self._large = False

    async def fit(self, size: int) -> None:
        if size > LARGE and not self._large:
            for queue in self._queues:
                await self._held.enter_async_context(queue)
            self._large = True

    async def compute(self, work: Callable[[], T]) -> T:
        """For a large journal in a thread, since the work grows with the journal."""
        return await asyncio.to_thread(work) if self._large else work()


class JournalLoader:
    def __init__(self, journal: Journal, journals: Journals) -> None:
        self._journal, self._journals = journal, journals
        self._everyone = asyncio.Semaphore(LARGE_AT_ONCE)
        self._each_user: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._shared: WeakValueDictionary[str, LoadedJournal] = WeakValueDictionary()

    @asynccontextmanager
    async def slot(self, user_id: str) -> AsyncIterator[LoadPermit]:
        """A user has one place in the common queue, however many requests they have made."""
        async with AsyncExitStack() as held:
            yield LoadPermit(
                held, self._each_user.setdefault(user_id, asyncio.Lock()), self._everyone
            )

    async def load(
        self,
        slot: LoadPermit,
        run_id: str,
        known: LoadedJournal | None = None,
        *,
        share: bool = False,
    ) -> LoadedJournal:
        """The journal as it is now. Only what follows the `known` part is read and verified.

        Those who `share` a large journal have one copy of it, for as long as any of them holds it.
        """
        known = known or LoadedJournal()
        extent = await self._measure(run_id, known)
        await slot.fit(known.size + extent.size)
        if share and not known.events and (copy := self._shared.get(run_id)):
            known, extent = copy, await self._measure(run_id, copy)
        try:
            loaded = known.plus(await self._journals.events(extent, well_formed=True), extent.size)
        except Removed:
            raise NoSuchRun from None
        if share and loaded.size > LARGE:
            self._shared[run_id] = loaded
        return loaded

    async def _measure(self, run_id: str, known: LoadedJournal) -> Extent:
        if extent := await self._journal.measure(run_id, len(known.events)):
            return extent
        raise NoSuchRun
