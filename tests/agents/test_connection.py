import sys

import pytest

from sayso.agents.agents import connect
from sayso.contracts.configuration import Agent
from tests.agents.timing import ON_DEMAND
from tests.support.bank import until
from tests.support.timeouts import LONG_SECONDS

pytestmark = pytest.mark.anyio

SOURCE = """
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel

server = MCPServer("growing", log_level="WARNING")

class Count(BaseModel):
    count: int

async def off_schema(ctx, call_next):
    result = await call_next(ctx)
    wrong = {"structuredContent": {"count": "many"}}
    return result | wrong if ctx.method == "tools/call" else result

server.middleware.append(off_schema)

@server.tool()
async def grow(ctx: Context) -> Count:
    server.add_tool(lambda: "new", name="grown")
    await ctx.notify_tools_changed()
    return Count(count=2)
"""


async def test_a_module_beside_the_configuration_is_served_and_followed(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    (tmp_path / "growing_server.py").write_text(SOURCE)
    agent = Agent(python="growing_server:server", tools={})
    async with connect({"it": agent}, tmp_path, ON_DEMAND) as agents:
        reply = await agents.call("it", "grow", {}, LONG_SECONDS)
        assert (reply.kind, reply.structured) == ("ok", {"count": "many"})
        await until(lambda: "grown" in agents.definitions()["it"])
