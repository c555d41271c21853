"""The SQLite backend, which works on the event loop where it can.

Switching to a thread and back costs several times an indexed query, and far more when a busy loop
competes for the GIL. So a thread is used only for what may block: the disk, another process's
lock, and work that is not known to be brief.
"""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from sqlalchemy import URL, Connection, NullPool, create_engine, event, exc

from sayso.store.db.prepared import AnyRow, Parameters, Statement, rows_of
from sayso.store.errors import StoreError

T = TypeVar("T")

LOCK_WAIT_SECONDS = 2.0  # How long to wait for another process to unlock the file.
_BEGIN = "BEGIN IMMEDIATE"  # Locks at once, so that what was read still holds at the write.
_PRAGMAS = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON"
"""`secure_delete` zeroes freed pages, so that an erasure leaves nothing in them."""


class SqliteFile:
    def __init__(self, address: URL) -> None:
        _make_file(file_of(address))
        self._address = address
        self._open, self._thread = ExitStack(), ThreadPoolExecutor(1, "sqlite")
        self._write_mutex = asyncio.Lock()

    async def read(self, statement: Statement, parameters: Parameters | None) -> Sequence[AnyRow]:
        """In WAL mode a read never waits for a write."""
        await asyncio.sleep(0)  # Otherwise a loop of reads would starve every other task.
        return rows_of(self._reader, statement, parameters)

    async def write(self, work: Callable[[Connection], T], brief: bool) -> T:
        in_thread = asyncio.get_running_loop().run_in_executor
        async with self._write_mutex:
            if not (brief and self._try_begin()):
                return await in_thread(self._thread, self._transact, work)
            try:
                result = work(self._loop_writer)
                await in_thread(self._thread, self._loop_writer.commit)
            except BaseException:
                self._loop_writer.rollback()
                raise
            return result

    async def close(self) -> None:
        await asyncio.to_thread(self._open.close)  # The last connection checkpoints the WAL.
        self._thread.shutdown()

    def _try_begin(self) -> bool:
        try:
            self._loop_writer.exec_driver_sql(_BEGIN)
        except exc.OperationalError:
            return False
        return True

    def _transact(self, work: Callable[[Connection], T]) -> T:
        with self._thread_writer.begin():
            self._thread_writer.exec_driver_sql(_BEGIN)
            return work(self._thread_writer)

    @cached_property
    def _reader(self) -> Connection:
        return self._connect(LOCK_WAIT_SECONDS)

    @cached_property
    def _loop_writer(self) -> Connection:
        return self._connect(0)

    @cached_property
    def _thread_writer(self) -> Connection:
        return self._connect(LOCK_WAIT_SECONDS)

    def _connect(self, wait_seconds: float) -> Connection:
        options = {"timeout": wait_seconds, "isolation_level": None, "check_same_thread": False}
        engine = create_engine(
            self._address, connect_args=options, poolclass=NullPool, hide_parameters=True
        )
        event.listen(engine, "connect", _set_up)
        return self._open.enter_context(engine.connect())


def _set_up(driver: sqlite3.Connection, _record: object) -> None:
    # Otherwise one value that is invalid UTF-8 would fail every query that reads it.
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
            path.touch(mode=0o600)  # SQLite gives its WAL and shared-memory files the same mode.
    except OSError as error:
        raise StoreError(f"Cannot make the database {path}: {error.strerror}.") from error
