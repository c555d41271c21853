"""Runs' events in and out of the store, and word to those who follow them."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from sayso.core import events as e
from sayso.core.personal.values import held_in
from sayso.core.state import RunState
from sayso.core.writes.index_entries import WriteIndexEntry
from sayso.runtime.streams.subscribers import Subscriber
from sayso.store.errors import Removed
from sayso.store.journal import payloads
from sayso.store.journal.journal import Extent
from sayso.store.records import Entry, Fence, RunIndexFields, WriteIndexRow
from sayso.store.store import Store
from sayso.views.run import failure_class_of

Committed = Callable[[RunState, Sequence[e.LoggedEvent]], None]


class Journals:
    def __init__(self, store: Store, committed: Committed = lambda run, events: None) -> None:
        self._committed = committed
        self._journal, self._runs = store.journal, store.runs
        self._subscribers: dict[str, set[Subscriber]] = {}
        self._appending: set[str] = set()

    async def read(
        self, run_id: str, after: int = 0, *, well_formed: bool = False
    ) -> list[e.LoggedEvent]:
        extent = await self._journal.measure(run_id, after)
        try:
            return await self.events(extent, well_formed=well_formed) if extent else []
        except Removed:
            return []

    async def events(self, extent: Extent, *, well_formed: bool) -> list[e.LoggedEvent]:
        """With `well_formed`, for showing: U+FFFD stands for each lone surrogate."""
        return [
            e.LoggedEvent(entry.seq, entry.at, e.KINDS[entry.kind].model_validate(entry.data))
            async for page in self._journal.pages(extent, well_formed=well_formed)
            for entry in page
        ]

    async def ends_with(self, run_id: str, events: Sequence[e.LoggedEvent]) -> bool:
        stored = await self._journal.read(run_id, events[0].seq - 1)
        ours = [(logged.at, logged.event.kind) for logged in events]
        return [(entry.at, entry.kind) for entry in stored] == ours

    async def start(self, run: RunState, idempotency_key: str | None) -> None:
        start = run.start.model_copy(update={"context": run.start.context.as_stored()})
        await self._journal.start(
            run.id,
            start.user.id,
            start.conversation_id,
            [_entry(e.LoggedEvent(1, run.began, start))],
            _standing(run, run.journal[:1], None),
            idempotency_key,
        )
        self._committed(run, run.journal)

    async def append(
        self,
        run: RunState,
        events: Sequence[e.LoggedEvent],
        marks: Sequence[WriteIndexEntry] = (),
        wake_at: float | None = None,
        fence: Fence | None = None,
    ) -> None:
        """`run` is the state after these events. Raises `Conflict` if another writer came first."""

        def to_store() -> tuple[list[Entry], RunIndexFields]:
            return [_entry(logged) for logged in events], _standing(run, events, wake_at)

        entries, standing = await asyncio.to_thread(to_store) if run.vault.is_large else to_store()
        marked = [WriteIndexRow(m.key, m.fingerprint, m.lock, m.state, m.until) for m in marks]
        self._appending.add(run.id)
        try:
            encoded = await self._journal.append(run.id, entries, standing, marked, fence)
        finally:
            self._appending.discard(run.id)
        self._committed(run, events)
        if followers := self._subscribers.get(run.id):
            # Text that needs repair gets it on the way back from the store.
            sendable = all(payloads.well_formed(each) == each for each in encoded)
            for subscriber in followers:
                subscriber.publish(
                    events[-1].seq, events if sendable else (), sum(map(len, encoded))
                )

    def announce(self, run_id: str, seq: int) -> None:
        """The database says that the journal has reached `seq`."""
        if run_id not in self._appending:  # Else it is most likely our own, soon to be handed on.
            for subscriber in self._subscribers.get(run_id, ()):
                subscriber.publish(seq)

    async def poll_for_events(self) -> None:
        """One query for all followers, who thus miss nothing when word from elsewhere is lost."""
        if self._subscribers:
            for run_id, seq in await self._runs.positions(self._subscribers):
                self.announce(run_id, seq)

    @contextmanager
    def following(self, run_id: str) -> Iterator[Subscriber]:
        """It hears of what is appended from now on, so read the journal inside it."""
        subscriber = Subscriber()
        followers = self._subscribers.setdefault(run_id, set())
        followers.add(subscriber)
        try:
            yield subscriber
        finally:
            followers.discard(subscriber)
            if not followers:
                del self._subscribers[run_id]


def _entry(logged: e.LoggedEvent) -> Entry:
    return Entry(logged.seq, logged.at, logged.event.kind, logged.event.model_dump())


def _standing(
    run: RunState, news: Sequence[e.LoggedEvent], wake_at: float | None
) -> RunIndexFields:
    calls = (logged.event for logged in news if isinstance(logged.event, e.Called))
    return RunIndexFields(
        status=run.status,
        outcome=run.end.outcome if run.end else None,
        failure_class=failure_class_of(run),
        wake_at=wake_at if run.waiting else None,
        approver=run.waiting.by if run.waiting else None,
        tools=frozenset(called.tool for called in calls if called.purpose in ("step", "undo")),
        personal=tuple(map(vars, held_in((logged.event for logged in news), run))),
    )
