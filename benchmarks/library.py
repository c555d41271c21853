"""An MCP server whose answers are large."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("library", log_level="WARNING")


@server.tool(structured_output=False)
async def chapter(number: int) -> str:
    """Half a megabyte of text."""
    return f"chapter {number} " + "it was a dark and stormy night. " * 15_625
