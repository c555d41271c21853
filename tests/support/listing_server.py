"""MCP servers in this process that list whatever a test gives them, and record any call."""

import sys
from types import ModuleType

import mcp_types as types
from mcp.server import Server


def tool(name, description=None, *required, optional=(), returns=None, **hints):
    properties = {each: {"type": "string"} for each in (*required, *optional)}
    return types.Tool(
        name=name,
        description=description,
        input_schema={"type": "object", "properties": properties, "required": list(required)},
        output_schema=returns and {"type": "object", "properties": returns},
        annotations=types.ToolAnnotations(**hints) if hints else None,
    )


NOTES = (
    tool("get_note", "Get a note.", "note_id", returns={"text": {"type": "string"}}),
    tool("list_tags"),
    tool("create_note", "Create a note.", "note_id", "text", optional=["email"]),
    tool("delete_note", "Delete a note.", "note_id"),
)


def listing(monkeypatch, tools):
    """Serves `listed:server`, with one tool on each page. Returns the list that records calls."""
    calls = []

    async def list_tools(_, params):
        at = int(params.cursor) if params and params.cursor else 0
        following = str(at + 1) if at + 1 < len(tools) else None
        return types.ListToolsResult(tools=list(tools[at : at + 1]), next_cursor=following)

    async def call_tool(_, params):
        calls.append(params.name)
        return types.CallToolResult(content=[])

    module = ModuleType("listed")
    module.server = Server("listed", on_list_tools=list_tools, on_call_tool=call_tool)
    monkeypatch.setitem(sys.modules, "listed", module)
    return calls
