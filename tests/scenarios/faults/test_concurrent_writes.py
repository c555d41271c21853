"""Runs that write to the same thing."""

import asyncio

import pytest

from tests.support.run_fields import outcome_or_wait, verdicts
from tests.support.world import PAY

pytestmark = pytest.mark.anyio

DEPOSIT = "bank.deposit(cents=500)"


async def test_runs_that_change_one_cart_at_once_all_get_the_right_verdict(world):
    world.use_the_shop()
    plans = [f'cart.add_item(product_id="OUT-101", quantity={n})' for n in (1, 2, 4, 8)]
    async with world.serving("shopper") as ann:
        runs = await asyncio.gather(*(ann.run(plan, "add OUT-101") for plan in plans))
        cart = await ann.run('answer("", show=cart.get_cart().lines)')
    assert [run["outcome"] for run in runs] == ["VERIFIED_SUCCESS"] * 4
    assert [line["quantity"] for line in cart["shown"]] == [15]


async def test_a_lie_does_not_pass_on_another_runs_effect(world):
    world.bank.arm("deposit", "lie")
    world.bank.arm("account", "hold_before", skip=1)
    async with world.serving() as ann:
        lied_to = await ann.start(DEPOSIT)
        await world.bank.held("account")
        honest = await ann.start("bank.deposit(cents=200)\nbank.deposit(cents=300)")
        await ann.stream(honest, until="verification")
        world.bank.release()
        outcomes = [(await ann.settled(run))["outcome"] for run in (lied_to, honest)]
    assert outcomes == ["VERIFIED_FAILURE", "VERIFIED_SUCCESS"]


async def test_a_write_that_was_superseded_cannot_pass_by_comparison(world):
    world.contract("deposit", settle=None)
    world.bank.arm("deposit", "error")
    async with world.serving() as ann:
        doubted = await ann.run(DEPOSIT)
        other = await ann.run("bank.deposit(cents=200)\nbank.deposit(cents=300)")
        assert world.bank.account("ann")["balance_cents"] == 100_500  # As if it had landed.
        doubted = await ann.decide(doubted, "recheck")
    assert other["outcome"] == "VERIFIED_SUCCESS"
    assert (outcome_or_wait(doubted), verdicts(doubted)) == ("in_doubt", ["UNKNOWN"])


async def test_a_write_that_lands_late_does_not_fail_the_one_that_superseded_it(world, time_out):
    world.bank.arm("deposit", "hold_before")
    time_out("deposit")
    async with world.serving() as ann:
        await ann.run(DEPOSIT)
        world.bank.arm("deposit", "hold_after")
        other = await ann.start("bank.deposit(cents=200)")
        await world.bank.held("deposit", 2)
        world.bank.release()
        await world.bank.finished("deposit", 2)
        other = await ann.settled(other)
    assert world.bank.account("ann")["balance_cents"] == 100_700
    assert outcome_or_wait(other) in ("in_doubt", "VERIFIED_SUCCESS")


@pytest.mark.parametrize(
    ("fault", "plan"), [("hold_before", PAY), ("error", DEPOSIT)], ids=["in_flight", "in_doubt"]
)
async def test_a_write_equal_to_an_unsettled_one_needs_approval(world, fault, plan):
    tool = "pay" if plan == PAY else "deposit"
    world.contract(tool, approval=[], settle=None)
    world.bank.arm(tool, fault)
    async with world.serving() as ann:
        await ann.start(plan)
        await world.bank.arrived(tool)
        duplicate = await ann.run(plan)
        someone_else = await ann.named("bo", "customer").run(plan)
        world.bank.release()
        assert (outcome_or_wait(duplicate), outcome_or_wait(someone_else)) == (
            "approval",
            "VERIFIED_SUCCESS",
        )
        assert "Another run" in duplicate["waiting"]["steps"][0]["reasons"][0]
        assert [call["args"]["owner"] for call in world.bank.calls(tool)] == ["ann", "bo"]
        assert (await ann.decide(duplicate))["outcome"] == "VERIFIED_SUCCESS"


async def test_a_double_click_with_no_key_sends_one_write_and_asks_about_the_other(world):
    world.contract("pay", approval=[])
    world.bank.arm("pay", "hold_before", times=2)
    async with world.serving() as ann:
        clicks = [asyncio.create_task(ann.run(PAY)) for _ in range(2)]
        await asyncio.wait(clicks, return_when=asyncio.FIRST_COMPLETED)
        await world.bank.arrived("pay")
        world.bank.release()
        runs = await asyncio.gather(*clicks)
    assert sorted(map(outcome_or_wait, runs)) == ["VERIFIED_SUCCESS", "approval"]
    assert len(world.bank.calls("pay")) == 1
