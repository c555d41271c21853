"""Removes the remains of deleted rows from SQLite's files. PostgreSQL has no equivalent."""

import logging
from contextlib import suppress

from sqlalchemy import Connection, text

from sayso.store.db.database import Database
from sayso.store.errors import Unavailable

log = logging.getLogger(__name__)

MAX_REBUILT_BYTES = 32 * 1024 * 1024
"""A larger database is not rebuilt, since writers would time out while waiting for that."""

_SIZE = text(
    "SELECT (page_count - freelist_count) * page_size"
    " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)


async def scrub(database: Database, *, rebuild: bool = True) -> None:
    """Empties the WAL. A rebuild also clears the copies that page splits leave in live pages."""

    def clean(connection: Connection) -> bool:
        if connection.dialect.name != "sqlite":
            return True
        connection.exec_driver_sql("COMMIT")  # Neither statement below works in a transaction.
        if rebuild and connection.scalar(_SIZE) <= MAX_REBUILT_BYTES:
            connection.exec_driver_sql("VACUUM")
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy

    with suppress(Unavailable):
        if await database.write(clean):
            return
    log.warning("The database was too busy to scrub: its files may still hold deleted rows.")
