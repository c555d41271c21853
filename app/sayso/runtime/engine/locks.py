"""Turns for writes within this process: locks, and noticing the same write in two runs."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from weakref import WeakValueDictionary

from sayso.core.commands import AcquireLock
from sayso.core.events import Claimed
from sayso.store.records import LockId
from sayso.store.store import Store

DUPLICATE_WAIT_SECONDS = 1.0
"""Seconds to wait for a lock before looking whether an equal write is what holds it."""


@dataclass(slots=True)
class LockHandle:
    """A write's turn, until it is released."""

    release: Callable[[], None] = lambda: None
    racing: bool = False
    """An equal write has its turn too, and may not be in the store yet."""
    turn: LockId | None = None
    """Its row, where other processes must know of it. None again once a commit has ended it."""


class LockManager:
    def __init__(self, store: Store) -> None:
        self._writes = store.writes
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._claimants: dict[str, list[str]] = {}

    async def take(self, claim: AcquireLock) -> tuple[Claimed, LockHandle]:
        hold = await self._wait_for_turn(claim)
        if hold is None:
            return Claimed(step=claim.step, id=claim.id, twin="open", held=False), LockHandle()
        try:
            survey = await self._writes.survey(claim.key, claim.fingerprint, claim.lock)
        except BaseException:
            hold.release()
            raise
        stands = "stands" in survey.duplicates
        claimed = Claimed(
            step=claim.step,
            id=claim.id,
            twin="open"
            if hold.racing or "open" in survey.duplicates
            else "stands"
            if stands
            else None,
            overtaken=claim.sent and survey.latest_writer != claim.key,
            contested=survey.contested,
        )
        return claimed, hold

    async def confirm(self) -> None:
        """Returns only while this process's turns are its own. Here, nobody can take them."""

    async def _wait_for_turn(self, claim: AcquireLock) -> LockHandle | None:
        if not claim.lock or claim.sent or claim.despite_duplicate:
            return await self._enter(claim)
        # It goes on asking while we look. To give up and ask again would lose its place, and add
        # to the load of a database that is merely slow.
        entering, hold = asyncio.create_task(self._enter(claim)), None
        try:
            await asyncio.wait([entering], timeout=DUPLICATE_WAIT_SECONDS)
            if not entering.done():
                survey = await self._writes.survey(claim.key, claim.fingerprint, None)
                if "open" in survey.duplicates:
                    return None
            return (hold := await entering)
        finally:
            if hold is None:
                entering.add_done_callback(_release)
                entering.cancel()

    async def _enter(self, claim: AcquireLock) -> LockHandle:
        with ExitStack() as held:
            if claim.lock:
                lock = self._locks.setdefault(claim.lock, asyncio.Lock())
                await lock.acquire()
                held.callback(lock.release)
            hold = await self._join(claim, held)
            hold.release = held.pop_all().close
            return hold

    async def _join(self, claim: AcquireLock, held: ExitStack) -> LockHandle:
        claimants = self._claimants.setdefault(claim.fingerprint, [])
        claimants.append(claim.key)

        @held.callback
        def leave() -> None:
            claimants.remove(claim.key)
            if not claimants:
                del self._claimants[claim.fingerprint]

        return LockHandle(racing=len(claimants) > 1)


def _release(entering: asyncio.Task[LockHandle]) -> None:
    if not entering.cancelled() and not entering.exception():
        entering.result().release()
