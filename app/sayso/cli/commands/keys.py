"""`sayso keys`: rotate the master key."""

import typer

from sayso.cli.errors import CommandError
from sayso.cli.options import async_command
from sayso.cli.settings import read_settings

keys = typer.Typer(help="Look after the master key.", no_args_is_help=True)


@keys.command()
@async_command
async def rotate() -> None:
    """Wrap every key under a new master key. Servers may go on running.

    The data folder's master.key is replaced. With SAYSO_MASTER_KEY, first restart every process
    with it set to OLD,NEW. If this is cut short, run it again.
    """
    from sayso.audit.archive import open_existing
    from sayso.runtime.bootstrap import master_key
    from sayso.store.keys import rotation

    settings = read_settings()
    async with open_existing(settings) as store:
        result = await rotation.rotate(store, master_key(settings))
    typer.echo(f"The master key is rotated. Users' keys rewrapped: {result.users}.")
    if result.retired:
        typer.echo(
            "Sayso's own tokens, links and sessions have ended. Back up the new master.key.\n"
            f"The old key is in {result.retired}. Earlier backups need it: delete it with them."
        )
    else:
        typer.echo(
            "Now set SAYSO_MASTER_KEY to the new key alone, and restart. That ends Sayso's own "
            "tokens, links and sessions.\nEarlier backups need the old key: delete it with them."
        )
    if result.damaged:
        raise CommandError(f"Keys that did not open: {result.damaged}. See `sayso audit verify`.")
