"""`sayso token`"""

import json
import re
from contextlib import suppress
from typing import Annotated, Any

import typer

from sayso.cli.options import Config, Roles

UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
MAX_CLAIMS = 4000
"""Characters. A token must fit in a header."""


def token(
    user: Annotated[str, typer.Argument(metavar="USER", help="Whom the token stands for.")],
    role: Roles = None,
    expires: Annotated[
        str, typer.Option(metavar="TIME", help="How long it lasts: 90s, 15m, 12h or 30d.")
    ] = "1d",
    claim: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="For contracts, as user.claims. May be repeated."),
    ] = None,
    mcp_only: Annotated[
        bool, typer.Option("--mcp-only", help="For an agent: it opens only /mcp, so never decides.")
    ] = False,
    config: Config = None,
) -> None:
    """Print a bearer token for the API.

    It is signed with the data folder's master key, so no server needs to be running.
    """
    from sayso.cli.data_folder import DataFolder

    claims, seconds = _claims(claim or []), _seconds(expires)
    typer.echo(DataFolder.for_command(config).sign_in(user, role or [], claims, seconds, mcp_only))


def _seconds(text: str) -> int:
    if found := re.fullmatch(r"([1-9][0-9]{0,8}) ?([smhd]?)", text.strip().lower()):
        return int(found[1]) * UNITS[found[2]]
    raise typer.BadParameter("write a time such as 90s, 15m, 12h or 30d.", param_hint="--expires")


def _claims(pairs: list[str]) -> dict[str, Any]:
    if sum(map(len, pairs)) > MAX_CLAIMS:
        raise typer.BadParameter(f"at most {MAX_CLAIMS} characters in all.", param_hint="--claim")
    claims = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not (key and equals and pair.isprintable()) or key in claims:
            raise typer.BadParameter("write KEY=VALUE, each key once.", param_hint="--claim")
        claims[key] = _value(text)
    return claims


def _value(text: str) -> Any:
    """JSON where it is JSON, so that a contract can compare `limit=500` with a number."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_constant=str)
    return text
