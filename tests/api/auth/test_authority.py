"""A run acts on the roles that its requester last presented, for `limits.authority_seconds`."""

import pytest

from sayso.core.approvals import LAPSED
from tests.support.world import PAY, codes

pytestmark = pytest.mark.anyio

HOUR = 3600
LARGE_PAYMENT = 'bank.pay(payee_id="payee_rent", cents=60000)'


@pytest.fixture(autouse=True)
def _authority_lasts_an_hour(world):
    world.configuration["limits"] = {"authority_seconds": HOUR}


async def tools_written(client, run):
    return [each["tool"] for each in await client.events(run, "write")]


async def test_the_requesters_own_approval_renews_their_authority(world, later):
    async with world.serving() as ann:
        run = await ann.run(PAY)
        later(2 * HOUR)
        assert (await ann.decide(run))["outcome"] == "VERIFIED_SUCCESS"


async def test_an_approval_uses_the_roles_of_its_own_token(world):
    async with world.serving() as ann:
        run = await ann.named("ann", "viewer").decide(await ann.run(PAY))
        assert (run["outcome"], codes(run)) == ("AUTHORIZATION_DENIED", ["forbidden"])
        assert await tools_written(ann, run) == []


@pytest.mark.parametrize(
    ("role", "outcome"), [("customer", "VERIFIED_SUCCESS"), ("viewer", "AUTHORIZATION_DENIED")]
)
async def test_the_requester_is_asked_again_after_a_late_approval(world, later, role, outcome):
    async with world.serving() as ann:
        run = await ann.decide(await ann.run(LARGE_PAYMENT))
        calls, bo = len(await ann.events(run, "tool_call")), ann.named("bo", "manager")
        later(HOUR)
        run = await bo.decide(run)
        (step,) = run["waiting"]["steps"]
        assert (run["waiting"]["by"], step["tool"], step["reasons"]) == (None, "bank.pay", [LAPSED])
        assert run["plan"]["steps"][0]["args"] == {"payee_id": "payee_rent", "cents": 60000}
        assert len(await ann.events(run, "tool_call")) == calls
        assert (await bo.post_decision(run, "approve")).status_code == 403
    async with world.serving(role) as ann:
        assert (await ann.decide(run))["outcome"] == outcome
        assert await tools_written(ann, run) == ["bank.pay"] * (role == "customer")


async def test_a_failed_run_still_undoes_its_own_writes(world, later):
    world.contract("pay", approval=[{"when": "args.cents > 50000", "by": "payments:approve"}])
    async with world.serving() as ann:
        run = await ann.run(f"bank.set_limit(cents=90000)\n{LARGE_PAYMENT}", on_failure="undo")
        later(HOUR)
        run = await ann.named("bo", "manager").decide(run, "reject")
    assert (run["outcome"], run["effects"][0]["undone"]) == ("REJECTED", True)


async def test_a_write_that_was_sent_is_settled_but_not_sent_again(world, later):
    def watch(moment, logged):
        if (moment, logged.event.kind) == ("committed", "write"):
            later(HOUR)

    world.configuration["limits"]["seconds"] = 10 * HOUR
    world.bank.arm("set_limit", "malformed")
    async with world.serving(watch=watch) as ann:
        run = await ann.run("bank.set_limit(cents=5)\nbank.deposit(cents=1)")
        calls = [each["tool"] for each in await ann.events(run, "tool_call")]
    assert [each["verdict"] for each in run["effects"]] == ["PASS"]
    assert calls.count("bank.set_limit") == 1
    assert run["waiting"]["steps"][0]["reasons"] == [LAPSED]


async def test_a_plan_keeps_its_branch_while_contracts_see_the_present_roles(world):
    world.contract("pay", require={"they still manage": '"manager" in user.roles'})
    plan = (
        f'if "manager" in user.roles:\n    {PAY.splitlines()[0]}\nelse:\n    bank.deposit(cents=1)'
    )
    async with world.serving("manager") as ann:
        run = await ann.named("ann", "customer").decide(await ann.run(plan))
        assert "they still manage" in run["answer"]
        assert await tools_written(ann, run) == []
