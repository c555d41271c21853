"""The HTTP transport: the SDK's own, over a client that tracks whether a request was sent."""

import json
import os
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache
from typing import Any

import httpx2
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client

from sayso.agents.oauth import NoToken, TokenSource
from sayso.agents.replies import MAX_MESSAGE_BYTES, TOO_LARGE, TransitError
from sayso.contracts.configuration import Agent
from sayso.contracts.messages import ReplyKind
from sayso.response_limit import limit_body

_CONNECT_SECONDS = 5.0
# Shorter than servers keep an idle socket open. A request sent as they close it would be `lost`.
_KEEP_ALIVE_SECONDS = 1.5
_TIMEOUT_STATUSES = (408, 499)


@asynccontextmanager
async def http(
    agent: Agent, tokens: TokenSource | None, only_reads_with: Callable[[str], bool]
) -> AsyncIterator[tuple[Any, Any]]:
    """The SDK follows no redirect to another origin, so credentials reach only this agent."""
    client = _StreamableClient(agent, tokens, only_reads_with)
    transport = streamable_http_client(
        agent.url or "",
        http_client=client,
        max_sse_event_size=None,
        keep_open_on_network_error=True,
    )
    async with client, transport as streams:
        yield streams


def tls_context() -> ssl.SSLContext:
    """Shared, since each person's session has a client, and loading certificates blocks."""
    return _tls_context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@cache
def _tls_context(*_: str | None) -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def client_options() -> dict[str, Any]:
    return {
        "verify": tls_context(),
        "timeout": httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        "limits": httpx2.Limits(max_connections=None, keepalive_expiry=_KEEP_ALIVE_SECONDS),
    }


class AgentClient(httpx2.AsyncClient):
    """Adds the agent's credentials, and tells a request that never left from one that may have."""

    def __init__(
        self, agent: Agent, tokens: TokenSource | None, only_reads_with: Callable[[str], bool]
    ) -> None:
        super().__init__(headers=agent.headers, **client_options())
        self.headers["accept-encoding"] = "identity"  # The size limit counts bytes as they arrive.
        self._tokens = tokens
        self._only_reads_with = only_reads_with

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method == "DELETE":  # Ending the session must not delay shutdown.
            request.extensions["timeout"] = httpx2.Timeout(_KEEP_ALIVE_SECONDS).as_dict()
        try:
            return await self._send_with_token(request, options)
        except NoToken as error:
            kind: ReplyKind = "unsent" if request.method == "POST" else "lost"
            raise TransitError(kind, f"no access token: {error}") from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            if request.method != "POST":  # A GET resumes the answer to a request that was sent.
                raise
            reason = str(error) or type(error).__name__
            raise TransitError("unsent", f"cannot connect: {reason}") from error

    async def _send_with_token(
        self, request: httpx2.Request, options: dict[str, Any], *, retry: bool = True
    ) -> httpx2.Response:
        if self._tokens is None:
            return await super().send(request, **options)
        token = await self._tokens.current()
        request.headers["authorization"] = f"Bearer {token}"
        response = await super().send(request, **options)
        if response.status_code == 401:
            self._tokens.refused(token)
            if retry and not self._may_write(await request.aread()):
                await response.aclose()
                return await self._send_with_token(request, options, retry=False)
        return response

    def _may_write(self, body: bytes) -> bool:
        """A write is never resent here, since a gateway's 401 may come after its effect."""
        sent = json.loads(body or b"{}")
        return sent.get("method") == "tools/call" and not self._only_reads_with(
            sent["params"]["name"]
        )


class _StreamableClient(AgentClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        limit_body(response, MAX_MESSAGE_BYTES, TransitError("invalid", TOO_LARGE))
        try:
            if request.method == "POST":
                await _require_answer(request, response)
        except BaseException:
            await response.aclose()
            raise
        return response


async def _require_answer(request: httpx2.Request, response: httpx2.Response) -> None:
    """Raises for what the SDK would report as the server's own error, such as a proxy's 504."""
    status = response.status_code
    media_type = response.headers.get("content-type", "").lower()
    if response.headers.get("content-encoding", "identity") != "identity":
        raise TransitError("invalid", "the answer is compressed, which was not asked for")
    if status == 200 and media_type.startswith(("application/json", "text/event-stream")):
        return
    if status in (307, 308) or (status == 404 and MCP_SESSION_ID in request.headers):
        return
    sent = json.loads(await request.aread())
    # A notification has no answer, and an older server may refuse discovery in any way.
    if "id" not in sent or sent.get("method") in (None, "server/discover"):
        return
    if status < 400:
        raise TransitError("invalid", f"the server sent HTTP {status} with no MCP answer")
    is_json = media_type.startswith("application/json")
    if is_json and _is_error_for(await response.aread(), sent["id"]):
        return
    raise status_error(status)


def status_error(status: int) -> TransitError:
    refused = 400 <= status < 500 and status not in _TIMEOUT_STATUSES
    return TransitError("error" if refused else "lost", f"the server answered HTTP {status}")


def _is_error_for(body: bytes, request_id: object) -> bool:
    try:
        message = json.loads(body)
    except (ValueError, RecursionError):
        return False
    match message:
        case {"jsonrpc": "2.0", "id": answered, "error": {"code": int(), "message": str()}}:
            return bool(answered == request_id)
    return False
