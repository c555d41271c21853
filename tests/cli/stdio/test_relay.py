"""The relay, between real pipes and a real MCP server that stands where the gateway does."""

import asyncio
import json
import os
from contextlib import asynccontextmanager
from types import SimpleNamespace

import mcp_types as types
import pytest
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import JSONResponse

from sayso.cli.stdio import relay as module
from sayso.cli.stdio.streams import MAX_LINE_BYTES, Streams
from tests.support.world import listening

pytestmark = pytest.mark.anyio

MODERN = {
    types.PROTOCOL_VERSION_META_KEY: "2026-07-28",
    types.CLIENT_CAPABILITIES_META_KEY: {},
}
SCHEMA = {"type": "object", "properties": {"then": {"type": "string", "x-mcp-header": "Then"}}}


class Upstream:
    def __init__(self):
        self.calls, self.refusal, self._requests = [], None, []
        server = Server("upstream", on_list_tools=self._list, on_call_tool=self._call)
        self.manager = StreamableHTTPSessionManager(server, stateless=True)

    async def _list(self, *_):
        return types.ListToolsResult(tools=[types.Tool(name="pay", input_schema=SCHEMA)])

    async def _call(self, context, params):
        self.calls.append(params.meta["mine"])
        await context.session.report_progress(1, 2, "half")
        if params.arguments["then"] == "hang":
            await asyncio.Event().wait()
        return types.CallToolResult(content=[], meta={"sayso/run": {"id": "r"}})

    async def __call__(self, scope, receive, send):
        self._requests.append(asyncio.current_task())
        if self.refusal:
            await JSONResponse({"detail": "No."}, self.refusal)(scope, receive, send)
        else:
            await self.manager.handle_request(scope, receive, send)

    def hang_up(self):
        self._requests[-1].cancel()


class Client:
    def __init__(self, writer, reader, upstream, gateway):
        self._writer, self._reader, self.upstream, self.gateway = writer, reader, upstream, gateway

    async def write(self, line):
        await asyncio.to_thread(self._writer.write, line + b"\n")

    async def send(self, method, params, **id):
        message = {"jsonrpc": "2.0", "method": method, "params": params, **id}
        await self.write(json.dumps(message).encode())

    async def call(self, then="answer", meta=MODERN):
        meta = meta | {"progressToken": "p", "mine": [1]}
        await self.send(
            "tools/call", {"name": "pay", "arguments": {"then": then}, "_meta": meta}, id=7
        )

    async def read(self):
        return json.loads(await asyncio.to_thread(self._reader.readline))


@asynccontextmanager
async def relaying():
    upstream, (source, writer), (reader, sink) = Upstream(), os.pipe(), os.pipe()
    async with upstream.manager.run(), listening(upstream) as url:
        gateway = SimpleNamespace(is_local=True, url=lambda: url, token=lambda: "t")
        with os.fdopen(source, "rb") as source, os.fdopen(sink, "wb") as sink:
            running = asyncio.create_task(module.relay(Streams(source, sink), gateway))
            with os.fdopen(writer, "wb", 0) as writer, os.fdopen(reader, "rb") as reader:
                client = Client(writer, reader, upstream, gateway)
                await client.send("tools/list", {"_meta": MODERN}, id="list")
                assert (await client.read())["result"]["tools"]
                yield client
            await running


@pytest.mark.parametrize("meta", [MODERN, {}], ids=["2026", "2025"])
async def test_progress_and_meta_pass_both_ways(meta):
    async with relaying() as client:
        if not meta:
            about = {"capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
            await client.send("initialize", {"protocolVersion": "2025-11-25", **about}, id=1)
            assert (await client.read())["result"]["protocolVersion"] == "2025-11-25"
            await client.send("notifications/initialized", {})
        await client.call(meta=meta)
        progress, answer = await client.read(), await client.read()
    assert progress["params"] == {
        "progressToken": "p",
        "progress": 1,
        "total": 2,
        "message": "half",
    }
    assert answer["id"] == 7 and answer["result"]["_meta"]["sayso/run"] == {"id": "r"}
    assert client.upstream.calls == [[1]]


async def test_a_call_whose_answer_is_lost_is_not_sent_again():
    async with relaying() as client:
        await client.call("hang")
        await client.read()
        client.upstream.hang_up()
        result = (await client.read())["result"]
    assert result["isError"] and result["content"][0]["text"].startswith("UNKNOWN")
    assert len(client.upstream.calls) == 1


async def test_a_call_that_never_left_is_sent_again(monkeypatch):
    monkeypatch.setattr(module, "_CONNECT_PAUSES", (0,))
    async with listening(None) as closed:
        pass
    async with relaying() as client:
        client.gateway.url = iter([closed, client.gateway.url(), closed, closed]).__next__
        await client.call()
        await client.read()
        assert not (await client.read())["result"].get("isError")
        await client.call()
        text = (await client.read())["result"]["content"][0]["text"]
    assert text.startswith("NOT DONE: Sayso cannot be reached") and len(client.upstream.calls) == 1


@pytest.mark.parametrize(("status", "word"), [(401, "NOT DONE"), (502, "UNKNOWN")])
async def test_an_http_error_is_explained(status, word):
    async with relaying() as client:
        client.upstream.refusal = status
        await client.call()
        text = (await client.read())["result"]["content"][0]["text"]
    assert text.startswith(f"{word}: Sayso answered HTTP {status}: No.")


async def test_bad_lines_and_a_cancelled_call_stop_nothing():
    async with relaying() as client:
        for line in b"\xff{", b"[]", b'{"id": 1}', b"x" * (MAX_LINE_BYTES + 9):
            await client.write(line)
            assert "error" in await client.read()
        await client.call("hang")
        await client.read()
        await client.send("notifications/cancelled", {"requestId": 7})
        await client.send("tools/list", {"_meta": MODERN}, id=8)
        assert (await client.read())["id"] == 8
