"""/v1/agents and /v1/examples."""

import pytest

pytestmark = pytest.mark.anyio


async def test_an_agent_that_is_down_is_listed_and_degrades_readiness(world):
    gone = {"command": ["false"], "tools": {"look": {"effect": "read"}}}
    world.configuration["agents"] = {"gone": gone}
    async with world.serving("viewer") as ann:
        agents = {each["name"]: each for each in (await ann.json("GET", "/v1/agents"))["items"]}
        assert (await ann.http.get("/healthz")).json() == {"status": "ok"}
        assert (await ann.http.get("/readyz")).json() == {"status": "degraded"}
    assert (agents["bank"]["up"], agents["gone"]["up"]) == (True, False)
    assert [tool["name"] for tool in agents["bank"]["tools"] if tool["allowed"]] == ["bank.account"]


async def test_examples_and_contracts_come_from_the_configuration(world):
    world.configuration["examples"] = ["Pay the rent"]
    async with world.serving() as ann:
        assert (await ann.json("GET", "/v1/examples"))["items"] == ["Pay the rent"]
        (bank,) = (await ann.json("GET", "/v1/agents"))["items"]
    contracts = {tool["name"]: tool["contract"] for tool in bank["tools"]}
    assert contracts["bank.pay"]["ensure"] == world.tools["pay"]["ensure"]
