"""Runs revisions on the connection that Sayso hands over, or else on SAYSO_DATABASE_URL."""

import asyncio
import os
from typing import Literal

from alembic import context
from alembic.util import CommandError
from sqlalchemy import Connection, TypeDecorator

from sayso.store.db.database import Database
from sayso.store.db.migrate import is_declared
from sayso.store.db.tables import metadata


def render_item(kind: str, item: object, _: object) -> str | Literal[False]:
    """Name plain SQL types, so that a revision does not depend on code that may change."""
    if kind == "type" and isinstance(item, TypeDecorator):
        return f"sa.{item.impl_instance!r}"
    return False


def run(connection: Connection) -> None:
    context.configure(
        connection, target_metadata=metadata, render_item=render_item, include_name=is_declared
    )
    with context.begin_transaction():
        context.run_migrations()


async def run_at(url: str) -> None:
    database = Database(url)
    try:
        await database.write(run)
    finally:
        await database.close()


if given := context.config.attributes.get("connection"):
    run(given)
elif url := os.environ.get("SAYSO_DATABASE_URL"):
    asyncio.run(run_at(url))
else:
    raise CommandError("Set SAYSO_DATABASE_URL to the database to work on.")
