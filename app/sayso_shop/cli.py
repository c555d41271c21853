"""The `sayso shop` commands. Heavy imports wait until a command runs."""

import os
from enum import StrEnum
from typing import Annotated

import typer

from sayso_shop.importer.command import import_catalogue
from sayso_shop.refusal import Refusal

app = typer.Typer(
    help="The demo shop: serve its agents, or import a catalogue.", no_args_is_help=True
)
app.command("import")(import_catalogue)


class ShopAgent(StrEnum):
    SEARCH = "search"
    CART = "cart"
    OFFERS = "offers"


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8001,
    agent: Annotated[
        list[ShopAgent] | None, typer.Option(help="Serve only this agent. It can be repeated.")
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(help="Another host name that clients use, such as a Compose service's."),
    ] = None,
    stdio: Annotated[
        ShopAgent | None, typer.Option(help="Serve this one agent over stdio instead.")
    ] = None,
) -> None:
    """Serve the shop's MCP agents at /search, /cart and /offers.

    They believe the user id that they are sent, so let only Sayso reach them. With SHOP_PASSWORD
    set, they answer only to the login sayso:PASSWORD, which goes in the agent's URL.
    """
    import uvicorn

    from sayso_shop.database import open_shop
    from sayso_shop.servers.hosting import SERVERS, http_app
    from sayso_shop.servers.tracing import join_traces

    try:
        open_shop().close()
    except Refusal as refusal:
        typer.echo(refusal, err=True)
        raise typer.Exit(1) from refusal
    join_traces()
    if stdio:
        SERVERS[stdio].run("stdio")
    else:
        names = [f"[{host}]" if ":" in host else host, *(allow_host or [])]
        served = http_app(agent or SERVERS, names, os.environ.get("SHOP_PASSWORD"))
        uvicorn.run(served, host=host, port=port, access_log=False)
