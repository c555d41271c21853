"""`sayso migrate`: apply the database migrations."""

import typer

from sayso.cli.options import async_command
from sayso.cli.settings import read_settings


@async_command
async def migrate() -> None:
    """Bring the database up to date. `serve` does so too."""
    from sayso.runtime.bootstrap import exclusive_database_lock, master_key
    from sayso.store.store import open_store

    settings = read_settings()
    with exclusive_database_lock(settings):
        async with open_store(settings.database, master_key(settings)):
            typer.echo("The database is up to date.")
