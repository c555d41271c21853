import json

import mcp_types as types

from sayso.agents.redaction import redact, redact_reply
from sayso.agents.replies import from_result
from sayso.contracts.configuration import Agent


def test_no_block_keeps_a_credential():
    agent = Agent(command=["x"], env={"API_TOKEN": 'long/s3cret"token'}, tools={})
    content = [
        types.TextContent(type="text", text=json.dumps(agent.env)),
        types.ResourceLink(type="resource_link", name="r", uri="x:/r?t=long%2Fs3cret%22token"),
    ]
    reply = redact_reply(from_result(types.CallToolResult(content=content)), agent)
    link = {"type": "resource_link", "name": "r", "uri": "x:/r?t=***"}
    assert reply.blocks == ('{"API_TOKEN": "***"}', link)
    assert reply.text == '{"API_TOKEN": "***"}'


def test_credentials_in_a_command_are_hidden_too():
    command = ["x", "--token", "t0k3n", "--api-key=k3y", "pg://u:pa55@h", "--key-file", "a.pem"]
    shown = redact(" ".join(command), Agent(command=command, tools={}))
    assert shown == "x --token *** --api-key=*** pg://u:***@h --key-file a.pem"
