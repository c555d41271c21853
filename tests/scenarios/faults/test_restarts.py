"""Shutting down, and starting again under rules that have changed."""

import asyncio
from collections import Counter

import pytest

from sayso.contracts.roles import User
from sayso.core.request import Request
from sayso.runtime.bootstrap import open_service
from sayso.runtime.engine.driver import Driver
from tests.support.run_fields import outcome_or_wait, verdicts
from tests.support.world import PAY, codes

pytestmark = pytest.mark.anyio


async def test_shutdown_lets_the_write_in_flight_settle_and_the_next_start_does_the_rest(
    world, monkeypatch
):
    def stop_and_release(driver, stop=Driver.stop):
        stop(driver)
        world.bank.release()

    monkeypatch.setattr(Driver, "stop", stop_and_release)
    request = Request(intent="save", plan="bank.deposit(cents=1)\nbank.set_limit(cents=2)")
    world.bank.arm("deposit", "hold_before")
    world.save()
    async with open_service(world.settings) as service:
        run = dict(await service.start(User(id="ann", roles=("customer",)), request))
        await world.bank.held("deposit")
    assert world.bank.calls("set_limit") == []
    async with world.serving() as ann:
        run = await ann.settled(run)
        kinds = [each["event"] for each in await ann.events(run)]
    assert (run["outcome"], verdicts(run)) == ("VERIFIED_SUCCESS", ["PASS", "PASS"])
    assert "resumed" not in kinds[kinds.index("write") : kinds.index("effect")]
    assert len(world.bank.calls("deposit")) == len(world.bank.calls("set_limit")) == 1


async def approved_after(world, change):
    """Starts a run, restarts with the change, approves the run, and returns it."""
    async with world.serving() as ann:
        asked = await ann.run(PAY)
    change()
    async with world.serving() as ann:
        assert (await ann.post_decision(asked, "approve")).status_code in (200, 409)
        return await ann.settled(asked)


async def test_a_permission_taken_away_stops_a_waiting_run(world):
    run = await approved_after(
        world, lambda: world.configuration["roles"]["customer"].remove("bank:pay")
    )
    assert (run["outcome"], codes(run)) == ("AUTHORIZATION_DENIED", ["forbidden"])
    assert world.bank.calls("pay") == []


async def test_a_tool_taken_away_stops_a_waiting_run(world):
    run = await approved_after(world, lambda: world.tools.pop("pay"))
    assert (run["outcome"], codes(run)) == ("PLAN_INVALID", ["unknown_tool"])
    assert world.bank.calls("pay") == []


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"require": {"it is small": "args.cents < 1000"}}, ("EXECUTION_BLOCKED", "PLAN_INVALID")),
        ({"undo": None}, ("approval",)),
    ],
    ids=["stricter", "no_longer_reversible"],
)
async def test_an_approval_does_not_carry_over_to_a_changed_contract(world, changes, expected):
    run = await approved_after(world, lambda: world.contract("pay", **changes))
    assert outcome_or_wait(run) in expected
    assert world.bank.calls("pay") == []


async def test_a_write_in_doubt_is_judged_by_the_contract_that_it_was_sent_under(world):
    world.contract("pay", approval=[], settle=None)
    world.bank.arm("pay", "error")
    async with world.serving() as ann:
        run = await ann.run(PAY)
    world.contract("pay", ensure="after.balance_cents > 0", idempotent=True)
    async with world.serving() as ann:
        run = await ann.decide(run, "recheck")
    assert (outcome_or_wait(run), len(world.bank.calls("pay"))) == ("in_doubt", 1)


async def test_a_run_that_kills_three_drivers_is_ended_and_others_go_on(world):
    crash_count = []

    def watch(moment, logged):
        if logged.event.kind == "tool_result" and logged.event.result.get("memo") == "poison":
            crash_count.append(logged)
            raise RuntimeError("The driver dies of this answer.")

    world.bank.update("ann", memo="poison")
    world.bank.arm("account", "hold_before")
    async with world.serving(watch=watch) as ann:
        bo, run = ann.named("bo", "customer"), await ann.start(PAY)
        await ann.stream(run, until="plan")  # A later commit would reset the crash count.
        await world.bank.held("account")
        world.bank.release()
        run, other = await asyncio.gather(ann.settled(run), bo.run("bank.deposit(cents=1)"))
    assert (run["outcome"], run["failure_class"]) == ("EXECUTION_BLOCKED", "crash_loop")
    assert (len(crash_count), other["outcome"]) == (3, "VERIFIED_SUCCESS")


async def test_runs_that_one_more_crash_would_end_go_one_at_a_time(world):
    """A run that crashes its process must not end the other runs too."""
    crash_count, after_two = Counter(), []

    def watch(moment, logged):
        run, kind = asyncio.current_task(), logged.event.kind  # One task outlives a run's drivers.
        if kind == "plan" and crash_count[run] < 2:
            crash_count[run] += 1
            raise RuntimeError("Each run's driver dies twice, with no progress.")
        if crash_count[run] == 2 and moment == "committed" and kind in ("resumed", "plan"):
            after_two.append(kind)

    async with world.serving(watch=watch) as ann:
        runs = await asyncio.gather(*(ann.run("bank.account()") for _ in range(2)))
    assert [run["outcome"] for run in runs] == ["ANSWERED"] * 2
    assert after_two == ["resumed", "plan", "resumed", "plan"]
