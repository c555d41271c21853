"""One process's part in a cluster's reloads: it prepares when asked, and applies when told."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from sayso.runtime.background import in_background, repeat
from sayso.runtime.reload.coordinator import POLL_SECONDS
from sayso.runtime.reload.reloader import PreparedReload, Reloader
from sayso.runtime.reload.roster import HEARTBEAT_SECONDS, AppliedReload, Member, Roster
from sayso.store.errors import StoreError
from sayso.views.reloads import ProcessReport

log = logging.getLogger(__name__)

IDLE_POLL_SECONDS = 1.0
FRESH_SECONDS = 3.0
"""No reload passes a process by in this time, since it is waited for longer."""
LEAVE_SECONDS = 2


class _Attempt(NamedTuple):
    reload: str
    preparing: asyncio.Task[PreparedReload]


class Follower:
    def __init__(
        self, roster: Roster, reloader: Reloader, review: Callable[[], Awaitable[None]]
    ) -> None:
        """`review` has the waiting runs driven, for when this process has reloaded late."""
        self._roster, self._reloader, self._review = roster, reloader, review
        self._key, self._me = secrets.token_hex(8), Member(name=reloader.name, seen_at=0)
        self._attempt: _Attempt | None = None
        self._applied: AppliedReload | None = None
        self._syncing, self._synced_at = asyncio.Lock(), 0.0
        self._sync_soon, self._was_late = asyncio.Event(), asyncio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._join()
        try:
            async with in_background(
                repeat(self._sync, IDLE_POLL_SECONDS, self._sync_soon),
                repeat(self._announce, HEARTBEAT_SECONDS),
                self._review_when_late(),
            ):
                yield
        finally:
            await self._abandon()
            with suppress(StoreError, TimeoutError):
                async with asyncio.timeout(LEAVE_SECONDS):
                    await self._roster.update(lambda state: state.members.pop(self._key, None))

    async def catch_up(self) -> None:
        """A driver calls this first, so that no run is put back under the rules before a reload."""
        if self._attempt or time.monotonic() > self._synced_at + FRESH_SECONDS:
            await self._sync()

    async def _join(self) -> None:
        """A reload may have been applied since this process read its file."""
        await self._announce()
        applied = self._applied = (await self._roster.read()).applied
        is_other = applied and applied.digest != self._reloader.digest
        if applied and is_other and applied.digest == await self._reloader.digest_on_disk():
            self._reloader.apply(await self._reloader.prepare())

    async def _announce(self) -> None:
        self._me.seen_at = time.time()
        await self._roster.update(lambda state: state.members.update({self._key: self._me}))

    async def _report(self, reload: str, report: ProcessReport | None) -> None:
        self._me.reload, self._me.report = reload, report
        with suppress(StoreError):  # The next heartbeat carries it.
            await self._announce()

    async def _sync(self) -> None:
        asked_at = time.monotonic()
        async with self._syncing:
            if self._synced_at > asked_at:  # Callers that waited for one read share the next.
                return
            began, state = time.monotonic(), await self._roster.read()
            if state.applied and state.applied != self._applied:
                await self._apply(state.applied, is_over=state.pending_id != state.applied.id)
            is_applied = self._applied and self._applied.id == state.pending_id
            wanted = None if is_applied else state.pending_id
            if self._attempt and self._attempt.reload != wanted:
                await self._abandon()
            if wanted:
                self._attempt = self._attempt or self._begin(wanted)
                asyncio.get_running_loop().call_later(POLL_SECONDS, self._sync_soon.set)
            self._synced_at = began

    def _begin(self, reload: str) -> _Attempt:
        async def prepare() -> PreparedReload:
            await self._report(reload, None)
            prepared = await self._reloader.prepare()
            try:
                await self._report(reload, prepared.report)
            except BaseException:
                self._reloader.discard(prepared)
                raise
            return prepared

        return _Attempt(reload, asyncio.create_task(prepare()))

    async def _apply(self, applied: AppliedReload, *, is_over: bool) -> None:
        if not (self._attempt and self._attempt.reload == applied.id):
            await self._abandon()
            self._attempt = self._begin(applied.id)
        is_late = is_over or not self._attempt.preparing.done()
        prepared = await asyncio.shield(self._attempt.preparing)  # A driver may be cancelled here.
        self._attempt, self._applied = None, applied
        report = self._reloader.apply(prepared)
        if report.digest not in (None, applied.digest):
            log.warning(
                "This process reloaded late, and its file is not the others'. Reload again."
            )
        if is_late:
            self._was_late.set()
        await self._report(applied.id, report)

    async def _abandon(self) -> None:
        attempt, self._attempt = self._attempt, None
        if attempt:
            attempt.preparing.cancel()
            await asyncio.wait([attempt.preparing])
            if not attempt.preparing.cancelled():
                self._reloader.discard(attempt.preparing.result())

    async def _review_when_late(self) -> None:
        """This process may have begun waits under the old rules after the others were reviewed."""
        while await self._was_late.wait():
            self._was_late.clear()
            with suppress(StoreError):
                await self._review()
