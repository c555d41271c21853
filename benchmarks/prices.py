"""The MCP server of the bulk job: a table of prices."""

from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel

server = MCPServer("prices", log_level="WARNING")
table: dict[str, int] = {}


class Item(BaseModel):
    id: str
    cents: int


@server.tool()
async def items() -> list[Item]:
    """Every item."""
    return [Item(id=id, cents=cents) for id, cents in table.items()]


@server.tool()
async def item(id: str) -> Item:
    """One item."""
    return Item(id=id, cents=table[id])


@server.tool()
async def reprice(id: str, cents: int) -> Item:
    """Sets a price."""
    table[id] = cents
    return Item(id=id, cents=cents)
