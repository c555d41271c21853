"""People's agents at the gateway, each reaching the server with its own user's account."""

import pytest

from sayso.contracts.roles import User
from tests.support.gateway import gateway, run_of, text_of

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

BO = User(id="bo", roles=("customer",))


async def test_two_agents_act_as_their_users_through_an_expiry_and_a_revocation(world, notes):
    async with world.serving() as ann, gateway(ann) as hers, gateway(ann, BO) as his:
        bo = ann.named("bo", "customer")
        await notes.connect(ann, "ann")
        assert "notes__add" in [tool.name for tool in (await his.mcp.list_tools()).tools]
        await hers.ok("notes__add", text="milk")

        waiting = await his.error("NOT DONE", "notes__read")
        assert run_of(waiting)["link"].endswith("/#/connections")
        assert "connect their notes account" in text_of(waiting)
        await notes.connect(bo, "bo")
        assert (await his.outcome(waiting)).structured_content == {"owner": "bo", "texts": []}

        notes.issuer.expire("ann")
        echoed = await hers.ok("notes__echo")
        assert "You sent ***." in text_of(echoed)
        assert not any(token in echoed.model_dump_json() for token in notes.issuer.issued)

        notes.issuer.revoke("bo")
        waiting = await his.error("NOT DONE", "notes__add", text="tea")
        retry = await his.error("NOT DONE", "notes__add", text="tea")
        assert run_of(retry)["id"] == run_of(waiting)["id"]
        await notes.connect(bo, "bo")
        assert not (await his.outcome(waiting)).is_error
        assert notes.texts == {"ann": ["milk"], "bo": ["tea"]}


async def test_a_sent_write_is_unknown_until_its_account_is_back(world, notes):
    async with world.serving() as ann, gateway(ann) as agent:
        await notes.connect(ann, "ann")
        notes.after_call = lambda tool: notes.issuer.revoke("ann") if tool == "add" else None
        waiting = await agent.error("UNKNOWN", "notes__add", text="milk")
        await notes.connect(ann, "ann")
        assert not (await agent.outcome(waiting)).is_error
        assert notes.texts["ann"] == ["milk"]


async def test_a_call_before_anyone_has_connected_waits_for_its_own_user(world, notes):
    world.configuration["gateway"] = {"decided_by": {"customer": "payments:approve"}}
    async with world.serving() as ann, gateway(ann) as agent:
        waiting = await agent.error("NOT DONE", "notes__add", text="milk")
        assert (await ann.get(run_of(waiting)))["waiting"]["by"] is None
        cancelled = await agent.ok("sayso__cancel", run_id=run_of(waiting)["id"])
        assert run_of(cancelled)["outcome"] == "CANCELLED"
        waiting = await agent.error("NOT DONE", "notes__add", text="tea")
        await notes.connect(ann, "ann")
        assert not (await agent.outcome(waiting)).is_error
        assert notes.texts["ann"] == ["tea"]
