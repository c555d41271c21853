"""`sayso connect`: list, connect or disconnect the user's own accounts at agents."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from sayso.cli.errors import ExitCode
from sayso.cli.options import Config, Json, Roles, Token, Url, User
from sayso.cli.ui.text import print_json, printable

if TYPE_CHECKING:
    from sayso.client import AsyncClient
    from sayso.client.models import Caller

_MAX_INPUT_CHARACTERS = 10_000  # Past the longest token, so that the server states its limit.


def connect(
    agent: Annotated[
        str | None, typer.Argument(metavar="[AGENT]", help="With none, list your connections.")
    ] = None,
    disconnect: Annotated[
        bool, typer.Option("--disconnect", help="Delete your tokens for this agent.")
    ] = False,
    as_json: Json = False,
    user: User = None,
    role: Roles = None,
    config: Config = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Connect your own account at an agent, with a token read from standard input.

    To sign in at the service instead, open Connected accounts in the web app.
    """
    if disconnect and not agent:
        raise typer.BadParameter("name the AGENT.", param_hint="--disconnect")

    from sayso.cli.connection import ApiConnection

    api = ApiConnection(config, url, token, user, role or [])
    pasted = _read_token(agent) if agent and not disconnect else ""

    async def job(client: "AsyncClient", _: "Caller") -> ExitCode:
        if agent:
            await (client.disconnect(agent) if disconnect else client.connect(agent, pasted))
        found = [each async for each in client.connections() if agent in (None, each.agent)]
        if as_json:
            print_json([each.model_dump(mode="json") for each in found])
        else:
            lines = "\n".join(f"{each.agent} ({each.host}): {each.status}" for each in found)
            typer.echo(printable(lines) or "No agent has `credentials: per_user`.")
        return ExitCode.DONE

    api.run_and_exit(job)


def _read_token(agent: str) -> str:
    """An argument would leave the token in the shell's history and the list of processes."""
    if sys.stdin.isatty():
        return str(typer.prompt(f"Your token for {printable(agent)}", hide_input=True, err=True))
    return sys.stdin.read(_MAX_INPUT_CHARACTERS)
