"""Checks that the database accepts writes. A full or read-only database still answers reads."""

import asyncio
import math
import secrets
import shutil
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from sayso.store.db.database import Database, sqlite_file
from sayso.store.db.tables import rulebooks
from sayso.store.errors import StoreError, Unavailable
from sayso.store.journal.group_commit import GroupCommit

REUSE_SECONDS = 1.0  # How many seconds a result is reused for.
SMALL_BYTES, LARGE_BYTES = 16, 256 * 1024
"""After a failure the probe is large, since a small write may fit where a commit did not."""


class WriteProbe:
    def __init__(self, database: Database, commits: GroupCommit) -> None:
        self._database, self._commits = database, commits
        self._folder = None if database.shared else sqlite_file(database.url).parent
        self._probe: asyncio.Task[None] | None = None
        self._succeeded_at = self._failed_at = -math.inf
        self._error = ""

    async def require_writable(self) -> None:
        """Raises `Unavailable`. It makes no write of its own if a run has just committed."""
        if self._folder and _free_bytes(self._folder) < LARGE_BYTES:
            # SQLite would keep working for a while, in space that its WAL already has.
            raise Unavailable(f"The disk of the database {self._database.name} is full.")
        failed, succeeded = self._latest()
        if (
            time.monotonic() - (self._failed_at if failed > succeeded else succeeded)
            >= REUSE_SECONDS
        ):
            if self._probe is None or self._probe.done():
                size = LARGE_BYTES if failed > succeeded else SMALL_BYTES
                self._probe = asyncio.create_task(self._write(size))
            await asyncio.shield(self._probe)
            failed, succeeded = self._latest()
        if failed > succeeded:
            raise Unavailable(self._error or f"The database {self._database.name} took no write.")

    def _latest(self) -> tuple[float, float]:
        commits = self._commits
        failed = max(self._failed_at, commits.failed_at)
        return failed, max(self._succeeded_at, commits.succeeded_at)

    async def _write(self, size: int) -> None:
        try:
            await self._database.write(partial(_write_and_remove, size))
            self._succeeded_at, self._error = time.monotonic(), ""
        except StoreError as error:
            self._failed_at, self._error = time.monotonic(), str(error)


def _write_and_remove(size: int, connection: Connection) -> None:
    """The row is written to the database's log, but no other transaction ever sees it."""
    name = f"probe {secrets.token_hex(8)}"
    connection.execute(rulebooks.insert().values(digest=name, payload=secrets.token_bytes(size)))
    connection.execute(rulebooks.delete().where(rulebooks.c.digest == name))


def _free_bytes(folder: Path) -> float:
    with suppress(OSError):
        if (usage := shutil.disk_usage(folder)).total:  # Some network file systems report nothing.
            return usage.free
    return math.inf
