"""A SQLite file, used from the event loop.

A hop to a thread and back costs several times an indexed query, and far more once the loop is busy
and the two compete for the interpreter. So only what may wait runs in a thread: the disk, another
process's lock, and work that is not known to be brief.
"""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from sqlalchemy import URL, Connection, Executable, NullPool, create_engine, event, exc

from sayso.store.db.prepared import AnyRow, Parameters, Prepared, rows_of
from sayso.store.db.shield import Shield
from sayso.store.errors import StoreError

T = TypeVar("T")

LOCK_WAIT_SECONDS = 2.0  # for another process to let go of the file
_BEGIN = "BEGIN IMMEDIATE"  # What a transaction reads must still be so when it writes.
_PRAGMAS = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON"
"""The last zeroes what is freed, so that an erasure leaves nothing in free pages."""


class SqliteFile:
    def __init__(self, address: URL) -> None:
        _make_file(file_of(address))
        self._address = address
        self._open, self._thread = ExitStack(), ThreadPoolExecutor(1, "sqlite")
        self._turn, self._shield = asyncio.Lock(), Shield()

    async def read(
        self, statement: Executable | Prepared, parameters: Parameters | None
    ) -> Sequence[AnyRow]:
        """In WAL mode a reader never waits for a writer."""
        await asyncio.sleep(0)  # Or a loop of reads would starve every other task.
        return rows_of(self._reader, statement, parameters)

    async def write(self, work: Callable[[Connection], T], brief: bool) -> T:
        return await self._shield.run(self._write(work, brief))

    async def _write(self, work: Callable[[Connection], T], brief: bool) -> T:
        in_thread = asyncio.get_running_loop().run_in_executor
        async with self._turn:
            if not (brief and self._begin_at_once()):
                return await in_thread(self._thread, self._transact, work)
            try:
                result = work(self._eager)
                await in_thread(self._thread, self._eager.commit)
            except BaseException:
                self._eager.rollback()
                raise
            return result

    async def close(self) -> None:
        await self._shield.drain()
        await asyncio.to_thread(self._open.close)  # The last connection writes the log back.
        self._thread.shutdown()

    def _begin_at_once(self) -> bool:
        try:
            self._eager.exec_driver_sql(_BEGIN)
        except exc.OperationalError:
            return False
        return True

    def _transact(self, work: Callable[[Connection], T]) -> T:
        with self._patient.begin():
            self._patient.exec_driver_sql(_BEGIN)
            return work(self._patient)

    @cached_property
    def _reader(self) -> Connection:
        return self._connect(LOCK_WAIT_SECONDS)

    @cached_property
    def _eager(self) -> Connection:
        return self._connect(0)

    @cached_property
    def _patient(self) -> Connection:
        return self._connect(LOCK_WAIT_SECONDS)

    def _connect(self, wait_seconds: float) -> Connection:
        options = {"timeout": wait_seconds, "isolation_level": None, "check_same_thread": False}
        engine = create_engine(
            self._address, connect_args=options, poolclass=NullPool, hide_parameters=True
        )
        event.listen(engine, "connect", _set_up)
        return self._open.enter_context(engine.connect())


def _set_up(driver: sqlite3.Connection, _record: object) -> None:
    # Or one damaged text would fail every query that meets it.
    driver.text_factory = partial(str, encoding="utf-8", errors="replace")
    driver.executescript(_PRAGMAS)


def file_of(address: URL) -> Path:
    if not address.database or address.database == ":memory:":
        raise StoreError("The journal must outlive the process: give sqlite:///PATH a file.")
    return Path(address.database)


def _make_file(path: Path) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)  # SQLite gives its side files the same mode
    except OSError as error:
        raise StoreError(f"Cannot make the database {path}: {error.strerror}.") from error
