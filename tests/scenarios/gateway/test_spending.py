"""Budgets and several approvers, as an outside agent meets them."""

import pytest

from sayso.contracts.roles import User
from tests.support.budgets import OVER, left, limit_payments, paid
from tests.support.gateway import decide, gateway, run_of, text_of

pytestmark = pytest.mark.anyio

RENT = {"payee_id": "payee_rent", "cents": 3000}


async def test_a_retry_counts_once_and_a_new_session_starts_no_new_budget(world):
    limit_payments(world)
    world.contract("pay", grounded=None)
    async with world.serving() as ann:
        async with gateway(ann) as agent:
            await agent.ok("bank__pay", **RENT)
            await agent.error("ALREADY DONE", "bank__pay", **RENT)
        async with gateway(ann) as other:
            refused = await other.error("NOT DONE", "bank__pay", **RENT | {"cents": 2001})
        assert "has 2,000 left of 5,000" in text_of(refused)
        assert (paid(world), await left(ann)) == (3000, 2000)


async def test_an_approvers_agent_is_not_one_of_the_people_who_must_say_yes(world):
    limit_payments(world, max=0, over=OVER | {"count": 2})
    world.contract("pay", grounded=None)
    async with world.serving() as ann, gateway(ann) as agent:
        waiting = await agent.error("NOT DONE", "bank__pay", **RENT)
        run = await decide(ann.named("bo", "manager"), waiting)
        async with gateway(ann, User(id="cy", roles=("manager",))) as cys_agent:
            yes = {"digest": run["waiting"]["digest"], "action": "approve"}
            headers = {"Authorization": f"Bearer {cys_agent.token}"}
            path = f"/v1/runs/{run_of(waiting)['id']}/decision"
            assert (await ann.request("POST", path, headers, json=yes)).status_code in (401, 403)
        assert paid(world) == 0
        await ann.named("cy", "manager").decide(run)
        assert not (await agent.outcome(waiting)).is_error
