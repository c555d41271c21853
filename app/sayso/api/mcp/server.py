"""/mcp: Sayso as an MCP server. Each request stands alone, so any replica can serve it."""

from importlib.metadata import version

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Message, Receive, Scope, Send

from sayso.api.auth.permissions import MCP_PATH, Caller, Sayso, TheDoor
from sayso.api.auth.tokens import BadToken
from sayso.api.mcp.tools import INSTRUCTIONS, McpSession
from sayso.api.streaming.stream_slots import Hold

VERSION = version("sayso")


async def _agents_only(request: Request, auth: TheDoor) -> None:
    """A person's session never acts here, and no page does unless the operator has named it."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise BadToken("Send `Authorization: Bearer TOKEN`. /mcp takes no cookie.")
    if request.headers.get("Origin") not in (None, *auth.settings.cors_origins):
        raise HTTPException(403, "This page's origin is not in SAYSO_CORS_ORIGINS.")


router = APIRouter(dependencies=[Depends(_agents_only)], include_in_schema=False)


@router.api_route(MCP_PATH, methods=["GET", "POST"])
async def serve_mcp(request: Request, user: Caller, sayso: Sayso, hold: Hold) -> Response:
    desk = McpSession(request, user, sayso, hold)
    server = Server(
        "sayso",
        version=VERSION,
        instructions=INSTRUCTIONS,
        on_list_tools=desk.on_list_tools,
        on_call_tool=desk.on_call_tool,
    )
    server.middleware.clear()  # The SDK's spans would quote what the caller sent.
    return _RequestHandler(server, await request.body())  # Read here, so that our limits refuse it.


class _RequestHandler(Response):
    """Hands one request to the SDK, which answers it."""

    def __init__(self, server: Server, asked: bytes) -> None:
        super().__init__()
        self._unread: list[Message] = [{"type": "http.request", "body": asked}]
        self._manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, json_cancel_on_disconnect=True
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def again() -> Message:
            return self._unread.pop() if self._unread else await receive()

        async with self._manager.run():
            await self._manager.handle_request(scope, again, send)
