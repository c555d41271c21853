"""Group commit: changes that arrive while a transaction is being written share the next one."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Sequence
from functools import partial

from sayso.store.db.database import Database
from sayso.store.errors import Unavailable
from sayso.store.journal.batch import Change, apply_changes
from sayso.store.keys.keyring import Keyring

_MAX_BATCH = 256


class GroupCommit:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database, self._keyring = database, keyring
        self._queue: deque[tuple[Change, asyncio.Future[None]]] = deque()
        self._writer: asyncio.Task[None] | None = None
        self.succeeded_at = self.failed_at = -math.inf
        """When a commit last reached the disk, and last failed to, on the monotonic clock."""

    async def commit(self, change: Change) -> None:
        """Returns once the change is on disk. Cancelling stops the wait, but not the commit."""
        committed = asyncio.get_running_loop().create_future()
        self._queue.append((change, committed))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_queue())
        await committed

    async def drain(self) -> None:
        if self._writer is not None:
            await self._writer

    async def _write_queue(self) -> None:
        while self._queue:
            batch = [self._queue.popleft() for _ in range(min(len(self._queue), _MAX_BATCH))]
            errors = await self._write([change for change, _ in batch])
            for (_, committed), error in zip(batch, errors, strict=True):
                if committed.cancelled():
                    continue
                if error is None:
                    committed.set_result(None)
                else:
                    committed.set_exception(error)

    async def _write(self, changes: list[Change], retry: bool = True) -> Sequence[Exception | None]:
        try:
            apply = partial(apply_changes, self._keyring, changes=changes)
            refusals = await self._database.write(apply, brief=True)
            if not all(refusals):  # Otherwise nothing was written.
                self.succeeded_at = time.monotonic()
            return refusals
        except Exception as error:
            if isinstance(error, Unavailable):
                self.failed_at = time.monotonic()
            if isinstance(error, Unavailable) or not retry:
                return [error] * len(changes)
        # One change failed the whole transaction, or lost a race to another process. Write each
        # alone, so that the others succeed.
        return [(await self._write([change], retry=False))[0] for change in changes]
