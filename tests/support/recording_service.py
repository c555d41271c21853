"""A REST service that keeps each request as it arrived, and answers with the bytes it is given."""

import asyncio
import json
from collections import deque
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from sayso.agents.agents import connect
from sayso.contracts.configuration import Agent

HANG_UP = b""


@dataclass
class Received:
    method: str
    target: str
    headers: dict
    body: bytes


def answer(status=200, body=b"", **headers):
    """A body that is not bytes is sent as JSON. Write `-` in a header's name as `_`."""
    if not isinstance(body, bytes):
        body, headers = json.dumps(body).encode(), {"content_type": "application/json"} | headers
    headers = {"content_length": len(body), "connection": "close"} | headers
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} X\r\n{lines}\r\n".encode() + body


def document(paths, **more):
    return ({} if "swagger" in more else {"openapi": "3.0.3"}) | {"paths": paths} | more


class RecordingService:
    def __init__(self, folder):
        self.folder, self.url, self.server = folder, None, None
        self.requests, self.probes, self.answers = [], [], deque()
        self.files = {}
        """What it serves for a GET of each of these paths."""

    @asynccontextmanager
    async def serving(self):
        async with await asyncio.start_server(self._serve, "127.0.0.1", 0) as self.server:
            self.url = f"http://127.0.0.1:{self.server.sockets[0].getsockname()[1]}"
            yield self

    @asynccontextmanager
    async def connected(self, content, tools, timing=None, **settings):
        """Yields a function that calls a tool. `tools` has each one's effect, or its contract."""
        (self.folder / "api.json").write_text(json.dumps(content))
        tools = {name: {"effect": v} if isinstance(v, str) else v for name, v in tools.items()}
        agent = Agent(**{"openapi": "api.json", "url": self.url, "tools": tools} | settings)
        async with connect({"api": agent}, self.folder, timing) as self.agents:
            yield lambda tool, args=None: self.agents.call("api", tool, args or {}, 30)

    async def _serve(self, reader, writer):
        with suppress(OSError, asyncio.IncompleteReadError):
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = {name.lower(): v for name, _, v in (each.partition(": ") for each in lines)}
            body = await reader.readexactly(int(headers.get("content-length", 0)))
            request = Received(*first.split()[:2], headers, body)
            if request.method == "HEAD":
                self.probes.append(request)
                writer.write(answer(404))
            else:
                self.requests.append(request)
                queued = self.answers.popleft() if self.answers else answer(200, {})
                writer.write(self.files.get(request.target, queued))
            await writer.drain()
        writer.close()
