"""Reads and transactions on SQLite or PostgreSQL, and what their errors mean to us."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from sqlalchemy import URL, Connection, Executable, exc, make_url

from sayso.store.db.prepared import AnyRow, Parameters, Prepared
from sayso.store.db.sqlite import SqliteFile, file_of
from sayso.store.errors import StoreError, Unavailable, Unsure

if TYPE_CHECKING:
    from sayso.store.db.pools import Pools

T = TypeVar("T")

_PASSING = ("08", "25006", "25P03", "53", "55P03", "57", "58")
"""PostgreSQL's codes for: cut off, read-only, timed out, full, locked, shutting down, bad disk."""
_DUPLICATE, _DEADLOCK, _REMATCHES = "23505", "40P01", 4


class Database:
    def __init__(self, url: str) -> None:
        address = _parse(url)
        self.name = address.set(query={}).render_as_string(hide_password=True)
        self.url = address.render_as_string(hide_password=False)
        self.shared = is_shared(url)
        self._backend = _pools(self.url) if self.shared else SqliteFile(address)
        self._closed = False

    async def read(
        self, statement: Executable | Prepared, parameters: Parameters | None = None
    ) -> Sequence[AnyRow]:
        """The rows of one statement, which sees one moment of the database."""
        with self._explaining():
            return await self._backend.read(statement, parameters)

    async def call(
        self, statement: Executable | Prepared, parameters: Parameters | None = None
    ) -> Sequence[AnyRow]:
        """On PostgreSQL, a change in one statement and one round trip. It must bear repeating."""
        for _ in range(_REMATCHES):
            try:
                return await self.read(statement, parameters)
            except StoreError as error:
                if _sqlstate(error.__cause__) != _DEADLOCK:
                    raise
        return await self.read(statement, parameters)

    async def write(self, work: Callable[[Connection], T], *, brief: bool = False) -> T:
        """Do the work in one transaction, and return once that is on disk.

        If it loses a race to another process, it is done again, and then sees what that one did.
        So it is if its connection broke before the commit, as one from before a restart does.
        Work that is `brief` may hold up the event loop.
        """
        for _ in range(_REMATCHES):
            try:
                return await self._write(work, brief)
            except StoreError as error:
                cause = error.__cause__
                stale = isinstance(cause, exc.DBAPIError) and cause.connection_invalidated
                if not stale and _sqlstate(cause) not in (_DUPLICATE, _DEADLOCK):
                    raise
        return await self._write(work, brief)

    async def _write(self, work: Callable[[Connection], T], brief: bool) -> T:
        committing = False

        def noted(connection: Connection) -> T:
            nonlocal committing
            result, committing = work(connection), True
            return result

        try:
            with self._explaining():
                return await self._backend.write(noted, brief)
        except Unavailable as trouble:
            if committing and self.shared:
                raise Unsure(str(trouble)) from trouble
            raise

    async def close(self) -> None:
        self._closed = True
        await self._backend.close()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        if self._closed:
            raise Unavailable(f"The database {self.name} is closed.")
        try:
            yield
        except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError, OSError) as error:
            cause = getattr(error, "orig", error)
            raise Unavailable(f"The database {self.name} is unavailable: {cause}.") from error
        except exc.DBAPIError as error:
            passing = _sqlstate(error).startswith(_PASSING)
            kind = Unavailable if passing or error.connection_invalidated else StoreError
            raise kind(f"Cannot use the database {self.name}: {error.orig}.") from error


def is_shared(url: str) -> bool:
    """Whether several processes may drive this database's runs."""
    return _parse(url).get_backend_name() == "postgresql"


def sqlite_file(url: str) -> Path:
    """The same path, however the URL spells it."""
    return file_of(_parse(url)).resolve()


def _pools(url: str) -> "Pools":
    from sayso.store.db.pools import Pools

    return Pools(url)


def _sqlstate(error: BaseException | None) -> str:
    return getattr(getattr(error, "orig", None), "sqlstate", None) or ""


def _parse(url: str) -> URL:
    try:
        address = make_url(re.sub("^postgres://", "postgresql://", url))
    except (exc.ArgumentError, ValueError):
        address = None
    if address is None or address.get_backend_name() not in ("sqlite", "postgresql"):
        raise StoreError("The database URL must be sqlite:///PATH or postgresql://USER@HOST/NAME.")
    return address.set(drivername=address.get_backend_name())
