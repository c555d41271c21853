"""One MCP session with one server: opening it, listing tools, calling them and closing it."""

import asyncio
import math
import pkgutil
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import anyio
import mcp_types as types
from mcp import Client
from mcp.client.session import IncomingMessage
from mcp.server import Server
from mcp.server.mcpserver import MCPServer
from mcp.shared.exceptions import MCPError
from pydantic import ValidationError

from sayso.agents.http import http
from sayso.agents.oauth import TokenSource
from sayso.agents.replies import TransitError, from_exception, from_result
from sayso.agents.sse import NoEventStream, sse
from sayso.agents.stdio import stdio
from sayso.contracts.configuration import Agent
from sayso.contracts.messages import ToolDefinition, ToolReply

_MAX_PAGES = 1000
_MAX_TOOLS = 10_000
_RELISTEN_SECONDS = 5.0
_CLOSE_SECONDS = 5.0


@dataclass(slots=True)
class _Pending:
    usual_seconds: float
    sent_at: float
    timed_from: float
    """When its timeout started. A serial server starts a call after answering all earlier ones."""


class Connection:
    """Runs in its own task, since the SDK must open and close a session in the same task.

    A retired connection accepts no new calls, but lets those in flight finish, since cutting off a
    write would leave it in doubt. `request_check` asks the supervisor for a health check.
    """

    def __init__(
        self,
        agent: Agent,
        base_dir: Path,
        request_check: Callable[[], None],
        tokens: TokenSource | None,
    ) -> None:
        self.failure: str | None = None
        self._agent, self._base_dir, self._tokens = agent, base_dir, tokens
        self._request_check = request_check
        self._client: Client | None = None
        self._opened = asyncio.Event()
        self._retired = asyncio.Event()
        self._scope = anyio.CancelScope()
        self._requests: set[asyncio.Task[ToolReply]] = set()
        self._pending: dict[asyncio.Task[ToolReply], _Pending] = {}
        self.answered_at = -math.inf  # When the server last answered a call.
        self.task = asyncio.create_task(self._run_session())

    def busy_since(self, moment: float) -> bool:
        """Whether a call that was sent by that moment is still waiting for its answer."""
        return any(each.sent_at <= moment for each in self._pending.values())

    def retire(self, reason: str) -> None:
        if self.failure is None:
            self.failure = reason
            self._retired.set()
            self._request_check()
        if not self._opened.is_set():
            self._scope.cancel()

    def abort(self) -> None:
        """Closes without waiting for calls in flight, which are then `lost`."""
        self.retire("Sayso is shutting down")
        for request in self._requests:
            request.cancel()

    async def definitions(self) -> dict[str, ToolDefinition]:
        return {name: definition_of(tool) for name, tool in (await self.tools()).items()}

    async def tools(self) -> dict[str, types.Tool]:
        """Lists every tool, after waiting for the session to open."""
        await self._opened.wait()
        if self._client is None:
            raise ConnectionError(self.failure)
        found: dict[str, types.Tool] = {}
        cursor = None
        for _ in range(_MAX_PAGES):
            page = await self._client.list_tools(cursor=cursor)
            found |= {tool.name: tool for tool in page.tools}
            if len(found) > _MAX_TOOLS:
                break
            if not (cursor := page.next_cursor):
                return found
        raise ValueError(f"the server lists more than {_MAX_TOOLS} tools or {_MAX_PAGES} pages")

    async def call(
        self, tool: str, args: dict[str, Any], timeout: float, usual_seconds: float = 0
    ) -> ToolReply:
        """`usual_seconds` is how many seconds the tool takes for a solo call."""
        # A separate task, because an in-process tool may be slow to react to cancellation.
        scope = anyio.CancelScope()
        request = asyncio.create_task(self._request(tool, args, scope))
        self._requests.add(request)
        request.add_done_callback(self._requests.discard)
        now = anyio.current_time()
        pending = self._pending[request] = _Pending(usual_seconds, now, now)
        try:
            await asyncio.wait([request], timeout=timeout)
            while not request.done() and (left := self._time_left(pending, timeout)) > 0:
                await asyncio.wait([request], timeout=left)
            if request.done() and not request.cancelled():
                self._note_answer(request)
        finally:
            del self._pending[request]
            if not request.done():
                scope.cancel()
        if not request.done():
            return ToolReply("lost", f"no answer within {timeout:g} s")
        if request.cancelled():
            return ToolReply("lost", "the connection closed before an answer came")
        return request.result()

    def _time_left(self, pending: _Pending, timeout: float) -> float:
        """Allows extra time, since a blocking server may run later calls before it answers."""
        others = sum(each.usual_seconds for each in self._pending.values() if each is not pending)
        blocked = self.answered_at <= pending.timed_from
        deadline = pending.timed_from + timeout + (min(others, timeout) if blocked else 0)
        return deadline - anyio.current_time()

    def _note_answer(self, request: asyncio.Task[ToolReply]) -> None:
        if request.result().kind in ("lost", "unsent"):
            return
        self.answered_at = anyio.current_time()
        for later in takewhile(lambda each: each is not request, reversed(self._pending)):
            self._pending[later].timed_from = self.answered_at

    async def _request(
        self, tool: str, args: dict[str, Any], scope: anyio.CancelScope
    ) -> ToolReply:
        if self._client is None or self.failure is not None:
            return ToolReply("unsent", f"not connected: {self.failure}")
        with scope:
            try:
                # The session sends once. `Client.call_tool` would resend on some answers.
                session = self._client.session
                return from_result(await session.call_tool(tool, args, allow_input_required=True))
            except (Exception, SystemExit) as error:
                reply = from_exception(error)
                if reply.kind == "unsent":
                    self.retire(reply.text)
                self._request_check()
                return reply
        return ToolReply("lost", "the caller stopped waiting")

    async def _run_session(self) -> None:
        try:
            with self._scope:
                async with self._open_client() as client, anyio.create_task_group() as tasks:
                    self._client = client
                    self._opened.set()
                    tasks.start_soon(self._listen, client)
                    await self._retired.wait()
                    while self._pending:
                        await asyncio.wait(self._pending, timeout=0.1)
                    tasks.cancel_scope.cancel()
                    self._scope.deadline = anyio.current_time() + _CLOSE_SECONDS
        except (Exception, SystemExit) as error:
            self.retire(describe_error(error))
        finally:
            self._client = None
            self._opened.set()
            self.abort()

    @asynccontextmanager
    async def _open_client(self) -> AsyncIterator[Client]:
        """A URL that refuses streamable HTTP is tried as the older SSE, as MCP advises."""
        agent = self._agent
        async with AsyncExitStack() as stack:
            try:
                client = await stack.enter_async_context(self._new_client(agent.transport == "sse"))
            except Exception as error:
                was_refused = from_exception(_first_error(error)).kind == "error"
                if not (agent.url and agent.transport is None and was_refused):
                    raise
                try:
                    client = await stack.enter_async_context(self._new_client(over_sse=True))
                except* NoEventStream:
                    raise error from None
            yield client

    def _new_client(self, over_sse: bool) -> Client:
        agent = self._agent
        server: Any
        if agent.command is not None:
            server = stdio(agent, self._base_dir / Path(agent.cwd or "").expanduser(), self.retire)
        elif agent.url is not None:
            server = (
                sse(agent, self._tokens, self.retire) if over_sse else http(agent, self._tokens)
            )
        else:
            server = _import_server(agent.python or "", self._base_dir)
        return Client(
            server,
            mode="legacy" if over_sse else "auto",
            cache=None,
            validate_tool_results=False,
            message_handler=self._receive,
        )

    async def _receive(self, message: IncomingMessage) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._request_check()

    async def _listen(self, client: Client) -> None:
        """Subscribes to tool changes. Servers of older protocols announce them unasked."""
        tools = client.server_capabilities.tools
        while client.session.discover_result and tools and tools.list_changed:
            # Health checks find changes too, so a failed subscription only delays that.
            with suppress(Exception):
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self._request_check()
            self._request_check()
            await anyio.sleep(_RELISTEN_SECONDS)


def definition_of(tool: types.Tool) -> ToolDefinition:
    return ToolDefinition(
        name=tool.name,
        description=tool.description,
        input_schema=tool.input_schema,
        output_schema=tool.output_schema,
    )


def describe_error(error: BaseException) -> str:
    """Says, for the operator, why a server cannot be reached or listed."""
    error = _first_error(error)
    if isinstance(error, MCPError | TransitError | ValidationError):
        return from_exception(error).text
    return f"{type(error).__name__}: {error}"


def _first_error(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _import_server(name: str, base_dir: Path) -> MCPServer | Server[Any]:
    if (folder := str(base_dir.resolve())) not in sys.path:
        sys.path.append(folder)  # Last, so that a file there cannot shadow one of our libraries.
    server = pkgutil.resolve_name(name)
    if not isinstance(server, MCPServer | Server):
        raise TypeError(f"{name} is a {type(server).__name__}, not an MCP server")
    return server
