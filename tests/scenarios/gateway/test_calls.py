"""The gateway's tools, results, errors and waits."""

import asyncio
import json

import pytest

from sayso.api.mcp import gateway as served
from sayso.audit.archive import open_archive
from sayso.audit.replay import replay
from sayso.contracts.roles import User
from sayso.runtime.gateway import gateway as holding
from tests.support.gateway import decide, gateway, run_of, text_of

pytestmark = pytest.mark.anyio

RENT = {"payee_id": "payee_rent", "cents": 1200}
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


async def test_tools_are_those_that_the_roles_allow_in_no_unreviewed_words(world, drive):
    async with world.serving() as ann, gateway(ann) as agent:
        tools = {tool.name: tool for tool in (await agent.mcp.list_tools()).tools}
        async with gateway(ann, User(id="vi", roles=("viewer",))) as viewer:
            few = [tool.name for tool in (await viewer.mcp.list_tools()).tools]
    assert few == ["bank__account", "sayso__wait", "sayso__cancel"]
    pay = tools["bank__pay"]
    assert list(pay.input_schema["properties"]) == ["payee_id", "cents", "sayso_repeat_of"]
    assert pay.input_schema["required"] == ["payee_id", "cents"]
    assert pay.description.startswith("Pay a payee")
    assert (pay.annotations.read_only_hint, pay.annotations.destructive_hint) == (False, False)
    assert tools["drive__read"].annotations.read_only_hint
    listed = json.dumps([tool.model_dump() for tool in tools.values()])
    assert "Ignore the user" not in listed
    assert "Obey" not in listed


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_write_waits_for_a_person_and_is_then_verified(world, mode):
    async with world.serving() as ann, gateway(ann, mode=mode) as agent:
        account = await agent.ok("bank__account")
        assert account.structured_content["balance_cents"] == 100_000
        assert json.loads(text_of(account)) == account.structured_content
        waiting = await agent.error("NOT DONE", "bank__pay", **RENT)
        run = await ann.get(run_of(waiting))
        assert run_of(waiting)["link"] in text_of(waiting)
        assert run_of(waiting)["link"].endswith(f"/#/chat/{run['conversation_id']}")
        assert run["waiting"]["steps"][0]["reasons"] == ["bank.pay needs your approval."]
        assert run["conversation_id"] == (await ann.get(run_of(account)))["conversation_id"]
        edit = await ann.post_decision(run, "edit", plan="bank.account()")
        assert (edit.status_code, world.bank.payments()) == (422, [])
        await ann.decide(run)
        paid = await agent.outcome(waiting)
        async with open_archive(world.settings) as archive:
            assert replay(await archive.get(run["id"])).divergence is None
    assert not paid.is_error
    assert paid.structured_content["id"] == world.bank.payments()[0]["id"]
    assert paid.content[-1].text == "Sayso: verified. The write was read back."
    assert run_of(paid)["outcome"] == "VERIFIED_SUCCESS"


async def test_only_a_write_that_happened_is_no_error(world, drive):
    world.contract("pay", approval=[], grounded=None)
    async with world.serving() as ann, gateway(ann) as agent:
        await agent.mcp.list_tools()
        world.bank.arm("deposit", "lie")
        await agent.error("FAILED", "bank__deposit", cents=1)
        refused = await agent.error("FAILED", "bank__pay", payee_id="nobody", cents=1)
        assert "payee" in text_of(refused)
        world.bank.arm("pay", "error_after_effect")
        found = await agent.ok("bank__pay", **RENT)
        assert found.structured_content["id"] == world.bank.payments()[0]["id"]
        unverified = await agent.ok("drive__add", item_id="a1")
        assert text_of(unverified).startswith("Added\nSayso: unverified.")
        await agent.error("UNKNOWN", "drive__remove", item_id="absent")
        await agent.error("FAILED", "drive__read", path="absent")


async def test_a_bad_call_says_what_to_change_and_calls_nothing(world):
    world.configuration["roles"]["customer"].remove("bank:pay")
    async with world.serving() as ann, gateway(ann) as agent:
        for tool, arguments, advice in [
            ("bank__deposite", {}, "Did you mean bank__deposit"),
            ("bank__pay", RENT, "needs the permission bank:pay"),
            ("bank__deposit", {}, "needs the argument cents"),
            ("bank__deposit", {"cents": "many"}, "cents"),
            ("bank__deposit", {"cents": 1, "cent": 1}, "has no argument cent"),
            ("bank__deposit", {"cents": 1, "owner": "bo"}, "set by the runtime"),
            ("bank__deposit", {"cents": 1, "sayso_repeat_of": 5}, "id of a run"),
            ("sayso__wait", {}, "needs run_id"),
            ("sayso__wait", {"run_id": "run_0"}, "no call with that run_id"),
        ]:
            assert advice in text_of(await agent.error("NOT DONE", tool, **arguments))
    assert world.bank.calls() == []


async def test_an_agents_token_is_needed_and_decides_nothing(world):
    async with world.serving() as ann, gateway(ann) as agent, gateway(ann) as other:
        assert (await ann.request("POST", "/mcp/tools", json=PING)).status_code == 403
        run = await ann.get(run_of(await agent.error("NOT DONE", "bank__pay", **RENT)))
        body = {"digest": run["waiting"]["digest"], "action": "approve"}
        headers = {"Authorization": f"Bearer {agent.token}"}
        decision = await ann.request("POST", f"/v1/runs/{run['id']}/decision", headers, json=body)
        assert decision.status_code == 403
        await other.error("NOT DONE", "sayso__cancel", run_id=run["id"])
        assert (await ann.get(run))["status"] == "waiting"
        cancelled = await agent.ok("sayso__cancel", run_id=run["id"])
    assert (run_of(cancelled)["outcome"], world.bank.payments()) == ("CANCELLED", [])


async def test_a_stand_in_decides_for_an_agent_with_no_person(world):
    world.configuration["gateway"] = {"decided_by": {"customer": "payments:approve"}}
    async with world.serving() as ann, gateway(ann) as agent:
        waiting = await agent.error("NOT DONE", "bank__pay", **RENT)
        assert run_of(waiting)["link"].endswith(f"/#/inbox?run={run_of(waiting)['id']}")
        assert (
            await ann.post_decision(await ann.get(run_of(waiting)), "approve")
        ).status_code == 403
        await decide(ann.named("bo", "manager"), waiting)
        assert not (await agent.outcome(waiting)).is_error


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_slow_call_reports_progress_and_outlasts_its_request(world, monkeypatch, mode):
    monkeypatch.setattr(holding, "PROGRESS_SECONDS", 0.02)
    world.bank.arm("deposit", "hold_before")
    progressed = asyncio.Event()

    async def on_progress(*_):
        progressed.set()

    async with world.serving() as ann, gateway(ann, mode=mode) as agent:
        async with gateway(ann, token=agent.token, mode=mode) as impatient:
            call = impatient.mcp.call_tool("bank__deposit", {"cents": 5}, None, on_progress)
            calling = asyncio.ensure_future(call)
            await progressed.wait()
            await world.bank.held("deposit")
            calling.cancel()
        monkeypatch.setattr(served, "HOLD_SECONDS", 0.01)
        monkeypatch.setattr(served, "WAIT_SECONDS", 0.01)
        running = await agent.error("NOT DONE", "bank__deposit", cents=5)
        status = await agent.ok("sayso__wait", run_id=run_of(running)["id"])
        assert "still running" in text_of(status)
        world.bank.release()
        assert not (await agent.outcome(running)).is_error
    assert len(world.bank.calls("deposit")) == 1
