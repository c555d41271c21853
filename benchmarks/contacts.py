"""An MCP server whose every row holds personal data."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("contacts", log_level="WARNING")


@server.tool()
def page(first: int, rows: int) -> dict[str, list[dict[str, str]]]:
    """Contacts, each with an address and a nickname of its own."""
    numbers = range(first, first + rows)
    return {
        "rows": [
            {"id": f"c{n}", "email": f"member{n}@example.com", "nickname": f"Wren {n}"}
            for n in numbers
        ]
    }
