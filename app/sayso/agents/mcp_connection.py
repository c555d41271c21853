"""One MCP session with one server: opening it, listing tools, calling them and closing it."""

import pkgutil
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import mcp_types as types
from mcp import Client
from mcp.client.session import IncomingMessage
from mcp.server import Server
from mcp.server.mcpserver import MCPServer

from sayso.agents.connection import Connection, first_error
from sayso.agents.http import http
from sayso.agents.oauth import TokenSource
from sayso.agents.replies import from_exception, from_result
from sayso.agents.sse import NoEventStream, sse
from sayso.agents.stdio import stdio
from sayso.contracts.configuration import Agent
from sayso.contracts.messages import ToolDefinition, ToolReply

_MAX_PAGES = 1000
_MAX_TOOLS = 10_000
_RELISTEN_SECONDS = 5.0


class McpConnection(Connection):
    def __init__(
        self,
        agent: Agent,
        base_dir: Path,
        request_check: Callable[[], None],
        tokens: TokenSource | None,
    ) -> None:
        self._base_dir, self._tokens = base_dir, tokens
        self._client: Client | None = None
        super().__init__(agent, request_check)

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

    async def _send(self, tool: str, args: dict[str, Any]) -> ToolReply:
        if self._client is None:
            return ToolReply("unsent", f"not connected: {self.failure}")
        # The session sends once. `Client.call_tool` would resend on some answers.
        session = self._client.session
        return from_result(await session.call_tool(tool, args, allow_input_required=True))

    async def _hold_open(self) -> None:
        try:
            async with self._open_client() as client, anyio.create_task_group() as tasks:
                self._client = client
                tasks.start_soon(self._listen, client)
                await self._until_retired()
                tasks.cancel_scope.cancel()
        finally:
            self._client = None

    @asynccontextmanager
    async def _open_client(self) -> AsyncIterator[Client]:
        """A URL that refuses streamable HTTP is tried as the older SSE, as MCP advises."""
        agent = self.agent
        async with AsyncExitStack() as stack:
            try:
                client = await stack.enter_async_context(self._new_client(agent.transport == "sse"))
            except Exception as error:
                was_refused = from_exception(first_error(error)).kind == "error"
                if not (agent.url and agent.transport is None and was_refused):
                    raise
                try:
                    client = await stack.enter_async_context(self._new_client(over_sse=True))
                except* NoEventStream:
                    raise error from None
            yield client

    def _only_reads_with(self, tool: str) -> bool:
        return self.agent.only_reads_with(tool)  # A reload may have replaced `agent`.

    def _new_client(self, over_sse: bool) -> Client:
        agent = self.agent
        server: Any
        if agent.command is not None:
            server = stdio(agent, self._base_dir / Path(agent.cwd or "").expanduser(), self.retire)
        elif agent.url is not None:
            options = agent, self._tokens, self._only_reads_with
            server = sse(*options, self.retire) if over_sse else http(*options)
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


def _import_server(name: str, base_dir: Path) -> MCPServer | Server[Any]:
    if (folder := str(base_dir.resolve())) not in sys.path:
        sys.path.append(folder)  # Last, so that a file there cannot shadow one of our libraries.
    server = pkgutil.resolve_name(name)
    if not isinstance(server, MCPServer | Server):
        raise TypeError(f"{name} is a {type(server).__name__}, not an MCP server")
    return server
