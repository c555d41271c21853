"""Serves /mcp. It keeps no state between requests, so any replica can answer."""

from importlib.metadata import version

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Message, Receive, Scope, Send

from sayso.api.auth.permissions import MCP_PATH, AuthDep, Caller, ServiceDep
from sayso.api.auth.tokens import BadToken
from sayso.api.mcp.tools import INSTRUCTIONS, McpSession
from sayso.api.streaming.stream_slots import StreamSlotDep

VERSION = version("sayso")


async def _agents_only(request: Request, auth: AuthDep) -> None:
    """Refuse session cookies, and web pages whose origin the operator has not allowed."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise BadToken("Send `Authorization: Bearer TOKEN`. /mcp takes no cookie.")
    if request.headers.get("Origin") not in (None, *auth.settings.cors_origins):
        raise HTTPException(403, "This page's origin is not in SAYSO_CORS_ORIGINS.")


router = APIRouter(dependencies=[Depends(_agents_only)], include_in_schema=False)


@router.api_route(MCP_PATH, methods=["GET", "POST"])
async def serve_mcp(
    request: Request, user: Caller, service: ServiceDep, slot: StreamSlotDep
) -> Response:
    session = McpSession(request, user, service, slot)
    server = Server(
        "sayso",
        version=VERSION,
        instructions=INSTRUCTIONS,
        on_list_tools=session.on_list_tools,
        on_call_tool=session.on_call_tool,
    )
    server.middleware.clear()  # The SDK's spans would quote what the caller sent.
    body = await request.body()  # Reading it here lets our own checks refuse it.
    return _RequestHandler(server, body)


class _RequestHandler(Response):
    """A response that lets the MCP SDK answer the request."""

    def __init__(self, server: Server, body: bytes) -> None:
        super().__init__()
        self._unread: list[Message] = [{"type": "http.request", "body": body}]
        self._manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, json_cancel_on_disconnect=True
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def replay_body() -> Message:
            return self._unread.pop() if self._unread else await receive()

        async with self._manager.run():
            await self._manager.handle_request(scope, replay_body, send)
