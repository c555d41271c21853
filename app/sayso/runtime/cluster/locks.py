"""Turns for writes across workers. Runs of one worker queue for a lock in its memory first."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack

from sayso.core.commands import AcquireLock
from sayso.runtime.background import wait_event
from sayso.runtime.cluster.lease import Lease
from sayso.runtime.engine.locks import LockHandle, LockManager
from sayso.store.cluster.write_locks import WriteLocks
from sayso.store.records import LockId
from sayso.store.store import Store

LOOK_AGAIN = 0.5
"""Seconds between tries for a lock, in case word of its release is lost."""


class ClusterLockManager(LockManager):
    def __init__(
        self, store: Store, turns: WriteLocks, lease: Lease, nudge: Callable[[], None]
    ) -> None:
        """`nudge` asks for a call of `tidy`."""
        super().__init__(store)
        self._turns, self._lease, self._nudge = turns, lease, nudge
        self._held: set[int] = set()
        self._newest = 0
        self._freed: dict[str, asyncio.Event] = {}
        self._dropped = self._tidied = 0
        self._tidying = asyncio.Lock()

    @property
    def untidy(self) -> bool:
        """A turn has been let go that no commit ended."""
        return self._tidied < self._dropped

    async def confirm(self) -> None:
        await self._lease.confirm()

    def hear_freed(self, name: str) -> None:
        if freed := self._freed.get(name):
            freed.set()

    async def tidy(self) -> None:
        """Says what is held, not what to end, and so also mends what a lost answer left behind."""
        async with self._tidying:
            await self._tidy()

    async def _tidy(self) -> None:
        dropped = self._dropped
        await self._turns.keep_only(self._lease.worker, self._newest, self._held)
        self._tidied = dropped

    async def _join(self, claim: AcquireLock, held: ExitStack) -> LockHandle:
        if self.untidy:  # A turn that is over could pass for a twin.
            dropped = self._dropped
            async with self._tidying:
                if self._tidied < dropped:  # Those who wait here share one statement.
                    await self._tidy()
        self._newest += 1
        turn, freed = LockId(self._lease.worker, self._newest), asyncio.Event()
        hold = LockHandle(turn=turn)
        self._held.add(turn.number)
        held.callback(self._leave, hold, turn.number)
        if claim.lock:
            self._freed[name := self._turns.announced_as(claim.lock)] = freed
            held.callback(self._freed.pop, name)
        take = self._turns.take
        while (racing := await take(turn, claim.key, claim.fingerprint, claim.lock)) is None:
            await wait_event(freed, LOOK_AGAIN)
            freed.clear()
        hold.racing = racing
        return hold

    def _leave(self, hold: LockHandle, number: int) -> None:
        self._held.remove(number)
        if hold.turn:
            self._dropped += 1
            self._nudge()
