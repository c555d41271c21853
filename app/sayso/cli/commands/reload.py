"""`sayso reload`: has the running servers and workers load the changed configuration."""

import time
from typing import TYPE_CHECKING

import typer

from sayso.cli.errors import CommandError
from sayso.cli.options import Config, Json, Token, Url, async_command
from sayso.cli.ui.text import print_json, printable, warn

if TYPE_CHECKING:
    from sayso.cli.data_folder import DataFolder
    from sayso.views.reloads import ReloadReport

REPLY_SECONDS = 600


@async_command
async def reload(
    as_json: Json = False, config: Config = None, url: Url = None, token: Token = None
) -> None:
    """Load the changed configuration into every running server and worker, and drop no run.

    If the file has an error, the old configuration stays in force.
    """
    from sayso.cli.connection import ApiConnection
    from sayso.cli.data_folder import DataFolder
    from sayso.cli.settings import read_settings

    ApiConnection(config, url, token, None, [])  # It checks the options.
    if url and token:
        report = await _ask_server(url, token, is_local=False)
    else:
        report = await _reload_here(DataFolder(read_settings(config)), token)
    if as_json:
        print_json(report.model_dump(mode="json"))
    else:
        _print(report)
    if not report.is_complete:
        raise CommandError("\n".join(report.problems()))


async def _reload_here(folder: "DataFolder", token: str | None) -> "ReloadReport":
    """Whoever holds the master key is the operator. A cluster needs no server on this machine."""
    from sayso.store.db.database import is_shared

    settings = folder.settings
    if is_shared(settings.database) and not token:
        return await _ask_cluster(folder)
    if (server := folder.server()) is None:
        raise CommandError(
            f"No server is running for {settings.data_dir}, so there is nothing to reload. The "
            "next one reads the file when it starts. For another, set SAYSO_DATA_DIR or give --url."
        )
    folder.require_same_configuration(server)
    return await _ask_server(server.url, token or _operators_token(folder), is_local=True)


def _operators_token(folder: "DataFolder") -> str:
    """It has no role, since finding one would mean reading a file that may be broken."""
    from sayso.api.auth.permissions import RELOAD
    from sayso.api.auth.tokens import TokenClaims, TokenPurpose
    from sayso.contracts.roles import User

    folder.require_local_auth(f"Give a --token that has {RELOAD}, or send the server SIGHUP.")
    claims = TokenClaims(User(id="sayso reload"), int(time.time() + 60), operator=True)
    return folder.tokens().sign(claims, TokenPurpose.BEARER)


async def _ask_server(url: str, token: str, *, is_local: bool) -> "ReloadReport":
    from sayso.client import SaysoError
    from sayso.client.transport import Transport
    from sayso.views.reloads import ReloadReport

    transport = Transport(url, token, 0, {"trust_env": not is_local, "timeout": REPLY_SECONDS})
    try:
        return await transport.post(ReloadReport, "/v1/reload", {})
    except SaysoError as error:
        raise CommandError(str(error)) from None
    finally:
        await transport.close()


async def _ask_cluster(folder: "DataFolder") -> "ReloadReport":
    from sayso.runtime.bootstrap import master_key
    from sayso.runtime.reload.coordinator import reload_cluster
    from sayso.store.store import open_store

    async with open_store(folder.settings.database, master_key(folder.settings)) as store:
        report = await reload_cluster(store, lambda _: None)
        if not report.processes:
            raise CommandError(
                f"No server or worker is running on {store.database.name}, so there is nothing "
                "to reload."
            )
    return report


def _print(report: "ReloadReport") -> None:
    changes = report.distinct("changes") if report.applied else []
    lines = [*(each.line for each in report.processes), *(f"  {each}" for each in changes)]
    typer.echo(printable("\n".join(lines)))
    for warning in report.distinct("warnings"):
        warn(warning)
