"""A run that stops part-way says what it did not try."""

import pytest

from sayso.cli.ui.render import outcome
from sayso.client.models import Run
from sayso.runtime.engine import clock
from tests.scenarios.models.conftest import model as model
from tests.support.scripted_model import fenced

pytestmark = pytest.mark.anyio

PAY = 'bank.pay(payee_id="payee_rent", cents=3)'


def untried(run):
    left = run["not_tried"]
    return left and ([each["args"].get("cents") for each in left["writes"]], left["more"])


async def test_a_long_loop_is_counted_whole_and_reported_briefly(world):
    plan = 'for n in range(1, 151):\n    check(n < 15, "early")\n    bank.deposit(cents=n)'
    async with world.serving() as ann:
        run = await ann.run(plan.replace("n < 15", "bank.account().balance_cents < 100100"))
    assert untried(run) == (list(range(15, 151)), False)
    assert run["changes"] == "14 of 150 writes verified, 136 not tried."
    assert run["changes"][:-1] in outcome(Run.model_validate(run)).plain
    lines = run["answer"].splitlines()
    assert (len(lines), lines[-1]) == (16, run["changes"])
    assert "Not tried: bank.deposit(cents=15)." in lines


@pytest.mark.parametrize(
    ("rest", "left", "changes"),
    [
        ("bank.deposit(cents=4)", ([3, 4], False), "1 of 3 writes verified, 2 not tried."),
        (
            "if bank.account().memo:\n    answer('x')",
            ([3], False),
            "1 of 2 writes verified, 1 not tried.",
        ),
        (
            "for p in bank.account().payments:\n    bank.deposit(cents=p.cents)",
            ([3], True),
            "1 of at least 2 writes verified, 1 not tried; more not tried, number unknown.",
        ),
    ],
)
async def test_a_rejection_or_a_cancel(world, rest, left, changes):
    async with world.serving() as ann:
        plan = f"bank.deposit(cents=1)\n{PAY}\n{rest}"
        rejected = await ann.decide(await ann.run(plan), "reject")
        cancelled = await ann.run(plan)
        await ann.json("POST", f"/v1/runs/{cancelled['id']}/cancel")
        for run in (rejected, await ann.finished(cancelled)):
            assert (untried(run), run["changes"]) == (left, changes)
            assert changes in run["answer"]


async def test_a_failed_write_was_tried_and_a_whole_plan_leaves_nothing(world):
    plan = "for n in [1, 2, 3]:\n    bank.deposit(cents=n)"
    world.bank.arm("deposit", "lie")
    async with world.serving() as ann:
        failed, whole = await ann.run(plan), await ann.run(plan)
        refused = await ann.run(f'{plan}\n    if n == 2:\n        refuse("Enough.")')
    assert failed["changes"] == "0 of 3 writes verified, 1 failed, 2 not tried."
    assert (untried(failed), untried(whole), untried(refused)) == (
        ([2, 3], False),
        None,
        ([3], False),
    )


async def test_an_undo_that_stops(world):
    plan = "for n in [7, 8, 9]:\n    bank.set_limit(cents=n)"
    async with world.serving() as ann:
        run = await ann.run(plan)
        world.bank.arm("set_limit", "lie")
        undo = await ann.settled(await ann.json("POST", f"/v1/runs/{run['id']}/undo"))
        stopping = f'{plan}\ncheck(bank.account().memo == "x", "no")\nbank.deposit(cents=1)'
        undone = await ann.run(stopping.replace("7, 8, 9", "4, 5"), on_failure="undo")
    assert untried(undo) == ([7, 50_000], False)
    assert undone["changes"] == "2 of 3 writes verified, 1 not tried. Of those verified, 2 undone."


async def test_what_a_new_plan_drops_is_still_not_tried(world, model):
    plan = """
for n in [1, 2, 3]:
    bank.deposit(cents=n)
    check(bank.account().memo == "x", "no")
"""
    model.say("planner", fenced('bank.deposit(cents=2)\nanswer("All saved.")'))
    async with world.serving() as ann:
        run = await ann.decide(await ann.run(plan))
    assert (untried(run), run["changes"]) == (([3], False), "2 of 3 writes verified, 1 not tried.")
    assert "Not tried: bank.deposit(cents=3)." in run["answer"]


async def test_an_auditor_sees_no_personal_argument_of_a_write_that_was_never_sent(world):
    world.contract("pay", accepts_personal=["payee_id"], grounded=None)
    plan = """
bank.deposit(cents=1)
memo = bank.account().memo
check(not memo, "no")
bank.pay(payee_id=memo, cents=1)
"""
    world.bank.update("ann", memo="Quiet Lane")
    async with world.serving() as ann:
        run = await ann.run(plan)
        audited = await ann.named("al", "auditor").get(run)
    assert "Quiet Lane" in run["answer"]
    assert "Quiet Lane" not in str([audited["not_tried"], audited["answer"]])


@pytest.mark.parametrize("wait", ["approval", "in_doubt"])
async def test_a_wait_that_expires_in_a_loop(world, wait):
    world.configuration["limits"] = {"wait_seconds": 0.05}
    if wait == "in_doubt":
        world.contract("deposit", settle=None)
        world.bank.arm("deposit", "lie", skip=1)
    plan = f"for n in [1, 2, 3]:\n    bank.deposit(cents=n)\n    if n == 2:\n        {PAY}"
    async with world.serving() as ann:
        run = await ann.finished(await ann.start(plan))
    done = "2 of 4 writes verified" if wait == "approval" else "1 of 4 writes verified, 1 unknown"
    assert (untried(run), run["changes"]) == (([3, 3], False), f"{done}, 2 not tried.")


async def test_the_time_limit_in_a_loop(world, monkeypatch):
    steady = clock.steady

    def watch(stage, logged):
        if logged.event.kind == "effect":
            monkeypatch.setattr(clock, "steady", lambda: steady() + 300)

    world.configuration["limits"] = {"tool_calls": 300}
    async with world.serving(watch=watch) as ann:
        run = await ann.run("for n in range(1, 301):\n    bank.deposit(cents=n)")
    assert run["outcome"] == "TIME_BUDGET_EXHAUSTED"
    assert run["answer"].endswith("\n1 of 300 writes verified, 299 not tried.")
