"""`sayso migrate`"""

import typer

from sayso.cli.settings import read_settings


def migrate() -> None:
    """Bring the database up to date. `serve` does so too."""
    import asyncio

    from sayso.runtime.bootstrap import exclusive_database_lock, master_key
    from sayso.store.store import open_store

    settings = read_settings()

    async def upgrade() -> None:
        async with open_store(settings.database, master_key(settings)):
            typer.echo("The database is up to date.")

    with exclusive_database_lock(settings):
        asyncio.run(upgrade())
