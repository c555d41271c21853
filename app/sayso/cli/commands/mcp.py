"""`sayso mcp`: the gateway over standard input and output, for a desktop client to start."""

import logging

from sayso.cli.options import Config, Roles, Token, Url, User


def mcp(
    config: Config = None,
    url: Url = None,
    token: Token = None,
    user: User = None,
    role: Roles = None,
) -> None:
    """Serve the governed tools over stdio, to an agent that acts for you.

    It uses the data folder's server, and starts one if none is running.
    """
    from sayso.cli.connection import ApiConnection
    from sayso.cli.server.logs import set_up_logging
    from sayso.cli.server.process import run_process
    from sayso.cli.stdio.gateways import gateway_for
    from sayso.cli.stdio.streams import standard_streams

    options = ApiConnection(config, url, token, user, role or [])
    set_up_logging(logging.WARNING)
    with standard_streams() as streams, gateway_for(options) as gateway:
        from sayso.cli.stdio.relay import relay  # The MCP SDK is slow to import.

        run_process(relay(streams, gateway))
