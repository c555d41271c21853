"""The PostgreSQL backend: one connection pool for reads, and one for transactions."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from sqlalchemy import Connection
from sqlalchemy.ext.asyncio import create_async_engine
from sqlalchemy.util import greenlet_spawn

from sayso.store.db.postgresql import connect
from sayso.store.db.prepared import AnyRow, Parameters, Statement, rows_of

T = TypeVar("T")

_WAIT_SECONDS = 5.0
"""How long callers queue for a connection while the database answers nobody."""


class _ConnectionQueue:
    """Hands out a pool's connections first come, first served.

    The pool's own queue lets later callers go first, and times out even while the database is
    answering.
    """

    def __init__(self, size: int) -> None:
        self.size, self._free = size, asyncio.Semaphore(size)
        self._answers = 0

    async def run(self, operation: Callable[[], T]) -> T:
        """Runs it in one greenlet. SQLAlchemy's async API starts one per step, and a task too."""
        await self._enter()
        try:
            result = await greenlet_spawn(operation)
            self._answers += 1
            return result
        finally:
            self._free.release()

    async def _enter(self) -> None:
        if not self._free.locked():
            await self._free.acquire()
            return
        entering = asyncio.create_task(self._free.acquire())
        while not entering.done():
            answers = self._answers
            await asyncio.wait([entering], timeout=_WAIT_SECONDS)
            # A query fails (a 503) only if the database has answered no query for the whole wait.
            # A burst only slows it.
            if self._answers == answers and entering.cancel():
                raise TimeoutError(f"it has answered nothing for {_WAIT_SECONDS:g} seconds")


class Pools:
    def __init__(self, url: str) -> None:
        engine = partial(
            create_async_engine,
            "postgresql+asyncpg://",
            async_creator=partial(connect, url),
            hide_parameters=True,
            max_overflow=0,
        )
        # Separate pools, so that transactions waiting for a row lock never block a read.
        self._reads, self._writes = _ConnectionQueue(6), _ConnectionQueue(3)
        self._reader = engine(pool_size=self._reads.size, isolation_level="AUTOCOMMIT")
        self._writer = engine(pool_size=self._writes.size)

    async def read(self, statement: Statement, parameters: Parameters | None) -> Sequence[AnyRow]:
        def fetch() -> Sequence[AnyRow]:
            with self._reader.sync_engine.connect() as connection:
                return rows_of(connection, statement, parameters)

        return await self._reads.run(fetch)

    async def write(self, work: Callable[[Connection], T], brief: bool) -> T:
        def transact() -> T:
            with self._writer.sync_engine.begin() as connection:
                return work(connection)

        return await self._writes.run(transact)

    async def close(self) -> None:
        await self._reader.dispose()
        await self._writer.dispose()
