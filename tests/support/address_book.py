"""An in-process MCP server that returns the `pages` that a test sets, and records its arguments."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("book")
pages = {}
received = []


@server.tool()
def page(name: str) -> dict:
    return pages[name]


@server.tool()
def search(query: str) -> dict:
    received.append(query)
    return {"hits": 0}


@server.tool()
def ship(to: str) -> dict:
    received.append(to)
    return {"sent": True}


def add_to(world, personal=()):
    tools = {
        "page": {"effect": "read", "personal": list(personal)},
        "search": {"effect": "read"},
        "ship": {"effect": "write", "approval": [], "accepts_personal": ["to"]},
    }
    agent = {"python": "tests.support.address_book:server", "trusted": True, "tools": tools}
    world.configuration["agents"] = {"book": agent}
    world.configuration["roles"]["customer"].append("book:*")
    pages.clear()
    received.clear()
