"""Runs' events in and out of the store, and word to those who follow them."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from sayso.core import events as e
from sayso.core.personal.values import held_in
from sayso.core.state import Run
from sayso.core.writes.index_entries import Mark
from sayso.runtime.streams.subscribers import Follower
from sayso.store.errors import Removed
from sayso.store.journal import payloads
from sayso.store.journal.journal import Extent
from sayso.store.records import Entry, Fence, Standing, WriteMark
from sayso.store.store import Store
from sayso.views.run import failure_class_of

Committed = Callable[[Run, Sequence[e.Logged]], None]


class Journals:
    def __init__(self, store: Store, committed: Committed = lambda run, events: None) -> None:
        self._committed = committed
        self._journal, self._runs = store.journal, store.runs
        self._followers: dict[str, set[Follower]] = {}
        self._appending: set[str] = set()

    async def read(
        self, run_id: str, after: int = 0, *, well_formed: bool = False
    ) -> list[e.Logged]:
        extent = await self._journal.measure(run_id, after)
        try:
            return await self.events(extent, well_formed=well_formed) if extent else []
        except Removed:
            return []

    async def events(self, extent: Extent, *, well_formed: bool) -> list[e.Logged]:
        """With `well_formed`, for showing: U+FFFD stands for each lone surrogate."""
        return [
            e.Logged(entry.seq, entry.at, e.KINDS[entry.kind].model_validate(entry.data))
            async for page in self._journal.pages(extent, well_formed=well_formed)
            for entry in page
        ]

    async def ends_with(self, run_id: str, events: Sequence[e.Logged]) -> bool:
        stored = await self._journal.read(run_id, events[0].seq - 1)
        ours = [(logged.at, logged.event.kind) for logged in events]
        return [(entry.at, entry.kind) for entry in stored] == ours

    async def start(self, run: Run, idempotency_key: str | None) -> None:
        start = run.start.model_copy(update={"context": run.start.context.as_stored()})
        await self._journal.start(
            run.id,
            start.user.id,
            start.conversation_id,
            [_entry(e.Logged(1, run.began, start))],
            _standing(run, run.journal[:1], None),
            idempotency_key,
        )
        self._committed(run, run.journal)

    async def append(
        self,
        run: Run,
        events: Sequence[e.Logged],
        marks: Sequence[Mark] = (),
        wake_at: float | None = None,
        fence: Fence | None = None,
    ) -> None:
        """`run` is the state after these events. Raises `Conflict` if another writer came first."""

        def to_store() -> tuple[list[Entry], Standing]:
            return [_entry(logged) for logged in events], _standing(run, events, wake_at)

        entries, standing = await asyncio.to_thread(to_store) if run.vault.is_large else to_store()
        marked = [WriteMark(m.key, m.fingerprint, m.lock, m.state, m.until) for m in marks]
        self._appending.add(run.id)
        try:
            encoded = await self._journal.append(run.id, entries, standing, marked, fence)
        finally:
            self._appending.discard(run.id)
        self._committed(run, events)
        if followers := self._followers.get(run.id):
            # Text that needs repair gets it on the way back from the store.
            sendable = all(payloads.well_formed(each) == each for each in encoded)
            for follower in followers:
                follower.tell(events[-1].seq, events if sendable else (), sum(map(len, encoded)))

    def announce(self, run_id: str, seq: int) -> None:
        """The database says that the journal has reached `seq`."""
        if run_id not in self._appending:  # Else it is most likely our own, soon to be handed on.
            for follower in self._followers.get(run_id, ()):
                follower.tell(seq)

    async def look_for_news(self) -> None:
        """One query for all followers, who thus miss nothing when word from elsewhere is lost."""
        if self._followers:
            for run_id, seq in await self._runs.positions(self._followers):
                self.announce(run_id, seq)

    @contextmanager
    def following(self, run_id: str) -> Iterator[Follower]:
        """It hears of what is appended from now on, so read the journal inside it."""
        follower = Follower()
        followers = self._followers.setdefault(run_id, set())
        followers.add(follower)
        try:
            yield follower
        finally:
            followers.discard(follower)
            if not followers:
                del self._followers[run_id]


def _entry(logged: e.Logged) -> Entry:
    return Entry(logged.seq, logged.at, logged.event.kind, logged.event.model_dump())


def _standing(run: Run, news: Sequence[e.Logged], wake_at: float | None) -> Standing:
    calls = (logged.event for logged in news if isinstance(logged.event, e.Called))
    return Standing(
        status=run.status,
        outcome=run.end.outcome if run.end else None,
        failure_class=failure_class_of(run),
        wake_at=wake_at if run.waiting else None,
        approver=run.waiting.by if run.waiting else None,
        tools=frozenset(called.tool for called in calls if called.purpose in ("step", "undo")),
        personal=tuple(map(vars, held_in((logged.event for logged in news), run))),
    )
