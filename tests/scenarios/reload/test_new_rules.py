"""What a reload does to runs that wait, read or write."""

import pytest

from tests.support.budgets import OVER, limit_payments, paid, pay
from tests.support.gateway import gateway
from tests.support.reloading import MANAGER_ONLY, MANAGER_TOO, assert_replays, inbox, reloaded
from tests.support.scripted_model import Hold, fenced, scripted_model
from tests.support.world import PAY, TOOLS

pytestmark = pytest.mark.anyio

DEPOSIT = "bank.deposit(cents=5)"


async def next_generation(world):
    """For a watcher, which can then reload at an exact event."""
    world.save()
    return await world.deps.source.build(world.deps.source.read(), world.deps.generations)


async def test_a_waiting_run_moves_to_its_new_approver_unasked(world):
    async with world.serving() as ann:
        bo, asked = ann.named("bo", "manager"), await ann.run(PAY)
        world.contract("pay", approval=MANAGER_ONLY)
        report = await reloaded(world, ann)
        assert report["processes"][0]["changes"] == ["changed agents.bank.tools.pay.approval"]

        run = await ann.settled(asked)
        assert (await inbox(ann), await inbox(bo)) == (set(), {run["id"]})
        assert (await ann.post_decision(asked, "approve")).status_code == 409
        assert (await bo.post_decision(run, "approve")).status_code == 200
        assert (await ann.settled(run))["outcome"] == "VERIFIED_SUCCESS"
        await assert_replays(world.deps.store, run)
    assert len(world.bank.payments()) == 1


async def test_a_changed_budget_keeps_what_was_spent_and_binds_a_waiting_run(world):
    limit_payments(world, over=OVER)
    async with world.serving() as ann:
        await ann.run(pay(4000))
        asked = await ann.run(pay(2000))
        limit_payments(world, max=4500, window="1 week")
        await reloaded(world, ann)
        run = await ann.finished(asked)
        assert "has 500 left of 4,500 in 1 week" in run["answer"]
        await assert_replays(world.deps.store, run)
    assert paid(world) == 4000


async def test_a_yes_under_the_old_rule_does_not_skip_the_new_one(world):
    async with world.serving() as ann:
        world.bank.arm("account", "hold_before", skip=1)
        run = await ann.run(PAY)
        assert (await ann.post_decision(run, "approve")).status_code == 200
        await world.bank.held("account")  # Its `before` is read again, under the lock.
        world.contract("pay", approval=MANAGER_TOO)
        await reloaded(world, ann)
        world.bank.release()

        run = await ann.decide(await ann.settled(run))
        assert (run["waiting"]["by"], world.bank.calls("pay")) == ("payments:approve", [])
        await ann.named("bo", "manager").post_decision(run, "approve")
        assert (await ann.settled(run))["outcome"] == "VERIFIED_SUCCESS"
        await assert_replays(world.deps.store, run)


async def test_a_wait_that_the_change_does_not_touch_stays_as_it_is(world):
    async with world.serving() as ann:
        asked = await ann.run(PAY)
        world.contract("deposit", approval=MANAGER_ONLY)
        world.configuration["roles"]["clerk"] = ["bank:read"]
        world.configuration["budgets"] = {
            "few": {"tools": ["bank.deposit"], "window": "1 day", "max": 1}
        }
        await reloaded(world, ann)
        assert (await ann.get(asked))["waiting"] == asked["waiting"]
        assert (await ann.decide(asked))["outcome"] == "VERIFIED_SUCCESS"
        await assert_replays(world.deps.store, asked)


def remove_the_role(world):
    del world.configuration["roles"]["customer"]


def remove_the_tools(world):
    del world.tools["pay"], world.tools["deposit"]


def remove_the_agent(world):
    world.save = lambda: world.settings.config.write_text("roles: {customer: []}")


@pytest.mark.parametrize("mode", ["auto", "review"])
@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        (remove_the_role, "AUTHORIZATION_DENIED"),
        (remove_the_tools, "PLAN_INVALID"),
        (remove_the_agent, "PLAN_INVALID"),
    ],
)
async def test_a_removal_stops_a_waiting_run_and_reports_its_writes(world, change, outcome, mode):
    async with world.serving() as ann:
        run = await ann.run(f"{DEPOSIT}\n{PAY}", mode=mode)
        change(world)
        await reloaded(world, ann)
        run = await ann.settled(run)
        assert run["outcome"] == outcome
        assert [each["verdict"] for each in run["effects"]] == ["PASS"] * (mode == "auto")
        assert (await inbox(ann), world.bank.calls("pay")) == (set(), [])
        await assert_replays(world.deps.store, run)


async def test_a_sent_write_is_settled_by_its_old_contract_and_the_next_by_the_new(world):
    async with world.serving() as ann:
        world.bank.arm("deposit", "hold_after")
        run = await ann.start(f"{DEPOSIT}\nbank.deposit(cents=6)")
        await world.bank.held("deposit")
        world.contract("deposit", ensure="after.balance_cents < args.cents", approval=[{}])
        await reloaded(world, ann)
        world.bank.release()

        run = await ann.settled(run)
        assert [each["verdict"] for each in run["effects"]] == ["PASS"]
        assert (run["waiting"]["kind"], len(world.bank.calls("deposit"))) == ("approval", 1)
        await assert_replays(world.deps.store, run)


async def test_a_lost_write_is_not_sent_again_under_a_rule_that_has_gone(world):
    prepared = []

    def watch(moment, logged):
        if prepared and (moment, logged.event.kind) == ("committed", "write"):
            world.deps.generations.replace(prepared.pop())

    async with world.serving(watch=watch) as ann:
        world.contract("set_limit", approval=MANAGER_ONLY)
        prepared.append(await next_generation(world))
        world.bank.arm("set_limit", "malformed")
        run = await ann.run("bank.set_limit(cents=7)")
        assert (run["outcome"], len(world.bank.calls("set_limit"))) == ("VERIFIED_SUCCESS", 1)
        await assert_replays(world.deps.store, run)


async def test_a_write_in_doubt_keeps_its_wait(world):
    async with world.serving() as ann:
        world.contract("deposit", settle=None)
        await reloaded(world, ann)
        world.bank.arm("deposit", "error")
        asked = await ann.run(DEPOSIT)
        assert asked["waiting"]["kind"] == "in_doubt"
        del world.tools["deposit"]
        await reloaded(world, ann)
        assert (await ann.settled(asked))["waiting"]["digest"] == asked["waiting"]["digest"]
        assert (await ann.decide(asked, "reject"))["outcome"] == "UNKNOWN"
        await assert_replays(world.deps.store, asked)


async def test_an_agents_waiting_call_ends_when_its_tool_is_removed(world):
    async with world.serving() as ann, gateway(ann) as agent:
        await agent.ok("bank__deposit", cents=5)
        await agent.ok("bank__account")
        held = await agent.error("NOT DONE", "bank__pay", payee_id="payee_rent", cents=5)
        del world.tools["pay"], world.tools["deposit"]
        await reloaded(world, ann)
        result = await agent.outcome(held)
        assert (result.is_error, world.bank.calls("pay")) == (True, [])
        await agent.ok("bank__set_limit", cents=7)


def as_planner(model):
    return {"planner": {"name": "openai:planner", "url": model.url}}


@pytest.mark.slow
async def test_a_model_that_is_writing_finishes_and_its_successor_mends_the_plan(world):
    async with scripted_model() as old, scripted_model() as new:
        world.configuration["models"] = as_planner(old)
        async with world.serving() as ann:
            old.say("planner", fenced(f"{DEPOSIT}\nreplan('look')"), hold := Hold(fenced(PAY)))
            new.say("planner", fenced("bank.set_limit(cents=7)"))
            run = await ann.start()
            await hold.reached.wait()
            world.configuration["models"] = as_planner(new)
            del world.tools["pay"], world.tools["deposit"]
            await reloaded(world, ann)
            hold.release.set()
            run = await ann.settled(run)
            assert [each["tool"] for each in run["effects"]] == ["bank.deposit", "bank.set_limit"]
            assert run["outcome"] == "VERIFIED_SUCCESS"
            await assert_replays(world.deps.store, run)


@pytest.mark.slow
async def test_no_write_is_sent_under_a_rule_that_was_replaced_at_any_earlier_event(world):
    plan, left = f"a = bank.account()\n{DEPOSIT}\nbank.deposit(cents=a.limit_cents)", []

    def watch(moment, logged):
        if left and (moment, logged.seq) == ("recorded", left[0][0]):
            world.deps.generations.replace(left.pop()[1])

    async with world.serving(watch=watch) as ann:
        last = (await ann.events(await ann.run(plan)))[-1]["id"]
        for seq in range(2, last):
            world.contract("deposit", approval=MANAGER_ONLY, lock='f"other:{user.id}"')
            left.append((seq, await next_generation(world)))
            user, sent = ann.named(f"user{seq}", "customer"), len(world.bank.calls("deposit"))
            run = await user.run(plan)
            writes = [each["id"] for each in await user.events(run) if each["event"] == "write"]
            assert len(world.bank.calls("deposit")) - sent == len(writes)
            # The events of one decision are recorded together, and a write is the last but one.
            assert all(each <= seq + 1 for each in writes)
            while run["waiting"]:
                assert (await ann.named("bo", "manager").post_decision(run, "approve")).is_success
                run = await user.settled(run)
            assert run["outcome"] == "VERIFIED_SUCCESS"
            assert len(world.bank.calls("deposit")) == sent + 2
            await assert_replays(world.deps.store, run)
            world.contract("deposit", **TOOLS["deposit"])
            await reloaded(world, ann)


async def test_a_new_budget_binds_a_waiting_loop(world):
    async with world.serving() as ann:
        loop = 'for cents in [100, 200]:\n    bank.pay(payee_id="payee_rent", cents=cents)'
        asked = await ann.run(loop)
        budget = {"tools": ["bank.pay"], "sum": "args.cents", "window": "1 day", "max": 50}
        world.configuration["budgets"] = {"payments": budget}
        await reloaded(world, ann)
        run = await ann.settled(asked)
        assert (run["outcome"], world.bank.calls("pay")) == ("EXECUTION_BLOCKED", [])
        await assert_replays(world.deps.store, run)
