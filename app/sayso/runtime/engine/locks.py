"""Write locks within one process, and noticing that two runs make an equal write."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from typing import Literal
from weakref import WeakValueDictionary

from sayso.backoff import backoff
from sayso.core.commands import AcquireLock
from sayso.core.events import Claimed
from sayso.store.records import LockId, RelatedWrites
from sayso.store.store import Store

DUPLICATE_WAIT_SECONDS = 1.0
"""How long to wait for a lock before checking whether an equal write holds it."""
_RESERVED_RETRY_SECONDS = 0.1, 2


@dataclass(slots=True)
class LockHandle:
    """A held write lock. A write whose contract has no `lock` gets a handle too."""

    release: Callable[[], None] = lambda: None
    has_duplicate: bool = False
    """An equal write holds a handle too, and may not be in the store yet."""
    row_id: LockId | None = None
    """In a cluster, the lock's row. It is None again once a commit has deleted the row."""


class LockManager:
    def __init__(self, store: Store) -> None:
        self._writes = store.writes
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._holders: dict[str, list[str]] = {}

    async def acquire(self, request: AcquireLock) -> tuple[Claimed, LockHandle]:
        if (turn := await self._wait_for_turn(request)) is None:
            return Claimed(step=request.step, id=request.id, twin="open", held=False), LockHandle()
        handle, related = turn
        twin: Literal["open", "stands"] | None = None
        if handle.has_duplicate or "open" in related.duplicates:
            twin = "open"
        elif "stands" in related.duplicates:
            twin = "stands"
        claimed = Claimed(
            step=request.step,
            id=request.id,
            twin=twin,
            overtaken=request.sent and related.latest_writer != request.key,
            contested=related.contested,
        )
        return claimed, handle

    async def confirm(self) -> None:
        """Returns only while this process still holds its locks. A single process always does."""

    async def _wait_for_turn(self, request: AcquireLock) -> tuple[LockHandle, RelatedWrites] | None:
        """A run that sleeps holds no handle, but no new write may go before its verdict.

        Returns None if an equal write is in the way.
        """
        retries = count()
        while handle := await self._wait_for_lock(request):
            try:
                related = await self._writes.related(request.key, request.fingerprint, request.lock)
            except BaseException:
                handle.release()
                raise
            if request.sent or not related.reserved:
                return handle, related
            handle.release()
            if "open" in related.duplicates and not request.despite_duplicate:
                break
            await asyncio.sleep(backoff(next(retries), *_RESERVED_RETRY_SECONDS))
        return None

    async def _wait_for_lock(self, request: AcquireLock) -> LockHandle | None:
        if not request.lock or request.sent or request.despite_duplicate:
            return await self._acquire(request)
        # The request stays queued during the check. Asking again would lose its place, and add
        # load to a database that is merely slow.
        acquiring, handle = asyncio.create_task(self._acquire(request)), None
        try:
            await asyncio.wait([acquiring], timeout=DUPLICATE_WAIT_SECONDS)
            if not acquiring.done():
                related = await self._writes.related(request.key, request.fingerprint, None)
                if "open" in related.duplicates:
                    return None
            return (handle := await acquiring)
        finally:
            if handle is None:
                acquiring.add_done_callback(_release)
                acquiring.cancel()

    async def _acquire(self, request: AcquireLock) -> LockHandle:
        with ExitStack() as held:
            if request.lock:
                lock = self._locks.setdefault(request.lock, asyncio.Lock())
                await lock.acquire()
                held.callback(lock.release)
            handle = await self._join(request, held)
            handle.release = held.pop_all().close
            return handle

    async def _join(self, request: AcquireLock, held: ExitStack) -> LockHandle:
        holders = self._holders.setdefault(request.fingerprint, [])
        holders.append(request.key)

        @held.callback
        def leave() -> None:
            holders.remove(request.key)
            if not holders:
                del self._holders[request.fingerprint]

        return LockHandle(has_duplicate=len(holders) > 1)


def _release(acquiring: asyncio.Task[LockHandle]) -> None:
    if not acquiring.cancelled() and not acquiring.exception():
        acquiring.result().release()
