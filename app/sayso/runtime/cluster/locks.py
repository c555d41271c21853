"""Write locks across workers. A run first gets the lock in its own process, and then its row."""

import asyncio
import math
from collections.abc import Callable
from contextlib import ExitStack

from sayso.core.commands import AcquireLock
from sayso.runtime.background import wait_event
from sayso.runtime.cluster.lease import Lease
from sayso.runtime.engine.locks import LockHandle, LockManager
from sayso.store.cluster.write_locks import WriteLocks
from sayso.store.records import LockId
from sayso.store.store import Store

RETRY_SECONDS = 0.5
"""How often to try a busy lock, in case the notification of its release was lost."""


class ClusterLockManager(LockManager):
    def __init__(
        self, store: Store, rows: WriteLocks, lease: Lease, request_cleanup: Callable[[], None]
    ) -> None:
        """`request_cleanup` asks the worker to call `clean_up` soon."""
        super().__init__(store)
        self._rows, self._lease, self._request_cleanup = rows, lease, request_cleanup
        self._held: set[int] = set()
        self._last_number = 0
        self._release_events: dict[str, asyncio.Event] = {}
        self._stale_count = self._cleaned_count = 0
        self._cleanup_mutex = asyncio.Lock()

    @property
    def has_stale_rows(self) -> bool:
        """Whether a lock was released in memory with no commit to delete its row."""
        return self._cleaned_count < self._stale_count

    async def confirm(self) -> None:
        await self._lease.confirm()

    def on_lock_released(self, name: str) -> None:
        if released := self._release_events.get(name):
            released.set()

    async def clean_up(self, up_to: float = math.inf) -> None:
        """Deletes this worker's lock rows, except those that it still holds.

        That includes a row whose insert succeeded but whose reply was lost. Nothing is done if the
        first `up_to` stale rows are gone already, so tasks that wait here share one statement.
        """
        async with self._cleanup_mutex:
            if self._cleaned_count < up_to:
                stale_count = self._stale_count
                await self._rows.release_all_except(
                    self._lease.worker, self._last_number, self._held
                )
                self._cleaned_count = stale_count

    async def _join(self, command: AcquireLock, held: ExitStack) -> LockHandle:
        if self.has_stale_rows:  # A stale row could be mistaken for a duplicate write.
            await self.clean_up(self._stale_count)
        self._last_number += 1
        lock_id, released = LockId(self._lease.worker, self._last_number), asyncio.Event()
        handle = LockHandle(row_id=lock_id)
        self._held.add(lock_id.number)
        held.callback(self._on_release, handle, lock_id.number)
        if command.lock:
            self._release_events[name := self._rows.notification_payload(command.lock)] = released
            held.callback(self._release_events.pop, name)
        request = lock_id, command.key, command.fingerprint, command.lock
        while (has_duplicate := await self._rows.acquire(*request)) is None:
            await wait_event(released, RETRY_SECONDS)
            released.clear()
        handle.has_duplicate = has_duplicate
        return handle

    def _on_release(self, handle: LockHandle, number: int) -> None:
        self._held.remove(number)
        if handle.row_id:
            self._stale_count += 1
            self._request_cleanup()
