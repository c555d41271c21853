"""One session with one server, from opening it to closing it."""

import asyncio
import math
import pkgutil
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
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
from sayso.agents.oauth import AccessTokens
from sayso.agents.replies import TransitError, from_exception, from_result
from sayso.agents.stderr import log_line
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
    """A serial server starts on a call only once it has answered those that were sent before."""


class Connection:
    """Lives in a task of its own, as the SDK needs. Once retired it takes no new calls, but
    lets those in flight end: cutting them off would turn their answers into doubts.

    `stir` is called whenever there is reason to look at the server again.
    """

    def __init__(
        self, agent: Agent, base_dir: Path, stir: Callable[[], None], tokens: AccessTokens | None
    ) -> None:
        self.failure: str | None = None
        self._agent = agent
        self._base_dir = base_dir
        self._stir = stir
        self._tokens = tokens
        self._client: Client | None = None
        self._opened = asyncio.Event()
        self._retired = asyncio.Event()
        self._scope = anyio.CancelScope()
        self._requests: set[asyncio.Task[ToolReply]] = set()
        self._awaited: dict[asyncio.Task[ToolReply], _Pending] = {}
        self.answered_at = -math.inf
        """When the server last answered a call."""
        self.task = asyncio.create_task(self._live())

    def busy_since(self, moment: float) -> bool:
        """Whether a call that had begun by then is still waiting for its answer."""
        return any(each.sent_at <= moment for each in self._awaited.values())

    def retire(self, reason: str) -> None:
        if self.failure is None:
            self.failure = reason
            self._retired.set()
            self._stir()
        if not self._opened.is_set():
            self._scope.cancel()

    def abort(self) -> None:
        """Close without waiting for calls in flight, which are then `lost`."""
        self.retire("Sayso is shutting down")
        for request in self._requests:
            request.cancel()

    async def definitions(self) -> dict[str, ToolDefinition]:
        return {name: definition_of(tool) for name, tool in (await self.tools()).items()}

    async def tools(self) -> dict[str, types.Tool]:
        """List every tool, once the session is open."""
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
        self, tool: str, args: dict[str, Any], timeout: float, usual: float = 0
    ) -> ToolReply:
        """`usual` is how long the tool takes for a lone call."""
        # In its own task, because a tool in this process may take its time over being cancelled.
        scope = anyio.CancelScope()
        request = asyncio.create_task(self._request(tool, args, scope))
        self._requests.add(request)
        request.add_done_callback(self._requests.discard)
        now = anyio.current_time()
        pending = self._awaited[request] = _Pending(usual, now, now)
        try:
            await asyncio.wait([request], timeout=timeout)
            while not request.done() and (left := self._time_left(pending, timeout)) > 0:
                await asyncio.wait([request], timeout=left)
            if request.done() and not request.cancelled():
                self._note_answer(request)
        finally:
            del self._awaited[request]
            if not request.done():
                scope.cancel()
        if not request.done():
            return ToolReply("lost", f"no answer within {timeout:g} s")
        if request.cancelled():
            return ToolReply("lost", "the connection closed before an answer came")
        return request.result()

    def _time_left(self, pending: _Pending, timeout: float) -> float:
        """A server that blocks may also work on later calls before it sends this one's answer."""
        others = sum(each.usual_seconds for each in self._awaited.values() if each is not pending)
        blocked = self.answered_at <= pending.timed_from
        deadline = pending.timed_from + timeout + (min(others, timeout) if blocked else 0)
        return deadline - anyio.current_time()

    def _note_answer(self, request: asyncio.Task[ToolReply]) -> None:
        if request.result().kind in ("lost", "unsent"):
            return
        self.answered_at = anyio.current_time()
        for later in takewhile(lambda each: each is not request, reversed(self._awaited)):
            self._awaited[later].timed_from = self.answered_at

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
                self._stir()
                return reply
        return ToolReply("lost", "the caller stopped waiting")

    async def _live(self) -> None:
        try:
            with self._scope:
                async with self._new_client() as client, anyio.create_task_group() as tasks:
                    self._client = client
                    self._opened.set()
                    tasks.start_soon(self._listen, client)
                    await self._retired.wait()
                    while self._awaited:
                        await asyncio.wait(self._awaited, timeout=0.1)
                    tasks.cancel_scope.cancel()
                    self._scope.deadline = anyio.current_time() + _CLOSE_SECONDS
        except (Exception, SystemExit) as error:
            self.retire(explain(error))
        finally:
            self._client = None
            self._opened.set()
            self.abort()

    def _new_client(self) -> Client:
        agent = self._agent
        server: Any
        if agent.command is not None:
            folder = self._base_dir / Path(agent.cwd or "").expanduser()
            server = stdio(agent.command, agent.env, folder, self.retire, partial(log_line, agent))
        elif agent.url is not None:
            server = http(agent, self._tokens)
        else:
            server = _import_server(agent.python or "", self._base_dir)
        return Client(server, cache=None, validate_tool_results=False, message_handler=self._notice)

    async def _notice(self, message: IncomingMessage) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._stir()

    async def _listen(self, client: Client) -> None:
        """Newer servers announce changes only to a subscriber; older ones do so unasked."""
        tools = client.server_capabilities.tools
        while client.session.discover_result and tools and tools.list_changed:
            # Health checks find any change too, so a subscription that fails costs only time.
            with suppress(Exception):
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self._stir()
            self._stir()
            await anyio.sleep(_RELISTEN_SECONDS)


def definition_of(tool: types.Tool) -> ToolDefinition:
    return ToolDefinition(
        name=tool.name,
        description=tool.description,
        input_schema=tool.input_schema,
        output_schema=tool.output_schema,
    )


def explain(error: BaseException) -> str:
    """Why a server cannot be reached or listed, for its operator."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, MCPError | TransitError | ValidationError):
        return from_exception(error).text
    return f"{type(error).__name__}: {error}"


def _import_server(name: str, base_dir: Path) -> MCPServer | Server[Any]:
    if (folder := str(base_dir.resolve())) not in sys.path:
        sys.path.append(folder)  # last, so that a file there cannot shadow a library of ours
    server = pkgutil.resolve_name(name)
    if not isinstance(server, MCPServer | Server):
        raise TypeError(f"{name} is a {type(server).__name__}, not an MCP server")
    return server
