"""Finding out whether the database takes writes, since a full or read-only one still answers."""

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
from sayso.store.journal.batch import Change
from sayso.store.journal.group_commit import GroupCommit

FRESH = 1.0
"""Seconds for which a finding holds, however often it is asked for."""
SMALL, LARGE = 16, 256 * 1024
"""Bytes. A small write may fit where a run's commit did not, so a large one follows a failure."""


class WriteProbe:
    def __init__(self, database: Database, commits: GroupCommit[Change]) -> None:
        self._database, self._commits = database, commits
        self._folder = None if database.shared else sqlite_file(database.url).parent
        self._probe: asyncio.Task[None] | None = None
        self._succeeded_at = self._failed_at = -math.inf
        self._trouble = ""

    async def require_writable(self) -> None:
        """Raises Unavailable. It writes only if no run has just done so."""
        if self._folder and _free_bytes(self._folder) < LARGE:
            # SQLite can go on for a while in space that its log has already.
            raise Unavailable(f"The disk of the database {self._database.name} is full.")
        failed, succeeded = self._latest()
        if time.monotonic() - (self._failed_at if failed > succeeded else succeeded) >= FRESH:
            if self._probe is None or self._probe.done():
                self._probe = asyncio.create_task(self._try(LARGE if failed > succeeded else SMALL))
            await asyncio.shield(self._probe)
            failed, succeeded = self._latest()
        if failed > succeeded:
            raise Unavailable(self._trouble or f"The database {self._database.name} took no write.")

    def _latest(self) -> tuple[float, float]:
        commits = self._commits
        failed = max(self._failed_at, commits.failed_at)
        return failed, max(self._succeeded_at, commits.succeeded_at)

    async def _try(self, size: int) -> None:
        try:
            await self._database.write(partial(_write_and_remove, size))
            self._succeeded_at, self._trouble = time.monotonic(), ""
        except StoreError as trouble:
            self._failed_at, self._trouble = time.monotonic(), str(trouble)


def _write_and_remove(size: int, connection: Connection) -> None:
    """The row reaches the database's log, and no other transaction ever sees it."""
    name = f"probe {secrets.token_hex(8)}"
    connection.execute(rulebooks.insert().values(digest=name, payload=secrets.token_bytes(size)))
    connection.execute(rulebooks.delete().where(rulebooks.c.digest == name))


def _free_bytes(folder: Path) -> float:
    with suppress(OSError):
        if (usage := shutil.disk_usage(folder)).total:  # Some network file systems report nothing.
            return usage.free
    return math.inf
