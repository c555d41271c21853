import base64
import json

import mcp_types as types
import pytest

from sayso.agents.redaction import redact, redact_reply
from sayso.agents.replies import from_result
from sayso.contracts.configuration import Agent
from sayso.contracts.messages import ToolReply

AGENT = Agent(
    url="http://ann:p%40ssword@localhost/mcp?key=a%2Bb-secret",
    headers={"Authorization": "Bearer token-12345", "X-Stage": "prod"},
    tools={},
)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (AGENT.url, "http://***:***@localhost/mcp?key=***"),
        ("p@ssword and a+b-secret", "*** and ***"),
        ("Basic " + base64.b64encode(b"ann:p@ssword").decode(), "Basic ***"),
        ("Bearer token-12345, or token-12345", "***, or ***"),
        ("cannot find the product in prod", "cannot find the product in ***"),
    ],
)
def test_credentials_are_hidden_in_every_spelling(text, shown):
    assert redact(text, AGENT) == shown


def test_a_result_loses_credentials_and_nothing_else():
    env = {"API_TOKEN": "t0k3n-of-the-server", "DB": "pg://u:long-password@h", "SORT_KEY": "price"}
    agent = Agent(command=["x"], env=env | {"TENANT": "acme-corporation"}, tools={})
    shown = agent.env | {"API_TOKEN": "***", "DB": "pg://u:***@h"}
    reply = redact_reply(ToolReply("ok", str(agent.env), {"env": [agent.env]}), agent)
    assert reply == ToolReply("ok", str(shown), {"env": [shown]})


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
