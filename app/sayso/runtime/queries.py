"""Looking at runs on someone's behalf: now, at an earlier moment, or as they go."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from sayso.contracts.roles import AUDIT, Permissions, User
from sayso.core import events as e
from sayso.core.fold import fold
from sayso.core.state import RunState
from sayso.runtime.dependencies import Dependencies
from sayso.runtime.errors import NoSuchRun, cause_of
from sayso.runtime.streams.cache import StreamCache, StreamPosition
from sayso.runtime.streams.loader import JournalLoader, LoadedJournal, LoadPermit
from sayso.runtime.streams.subscribers import Subscriber
from sayso.store.errors import Tampered, Unavailable
from sayso.store.records import ConversationRow, RunRow
from sayso.views.events import event_view
from sayso.views.run import run_view
from sayso.views.schemas import EventView, RunView
from sayso.views.viewer import Viewer

log = logging.getLogger(__name__)

T = TypeVar("T")

HEARTBEAT = 10
"""Seconds that a stream may be silent."""
RETRY = 1
"""Seconds between a follower's tries while the database is down."""
MIN_BATCH, BATCHES = 128 * 1024, 8
"""A reader's batches double from so many bytes up to that share of the journal. So little is made
for one that stalls, and one whose position is dropped each time still loads it only a few times."""


@dataclass(slots=True)
class _Watch:
    """All that a stream or a long poll holds while it waits, for the run or for its client."""

    user: User
    run_id: str
    subscriber: Subscriber
    seen: int = 0
    """How many events the journal had when it was last loaded."""
    size: int = 0
    sent: int = 0
    batch_size: int = 0
    finished: bool = False


class RunQueries:
    def __init__(self, deps: Dependencies) -> None:
        self._deps = deps
        self._loader, self._positions = (
            JournalLoader(deps.store.journal, deps.journals),
            StreamCache(),
        )

    async def permissions(self, user: User) -> Permissions:
        return (await self._deps.rulebook_cache.current()).permissions(user)

    async def list_runs(
        self, user: User, cursor: str | None, limit: int, **filters: Any
    ) -> tuple[list[RunRow], str | None]:
        """Return a page of the user's runs, or everyone's for an auditor, and the next cursor."""
        owner = None if (await self.permissions(user)).allow(AUDIT) else user.id
        return await self._deps.store.runs.page(
            user_id=owner, cursor=cursor, limit=limit, **filters
        )

    async def list_approvals(
        self, user: User, cursor: str | None, limit: int
    ) -> tuple[list[RunRow], str | None]:
        allow = (await self.permissions(user)).allow
        return await self._deps.store.runs.awaiting(user.id, allow, cursor, limit)

    async def list_conversations(
        self, user: User, cursor: str | None, limit: int
    ) -> tuple[list[ConversationRow], str | None]:
        return await self._deps.store.runs.conversations(user.id, cursor, limit)

    async def open(self, user: User, run_id: str) -> Viewer:
        """Raises `NoSuchRun` alike for a run that is not there and one that is not theirs."""
        async with self._loader.slot(user.id) as slot:
            return (await self._open(slot, user, run_id)).reader

    async def _open(
        self,
        slot: LoadPermit,
        user: User,
        run_id: str,
        known: LoadedJournal | None = None,
        share: bool = False,
    ) -> StreamPosition:
        try:
            loaded = await self._loader.load(slot, run_id, known, share=share)
        except Tampered:
            auditor = (await self.permissions(user)).allow(AUDIT)
            row = await self._deps.store.runs.get(run_id)
            if row and (auditor or row.user_id == user.id):
                raise
            raise NoSuchRun from None
        if (reader := await self.reader(user, loaded.events)).may_look:
            return StreamPosition(loaded, reader)
        raise NoSuchRun

    async def reader(self, user: User, journal: Sequence[e.LoggedEvent]) -> Viewer:
        rulebook_cache, events = self._deps.rulebook_cache, [logged.event for logged in journal]
        used = (each.rulebook for each in events if isinstance(each, e.Started | e.Resumed))
        reader = Viewer(
            user, await rulebook_cache.current(), journal, await rulebook_cache.all(used)
        )
        return await self._deps.conversations.known.given_to(reader)

    async def get(self, user: User, run_id: str, *, at: int | None = None) -> RunView:
        async with self._loader.slot(user.id) as slot:
            reader = (await self._open(slot, user, run_id)).reader
            run = await slot.compute(partial(fold, reader.journal[:at]))
            if at is None:
                reader = await self._today(run, reader)
            return await slot.compute(partial(run_view, run, reader))

    async def _today(self, run: RunState, reader: Viewer) -> Viewer:
        """With what later runs have undone."""
        if run.end and run.writes:
            keys = [write.intent.key for write in run.writes.values()]
            states = await self._deps.store.writes.states(keys)
            reader = replace(reader, undone={key for key in keys if states.get(key) == "undone"})
        return reader

    async def listed(self, user: User, run_id: str, form: Callable[[RunView], T]) -> T | None:
        """For lists, where a run that cannot be shown must not hide the others. It is logged."""
        try:
            return form(await self.get(user, run_id))
        except Unavailable:
            raise
        except NoSuchRun:
            if await self._deps.store.runs.get(run_id):  # Else it has just been removed.
                log.error("Run %r is left out of a list: its row and journal disagree.", run_id)
        except Exception as fault:
            log.error("Run %r is left out of a list: %s", run_id, cause_of(fault))
        return None

    async def each(self, user: User, run_ids: Iterable[str]) -> list[RunView]:
        views = [await self.listed(user, run_id, lambda view: view) for run_id in run_ids]
        return [view for view in views if view]

    async def wait(
        self,
        user: User,
        run_id: str,
        seconds: float,
        until: Callable[[str], bool] = lambda status: status != "running",
    ) -> RunView:
        deadline = time.monotonic() + seconds

        def is_over(status: str) -> bool:
            return status == "finished" or until(status) or time.monotonic() >= deadline

        async def look(watch: _Watch) -> RunView | None:
            if watch.seen and watch.subscriber not in self._positions:
                # The row tells whether it is worth loading the journal again.
                row = await self._deps.store.runs.get(run_id)
                if row and not is_over(row.status):
                    watch.seen = row.last_seq
                    return None
            async with self._loader.slot(user.id) as slot:
                position = await self._position(slot, watch)
                run = await slot.compute(position.at_the_end)
                if not is_over(run.status):
                    self._positions.keep(watch.subscriber, position)
                    return None
                reader = await self._today(run, position.reader)
                return await slot.compute(partial(run_view, run, reader))

        with self._watching(user, run_id) as watch:
            view = await look(watch)
            while view is None:
                await watch.subscriber.wait_past(watch.seen, deadline - time.monotonic())
                try:
                    view = await look(watch)
                except Unavailable:
                    if time.monotonic() >= deadline:
                        raise
                    await asyncio.sleep(RETRY)
            return view

    async def events(
        self,
        user: User,
        run_id: str,
        encode: Callable[[EventView], bytes],
        after: int = 0,
        *,
        follow: bool = True,
    ) -> AsyncGenerator[bytes]:
        """Every event past `after`, once and in order, up to `complete` if it is to `follow`.

        They come encoded, in batches. An empty batch says that nothing has happened for a while.
        There is no batch at all if no event is left to come.
        """
        with self._watching(user, run_id) as watch:
            watch.sent = after
            # A batch is never put in a variable, which would hold it while the client stalls.
            first = [await self._batch(watch, encode)]
            if first[0] or (follow and not watch.finished):
                yield first.pop()
            while watch.sent < watch.seen or (follow and not watch.finished):
                if watch.sent < watch.seen or await watch.subscriber.wait_past(
                    watch.seen, HEARTBEAT
                ):
                    with suppress(Unavailable):  # A follower outlasts a restart of the database.
                        yield await self._batch(watch, encode)
                        continue
                    await asyncio.sleep(RETRY)
                if follow:
                    yield b""

    async def _batch(self, watch: _Watch, encode: Callable[[EventView], bytes]) -> bytes:
        def render(position: StreamPosition) -> bytes:
            encoded, room = [], max(MIN_BATCH, min(2 * watch.batch_size, watch.size // BATCHES))
            for run, logged in position.advance(watch.sent):
                encoded.append(encode(event_view(run, logged, position.reader)))
                watch.sent, room = logged.seq, room - len(encoded[-1])
                if room <= 0:
                    break
            return b"".join(encoded)

        async with self._loader.slot(watch.user.id) as slot:
            position = await self._position(slot, watch)
            batch = await slot.compute(partial(render, position))
            self._positions.keep(watch.subscriber, position)
            watch.batch_size = len(batch)
            return batch

    async def _position(self, slot: LoadPermit, watch: _Watch) -> StreamPosition:
        """With all the events that there are by now. It is the caller's until they keep it."""
        await slot.fit(watch.size)  # First, or a position would wait outside the budget.
        kept, user = self._positions.pop(watch.subscriber), watch.user
        handed = watch.subscriber.take(len(kept.loaded.events) if kept else 0)
        if kept and handed:
            position = kept
            if (loaded := kept.loaded.plus(*handed)) is not kept.loaded:
                position = StreamPosition(loaded, await self.reader(user, loaded.events))
        else:
            told, known = watch.subscriber.reached, kept.loaded if kept else None
            position = await self._open(slot, user, watch.run_id, known, share=True)
            if len(position.loaded.events) < told:
                raise NoSuchRun  # The database has been put back to an earlier state.
        position.run, events = kept.run if kept else None, position.loaded.events
        watch.seen, watch.size = len(events), position.loaded.size
        watch.finished = isinstance(events[-1].event, e.Completed)
        return position

    @contextmanager
    def _watching(self, user: User, run_id: str) -> Iterator[_Watch]:
        with self._deps.journals.following(run_id) as subscriber:
            try:
                yield _Watch(user, run_id, subscriber)
            finally:
                self._positions.pop(subscriber)
