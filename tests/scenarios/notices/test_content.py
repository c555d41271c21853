"""Which notices a receiver gets, and what they say."""

import json

import pytest

from tests.support.gateway import gateway, run_of
from tests.support.receiver import types
from tests.support.world import PAY

pytestmark = pytest.mark.anyio

EVERY_EVENT = ["waiting", "decided", "expired", "wait_ended", "failed", "finished"]
LARGE = PAY.replace("1200", "60000")


async def test_a_wait_its_decision_and_the_end_arrive_in_order(world, hook):
    world.configuration["notify"] = [hook.entry(events=EVERY_EVENT)]
    world.settings = world.settings.model_copy(update={"public_url": "https://sayso.example.com"})
    async with world.serving() as ann:
        run = await ann.run(PAY)
        await ann.decide(run)
        waiting, decided, finished = await hook.got(3)

    assert types(hook.requests) == ["run.waiting", "run.decided", "run.finished"]
    assert len({each["id"] for each in hook.requests}) == 3
    assert waiting["timestamp"] <= decided["timestamp"] <= finished["timestamp"]
    assert waiting["data"]["link"] == f"https://sayso.example.com/#/inbox?run={run['id']}"
    assert waiting["data"]["waiting"]["steps"] == [
        {"tool": "bank.pay", "summary": "Pay 12.00 to payee_rent"}
    ]
    assert run["waiting"]["digest"] not in json.dumps(hook.requests)
    assert decided["data"]["decision"] == {"action": "approve", "by": "ann"}
    assert finished["data"]["outcome"] == "VERIFIED_SUCCESS"
    assert finished["data"]["link"] == f"https://sayso.example.com/#/runs/{run['id']}"


async def test_failed_means_that_something_went_wrong(world, hook):
    world.contract("deposit", after=None, ensure=None, settle=None)
    world.configuration["notify"] = [hook.entry(events=["failed"])]
    async with world.serving() as ann:
        await ann.run('answer("Hello.")')
        await ann.run('refuse("No.")')
        await ann.decide(await ann.run(PAY), "reject")
        await ann.run("bank.nothing()")
        await ann.run("bank.deposit(cents=5)")
        await ann.named("vic", "viewer").run(PAY)

    outcomes = {each["data"]["outcome"] for each in hook.accepted}
    assert outcomes == {"PLAN_INVALID", "UNKNOWN", "AUTHORIZATION_DENIED"}
    assert types(hook.accepted) == ["run.failed"] * 3


async def test_an_expired_wait_and_a_cancelled_one(world, hook):
    world.configuration["notify"] = [hook.entry(events=["expired", "wait_ended", "failed"])]
    async with world.serving() as ann:
        expired = await ann.start(PAY, goal={"limits": {"wait_seconds": 0.05}})
        await ann.finished(expired)
        cancelled = await ann.run(PAY, mode="review")
        await ann.json("POST", f"/v1/runs/{cancelled['id']}/cancel")
        await hook.got(2)

    assert types(hook.accepted, expired) == ["run.expired"]
    assert types(hook.accepted, cancelled) == ["run.wait_ended"]
    assert {each["data"]["waiting"]["kind"] for each in hook.accepted} == {"approval", "review"}


async def test_by_selects_the_waits_for_a_permission_and_the_ends_of_their_runs(world, hook):
    world.configuration["notify"] = [
        hook.entry(events=EVERY_EVENT, by="payments:approve"),
        hook.entry(events="waiting", by="payments:*"),  # The same receiver is told once.
    ]
    async with world.serving() as ann:
        await ann.decide(await ann.run(PAY))
        large = await ann.decide(await ann.run(LARGE))
        await ann.named("bo", "manager").decide(large, "reject")

    assert types(hook.accepted) == types(hook.accepted, large)
    assert types(hook.accepted) == ["run.waiting", "run.decided", "run.finished"]
    assert hook.accepted[0]["data"]["waiting"]["by"] == "payments:approve"


async def test_an_agents_call_and_a_write_in_doubt(world, hook):
    world.contract("pay", settle=None, grounded=None)
    world.bank.arm("pay", "error")
    world.configuration["notify"] = [hook.entry()]
    async with world.serving() as ann, gateway(ann) as agent:
        asked = await agent.error("NOT DONE", "bank__pay", payee_id="payee_rent", cents=5)
        in_doubt = await ann.decide(await ann.get(run_of(asked)))
        await ann.decide(in_doubt, "reject")

    approval, doubt, failure = (each["data"] for each in hook.accepted)
    assert (approval["waiting"]["kind"], doubt["waiting"]["kind"]) == ("approval", "in_doubt")
    assert (failure["outcome"], failure["failure_class"]) == ("UNKNOWN", "in_doubt")


async def test_each_further_approver_is_asked_for(world, hook):
    world.contract("pay", approval=[{"by": "payments:approve", "count": 2}])
    world.configuration["notify"] = [hook.entry(events="waiting", by="payments:approve")]
    async with world.serving() as ann:
        await ann.named("bo", "manager").decide(await ann.run(PAY))
    waits = [each["data"]["waiting"] for each in hook.accepted]
    assert [(each["given"], each["needed"]) for each in waits] == [(0, 2), (1, 2)]


async def test_nothing_personal_reaches_a_receiver(world, hook):
    email, card, approver = "canary@example.com", "4111 1111 1111 1111", "boss@example.org"
    world.contract("pay", accepts_personal=["payee_id"], grounded=None)
    world.configuration["notify"] = [hook.entry(events=EVERY_EVENT)]
    async with world.serving() as ann:
        eve = ann.named("eve@example.net", "customer")
        intent = f"{'x' * 480} pay {email} from {card}"  # The cut would fall inside the address.
        plan = LARGE.replace("payee_rent", email)
        run = await eve.decide(await eve.run(plan, intent, conversation_id="tel:4155550123"))
        await ann.named(approver, "manager").decide(run, "reject", note=f"Ask {email}")
        sent = json.dumps(await hook.got(5))

    for canary in "canary", "4111 ", "boss@", "eve@", "4155550123":
        assert canary not in sent
    assert "Pay 600.00 to <EMAIL_ADDRESS_" in sent


async def test_turning_notices_on_does_not_replay_history(world, hook):
    async with world.serving() as ann:
        await ann.run("bank.nothing()")
        earlier = await ann.run(PAY)
    world.configuration["notify"] = [hook.entry(events=EVERY_EVENT)]
    async with world.serving() as ann:
        await ann.decide(earlier)

    assert types(hook.requests) == ["run.decided", "run.finished"]
