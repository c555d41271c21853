"""`limits.queued_runs`: overload queues, and then refuses."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from sayso.core.state import RunState
from sayso.runtime.errors import Overloaded, TooMany
from sayso.store.index.open_runs import OpenRuns
from sayso.store.store import Store

TRUSTED_FOR = 1.0
"""Seconds that a count serves while there is room, so that a start costs no query."""


class Backlog:
    def __init__(self, store: Store, limit: int) -> None:
        self._store, self._limit = store, limit
        self._counting = asyncio.Lock()
        self._at_most, self._counted_at = 0, float("-inf")
        self._starting = 0

    @asynccontextmanager
    async def room_for(self, user_id: str, idempotency_key: str | None) -> AsyncIterator[None]:
        """Journal the run inside it. A repeated request needs no room, since it starts nothing."""
        asked = time.monotonic()
        if self._at_most >= self._limit or asked > self._counted_at + TRUSTED_FOR:
            await self._count(asked)
        if self._at_most >= self._limit and not (
            idempotency_key and await self._store.open_runs.has_used(user_id, idempotency_key)
        ):
            raise Overloaded(f"{self._limit} runs are running or queued. Try again shortly.")
        self._at_most += 1
        self._starting += 1
        try:
            yield
        finally:
            self._starting -= 1

    async def _count(self, asked: float) -> None:
        """Those who ask while one count is under way share the next."""
        async with self._counting:
            if self._counted_at < asked:
                began, before, starting = time.monotonic(), self._at_most, self._starting
                running = await self._store.runs.count_running()
                self._at_most += running + starting - before
                self._counted_at = began


class Quota:
    def __init__(self, open_runs: OpenRuns, limit: int) -> None:
        self._open_runs, self._limit = open_runs, limit
        self._starting: dict[str, str] = {}
        """Whose runs are on their way into the store. A burst would otherwise count none."""

    @asynccontextmanager
    async def room_for(
        self, run: RunState, idempotency_key: str | None, replacing: Collection[str]
    ) -> AsyncIterator[None]:
        """Journal the run inside it. A repeated request needs no room, since it starts nothing."""
        user_id = run.start.user.id
        ahead = [run_id for run_id, whose in self._starting.items() if whose == user_id]
        self._starting[run.id] = user_id
        try:
            room = self._limit - len(ahead)
            full = room <= 0 or await self._open_runs.count(user_id, [*ahead, *replacing]) >= room
            if full and not (
                idempotency_key and await self._open_runs.has_used(user_id, idempotency_key)
            ):
                raise TooMany(
                    f"You may have {self._limit} unfinished runs. Decide or cancel one, or wait."
                )
            yield
        finally:
            del self._starting[run.id]
