"""Group commit: whatever arrives while one transaction is being written shares the next."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from sqlalchemy import Connection

from sayso.store.db.database import Database
from sayso.store.errors import StoreError, Unavailable

T = TypeVar("T")

_MAX_BATCH = 256


class GroupCommit(Generic[T]):
    """`apply` writes a batch, and returns for each item None or the reason it was left out."""

    def __init__(
        self,
        database: Database,
        apply: Callable[[Connection, Sequence[T]], Sequence[StoreError | None]],
    ) -> None:
        self._database = database
        self._apply = apply
        self._queue: deque[tuple[T, asyncio.Future[None]]] = deque()
        self._writer: asyncio.Task[None] | None = None
        self.succeeded_at = self.failed_at = -math.inf
        """When a transaction last reached the disk, and last could not. Both are monotonic."""

    async def commit(self, item: T) -> None:
        """Return once the item is on disk. Cancelling stops the wait, not the commit."""
        committed = asyncio.get_running_loop().create_future()
        self._queue.append((item, committed))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_queue())
        await committed

    async def drain(self) -> None:
        if self._writer is not None:
            await self._writer

    async def _write_queue(self) -> None:
        while self._queue:
            batch = [self._queue.popleft() for _ in range(min(len(self._queue), _MAX_BATCH))]
            errors = await self._write([item for item, _ in batch])
            for (_, committed), error in zip(batch, errors, strict=True):
                if committed.cancelled():
                    continue
                if error is None:
                    committed.set_result(None)
                else:
                    committed.set_exception(error)

    async def _write(self, items: list[T], *, retry: bool = True) -> Sequence[Exception | None]:
        try:
            refusals = await self._database.write(lambda c: self._apply(c, items), brief=True)
            if not all(refusals):  # Otherwise it wrote nothing.
                self.succeeded_at = time.monotonic()
            return refusals
        except Exception as error:
            if isinstance(error, Unavailable):
                self.failed_at = time.monotonic()
            if isinstance(error, Unavailable) or not retry:
                return [error] * len(items)
        # One item spoiled the transaction, or lost a race to another process. Alone, each gets
        # the answer that is its own.
        return [(await self._write([item], retry=False))[0] for item in items]
