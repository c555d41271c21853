"""Refuses a new run past `limits.open_runs` (each user) or `limits.queued_runs` (everyone)."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from sayso.contracts.configuration import Configuration
from sayso.core.state import RunState
from sayso.runtime.errors import Overloaded, TooMany
from sayso.store.store import Store

RECOUNT_SECONDS = 1.0  # While there is room, a count is reused, so a start costs no query.


class Admission:
    def __init__(self, store: Store) -> None:
        self._store = store
        # The store cannot count a run until it is journaled, so a burst is counted here.
        self._starting: dict[str, str] = {}  # User ids, by run id.
        self._admitted: set[str] = set()  # The starting runs that have passed both checks.
        self._max_running, self._counted_at = 0, float("-inf")  # An upper bound, and its age.
        self._counting = asyncio.Lock()

    def configure(self, configuration: Configuration) -> None:
        limits = configuration.limits
        self._max_open, self._max_queued = limits.open_runs, limits.queued_runs

    @asynccontextmanager
    async def admit(
        self, run: RunState, key: str | None, replaced: Collection[str]
    ) -> AsyncIterator[None]:
        """Journal the run inside this block. A repeated key passes, since it starts nothing."""
        user_id, open_runs = run.start.user.id, self._store.runs
        ahead = [run_id for run_id, owner in self._starting.items() if owner == user_id]
        self._starting[run.id] = user_id
        try:
            room = self._max_open - len(ahead)
            full = (
                room <= 0 or await open_runs.count_unfinished(user_id, [*ahead, *replaced]) >= room
            )
            if full and not (key and await open_runs.has_idempotency_key(user_id, key)):
                raise TooMany(
                    f"You may have {self._max_open} unfinished runs. Decide or cancel one, or wait."
                )
            if await self._is_overloaded() and not (
                key and await open_runs.has_idempotency_key(user_id, key)
            ):
                raise Overloaded(
                    f"{self._max_queued} runs are running or queued. Try again shortly."
                )
            self._max_running += 1
            self._admitted.add(run.id)
            yield
        finally:
            del self._starting[run.id]
            self._admitted.discard(run.id)

    async def _is_overloaded(self) -> bool:
        now = time.monotonic()
        if self._max_running >= self._max_queued or now > self._counted_at + RECOUNT_SECONDS:
            async with self._counting:
                if self._counted_at < now:  # Callers that waited for one count share the next.
                    began, before = time.monotonic(), self._max_running
                    running = len(self._admitted) + await self._store.runs.count_running()
                    self._max_running += running - before  # Keep what was admitted meanwhile.
                    self._counted_at = began
        return self._max_running >= self._max_queued
