"""Unusual names, schemas and results, and requests that are over a limit."""

import json

import jsonschema_rs
import pytest
from mcp.shared.exceptions import MCPError

from tests.support.gateway import gateway, text_of

pytestmark = pytest.mark.anyio

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def record(**properties):
    return {"type": "object", "properties": properties}


async def test_any_name_of_a_tool_or_parameter_reaches_the_server(world, scripted):
    arguments = {name: name for name in ("from", "a-b", "a_b", "$top", "é", "1st", "arguments")}
    names = ["a.b", "import", "x" * 90, "x" * 91]
    for name in names:
        scripted.add(name, "Fine", takes=record(**dict.fromkeys(arguments, TEXT)))
    async with world.serving() as ann, gateway(ann) as agent:
        listed = [t.name for t in (await agent.mcp.list_tools()).tools if t.name.startswith("app")]
        for name in listed:
            await agent.ok(name, **arguments)
    assert max(map(len, listed)) == 50
    assert dict(scripted.calls) == dict.fromkeys(names, arguments)


async def test_published_schemas_keep_their_references_and_admit_the_results(world, scripted):
    takes = record(owner=TEXT, to={"$ref": "#/properties/owner"})
    tree = record(size=NUMBER, left={"$ref": "#/properties/a/oneOf/0"})
    gives = record(a={"oneOf": [tree, TEXT]}, b={"$ref": "#/properties/a/oneOf/0"})
    result = {"b": {"left": {"size": 1}}}
    scripted.add("refers", "", result, takes=takes, gives=gives, bind={"owner": "user.id"})
    scripted.add("text_only", '{"size": 1}', gives=record(size=NUMBER))
    async with world.serving() as ann, gateway(ann) as agent:
        tools = {tool.name: tool for tool in (await agent.mcp.list_tools()).tools}
        assert (await agent.ok("app__refers", to="bo")).structured_content == result
        assert (await agent.ok("app__text_only")).structured_content == {"size": 1}
    assert not jsonschema_rs.is_valid(tools["app__refers"].input_schema, {"to": 5})


async def test_a_verified_write_is_no_error_if_what_was_found_has_another_shape(world):
    world.contract("pay", approval=[], grounded=None, find='{"id": [1]}')
    world.bank.arm("pay", "error_after_effect")
    async with world.serving() as ann, gateway(ann) as agent:
        paid = await agent.ok("bank__pay", payee_id="payee_rent", cents=1)
    assert "Sayso: verified" in text_of(paid)


@pytest.mark.parametrize("is_structured", [True, False])
async def test_a_short_value_in_a_personal_field_is_masked(world, scripted, is_structured):
    data = {"pin": 4821, "age": 47, "height": 1.85, "blood": "AB", "visits": 3}
    structured = data if is_structured else None
    scripted.add("patient", json.dumps(data), structured, personal=list(data)[:-1])
    async with world.serving() as ann, gateway(ann) as agent:
        result = await agent.ok("app__patient")
    shown = f"{text_of(result)} {result.structured_content}"
    assert [value for value in ("4821", "47", "1.85", "AB") if value in shown] == []
    assert '"visits": 3' in shown


async def test_a_client_is_told_which_limit_its_request_is_over(world):
    world.configuration["limits"] = {"requests_per_minute": 5}
    async with world.serving() as ann, gateway(ann) as agent:
        for payee_id, cause in ("x" * 300_000, "at most 262144 bytes"), ("\0", "a NUL character"):
            with pytest.raises(MCPError, match=f"NOT DONE: .*{cause}"):
                await agent.call("bank__pay", payee_id=payee_id, cents=1)
        for _ in range(5):
            await ann.request("GET", "/v1/me")
        with pytest.raises(MCPError, match="5 requests a minute"):
            await agent.call("bank__account")
    assert world.bank.calls() == []
