"""A real MCP server on the older SSE transport, which counts its effects."""

import asyncio
from contextlib import asynccontextmanager

from mcp.server.mcpserver import MCPServer
from starlette.responses import Response

from tests.support.world import listening


class SseServer:
    def __init__(self):
        self.notes, self.tokens = [], set()
        self.status = None  # If it is set, every message gets this answer.
        self._streams = set()
        server = MCPServer("notes")

        @server.tool()
        def list_notes() -> list[str]:
            """Lists the notes."""
            return self.notes

        @server.tool()
        async def add_note(text: str, then_hang_up: bool = False) -> str:
            """Adds a note."""
            self.notes.append(text)
            if then_hang_up:
                self.hang_up()
                await asyncio.Event().wait()
            return "Added."

        self._app = server.sse_app()

    def hang_up(self):
        for stream in self._streams:
            stream.cancel()

    async def __call__(self, scope, receive, send):
        self.tokens.add(dict(scope["headers"]).get(b"authorization"))
        if scope["method"] == "GET":
            self._streams.add(asyncio.current_task())
        app = Response(status_code=self.status) if self.status else self._app
        await app(scope, receive, send)


@asynccontextmanager
async def sse_server():
    server = SseServer()
    async with listening(server) as url:
        server.url = f"{url}/sse"
        yield server
        server.hang_up()
