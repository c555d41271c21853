"""Serves the three agents on one HTTP port."""

import base64
import hmac
from collections.abc import AsyncIterator, Container, Iterable
from contextlib import AsyncExitStack, asynccontextmanager

from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from sayso_shop.servers import cart, offers, search

SERVERS = {"search": search.server, "cart": cart.server, "offers": offers.server}
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_HEALTH_PATH = "/healthz"


def http_app(agents: Container[str], hosts: Iterable[str], password: str | None) -> ASGIApp:
    """Serve each agent at /NAME, to requests for a loopback name or one of `hosts`."""
    allowed = [name + port for name in (*_LOOPBACK, *hosts) for port in ("", ":*")]
    apps = [
        server.streamable_http_app(
            streamable_http_path=f"/{name}",
            stateless_http=True,
            json_response=True,
            transport_security=TransportSecuritySettings(allowed_hosts=allowed),
        )
        for name, server in SERVERS.items()
        if name in agents
    ]

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for app in apps:
                await stack.enter_async_context(app.router.lifespan_context(app))
            yield

    health = Route(_HEALTH_PATH, PlainTextResponse("ok"))
    served = Starlette(routes=[*(r for app in apps for r in app.routes), health], lifespan=lifespan)
    return _require_password(password, served) if password else served


def _require_password(password: str, app: ASGIApp) -> ASGIApp:
    expected = b"Basic " + base64.b64encode(f"sayso:{password}".encode())
    refusal = PlainTextResponse(
        "Put the login sayso:SHOP_PASSWORD in the URL.", 401, {"WWW-Authenticate": "Basic"}
    )

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan" and scope["path"] != _HEALTH_PATH:
            given = Headers(scope=scope).get("authorization", "").encode("latin-1")
            if not hmac.compare_digest(given, expected):
                await refusal(scope, receive, send)
                return
        await app(scope, receive, send)

    return guarded
