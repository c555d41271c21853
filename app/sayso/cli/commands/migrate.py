"""`sayso migrate`"""

import typer

from sayso.cli.settings import read_settings


def migrate() -> None:
    """Bring the database up to date. `serve` does so too."""
    import asyncio

    from sayso.runtime.bootstrap import master_key, sole_driver
    from sayso.store.store import open_store

    settings = read_settings()

    async def upgrade() -> None:
        async with open_store(settings.database, master_key(settings)):
            typer.echo("The database is up to date.")

    with sole_driver(settings):
        asyncio.run(upgrade())
