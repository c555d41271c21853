"""Follows the log of changes for /v1/events. A process reads it once for all of its streams."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from functools import partial

from sayso.contracts.roles import AUDIT, User
from sayso.core.run_changes import change_at
from sayso.runtime.background import in_background, repeat, wait_event
from sayso.runtime.dependencies import Dependencies
from sayso.runtime.errors import NoSuchRun, PositionExpired
from sayso.runtime.streams.loader import JournalLoader
from sayso.runtime.streams.watch import StreamPosition
from sayso.store.changes import ChangeRow
from sayso.store.errors import StoreError, Tampered
from sayso.views.changes import change_view
from sayso.views.schemas import EventView

KEPT_SECONDS, TRIM_SECONDS = 7 * 86_400, 3600
ROWS_PER_READ, CHANGES_PER_BATCH = 1000, 50
MIN_PAUSE_SECONDS = 0.02  # Under load, one read serves many commits.
POLL_SECONDS, IDLE_POLL_SECONDS = 0.25, 10
"""How often to look for other processes' changes, with and without a stream open."""


class ChangeFeed:
    def __init__(self, deps: Dependencies, loader: JournalLoader) -> None:
        self._deps, self._loader, self._log = deps, loader, deps.store.changes
        self._positions = range(1)
        self._newest: list[ChangeRow] = []  # The rows of the latest read.
        self._reading, self._grown, self._wanted = asyncio.Lock(), asyncio.Event(), asyncio.Event()
        self._streams = 0
        deps.journals.on_change.append(self._on_change)

    def following(self) -> AbstractAsyncContextManager[None]:
        return in_background(self._follow(), repeat(self.trim, TRIM_SECONDS))

    async def _follow(self) -> None:
        """On PostgreSQL it reads even with no stream open, since that numbers the new changes."""
        is_shared = self._deps.store.database.shared
        while True:
            self._wanted.clear()
            if self._streams or is_shared:
                with suppress(StoreError):  # Streams outlast a restart of the database.
                    await self._refresh()
                await asyncio.sleep(MIN_PAUSE_SECONDS)
            await wait_event(self._wanted, POLL_SECONDS if self._streams else IDLE_POLL_SECONDS)

    async def trim(self) -> None:
        await self._log.trim(time.time() - KEPT_SECONDS)

    @contextmanager
    def subscribe(self) -> Iterator[None]:
        self._streams += 1
        if self._streams == 1:
            self._wanted.set()
        try:
            yield
        finally:
            self._streams -= 1

    async def starting_position(self, after: int | None) -> int:
        """Return `after` if the log can be continued from there, or for None the log's end."""
        await self._refresh()
        if after is not None and after not in self._positions:
            raise PositionExpired
        return self._positions[-1] if after is None else after

    async def wait_past(self, position: int, seconds: float) -> None:
        if position == self._positions[-1]:
            await wait_event(self._grown, seconds)

    async def read(self, user: User, after: int, base_url: str) -> tuple[list[EventView], int]:
        """Return the next changes that the user may see, and the position that they reach."""
        rows = await self._rows(after)
        allow = (await self._deps.rulebook_cache.current()).permissions(user).allow
        is_auditor, by_run, count = allow(AUDIT), defaultdict[str, list[ChangeRow]](list), 0
        for row in rows:
            after = row.position
            if row.run_id and (
                row.user_id == user.id or is_auditor or any(map(allow, row.approvers))
            ):
                by_run[row.run_id].append(row)
                if (count := count + 1) == CHANGES_PER_BATCH:
                    break
        events: list[EventView] = []
        for of_run in by_run.values():
            with suppress(NoSuchRun, Tampered):  # One such run must not stop the whole stream.
                events += await self._events(user, of_run, base_url)
        return sorted(events, key=lambda event: event.id), after

    async def _events(
        self, user: User, rows: Sequence[ChangeRow], base_url: str
    ) -> list[EventView]:
        """A row is only a hint. The journal says what changed, and who may see it."""
        async with self._loader.permit(user) as permit:
            loaded = await self._loader.load(permit, user, rows[0].run_id, share=True)
            journal = StreamPosition(loaded, await self._loader.viewer(user, loaded.events))
            return await permit.compute(partial(_events_in, journal, rows, base_url))

    async def _rows(self, after: int) -> Sequence[ChangeRow]:
        if after not in self._positions:
            raise PositionExpired
        last = min(after + ROWS_PER_READ, self._positions[-1])
        if after == last:
            return ()
        if self._newest and (skip := after + 1 - self._newest[0].position) >= 0:
            return self._newest[skip:]
        rows = await self._log.read(after, last)
        if len(rows) < last - after:
            raise PositionExpired
        return rows

    async def _refresh(self) -> None:
        async with self._reading:
            known, positions = self._positions[-1], await self._log.positions()
            if positions[-1] != known:
                is_near = self._streams and known < positions[-1] <= known + ROWS_PER_READ
                rows = await self._log.read(known, positions[-1]) if is_near else []
                self._newest = rows
                self._grown.set()
                self._grown = asyncio.Event()
            self._positions = positions

    def _on_change(self) -> None:
        if self._streams:
            self._wanted.set()


def _events_in(
    journal: StreamPosition, rows: Sequence[ChangeRow], base_url: str
) -> list[EventView]:
    positions, events = {row.seq: row.position for row in rows}, []
    for run, logged in journal.advance(rows[0].seq - 1):
        if logged.seq in positions and (change := change_at(run, logged)):
            data = change_view(run, change, journal.viewer, base_url)
            events.append(EventView(id=positions[run.seq], event=f"run.{change.kind}", data=data))
        if logged.seq >= rows[-1].seq:
            break
    return events
