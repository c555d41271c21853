"""An MCP server whose tools, schemas and answers a test chooses."""

import mcp_types as types
from mcp.server import Server

ANY_ARGUMENTS = {"type": "object", "additionalProperties": True}
definitions, answers, contracts, calls = [], {}, {}, []


def add(name, text, structured=None, *, takes=ANY_ARGUMENTS, gives=None, effect="read", **contract):
    definitions.append(types.Tool(name=name, input_schema=takes, output_schema=gives))
    content = [types.TextContent(text=text)]
    answers[name] = types.CallToolResult(content=content, structured_content=structured)
    contracts[name] = {"effect": effect, **contract}


async def list_tools(*_):
    return types.ListToolsResult(tools=definitions)


async def call_tool(_, call):
    calls.append((call.name, call.arguments))
    return answers[call.name]


server = Server("scripted", on_list_tools=list_tools, on_call_tool=call_tool)
