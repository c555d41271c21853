"""Budgets: what counts, who is asked, and what people are told."""

import asyncio
import re
import sqlite3
from contextlib import closing

import pytest

from sayso.audit.archive import open_archive
from sayso.audit.replay import replay
from sayso.audit.spent import Spent
from sayso.audit.what_if import what_if
from sayso.config.loader import load_configuration
from tests.support.budgets import OVER, left, limit_payments, paid, pay

pytestmark = pytest.mark.anyio

LOOP = 'for n in range(20):\n    bank.pay(payee_id="payee_rent", cents=1000)'


async def test_a_write_that_does_not_fit_is_told_what_is_left_and_when(world, monkeypatch):
    limit_payments(world)
    world.configuration["limits"] = {"authority_seconds": 2 * 86_400}
    async with world.serving() as ann:
        for cents in 3000, 1500:
            assert (await ann.run(pay(cents)))["outcome"] == "VERIFIED_SUCCESS"
        run = await ann.run(pay(501))
        assert (run["outcome"], run["failure_class"]) == ("EXECUTION_BLOCKED", "over_budget")
        assert "payments has 500 left of 5,000 in 1 day, and this write needs 501" in run["answer"]
        assert re.search(r"free again at \d{4}-\d\d-\d\d [\d:]{8} UTC", run["answer"])
        assert "more than it ever allows" in (await ann.run(pay(5001)))["answer"]
        assert (await left(ann), await left(ann.named("bo", "customer"))) == (500, 5000)
        assert await left(ann.named("cy", "viewer")) is None
        assert (await ann.run(pay(500)))["outcome"] == "VERIFIED_SUCCESS"
        wall = world.deps.clock.wall
        monkeypatch.setattr(world.deps.clock, "wall", lambda: wall() + 86_400)
        assert (await ann.run(pay(5000)))["outcome"] == "VERIFIED_SUCCESS"


async def test_a_loop_asks_once_before_anything_is_paid(world):
    limit_payments(world, over=OVER)
    async with world.serving() as ann:
        bo = ann.named("bo", "manager")
        run = await ann.run(LOOP)
        [use] = run["waiting"]["budgets"]
        assert (use["left"], use["adds"], use["over"]) == (5000, 20_000, 15_000)
        assert (len(run["waiting"]["steps"]), paid(world)) == (20, 0)
        run = await bo.decide(run)
        assert (run["outcome"], paid(world)) == ("VERIFIED_SUCCESS", 20_000)
        later = await ann.run(pay(1))  # That yes covered those twenty and no more.
        assert (await bo.decide(later, "reject"))["outcome"] == "REJECTED"
    async with open_archive(world.settings) as archive:
        past = await archive.get(run["id"])
    assert replay(past).divergence is None
    assert (await what_if(past, load_configuration(world.settings.config))).differences == ()


async def test_a_loop_that_cannot_fit_pays_nothing_unless_it_attempts_each_row(world):
    limit_payments(world)
    async with world.serving() as ann:
        run = await ann.run(LOOP)
        assert ("the plan needs at least 6,000" in run["answer"], paid(world)) == (True, 0)
        rows = 'for c in [3000, 2500, 2000]:\n    attempt(bank.pay(payee_id="payee_rent", cents=c))'
        await ann.run(rows)
    assert [each["cents"] for each in world.bank.payments()] == [3000, 2000]


async def test_an_account_that_only_later_rows_exceed_is_asked_about_first(world):
    limit_payments(world, over=OVER, per=["user.id", "args.payee_id"])
    power = pay(3000).replace("rent", "power")
    async with world.serving() as ann:
        run = await ann.run("\n".join([pay(1), power, power.replace("3000", "3001")]))
        assert ([s["id"] for s in run["waiting"]["steps"]], paid(world)) == (["s2", "s3"], 0)
        assert await left(ann) is None
        assert (await ann.named("bo", "manager").decide(run))["outcome"] == "VERIFIED_SUCCESS"


async def test_a_card_about_later_rows_adds_up_the_unsent_ones_before_them(world):
    limit_payments(world, over=OVER)
    world.contract("pay", approval=[{**OVER, "when": "args.cents > 2000", "count": 2}])
    async with world.serving() as ann:
        run = await ann.run("\n".join([pay(2000), pay(4000)]))
        run = await ann.named("bo", "manager").decide(run)
    [use], [step] = run["waiting"]["budgets"], run["waiting"]["steps"]
    assert (step["id"], use["adds"], use["over"], paid(world)) == ("s2", 6000, 1000, 0)


async def test_a_trial_of_rules_counts_no_write_that_was_undone_or_never_approved(world):
    limit_payments(world)
    world.contract("pay", approval=[{**OVER, "when": "args.cents > 4500"}])
    world.contract("refund", approval=[])
    async with world.serving() as ann:
        undone = await ann.run(
            f'{pay(4000)}\ncheck(1 > len(bank.account()), "no")', on_failure="undo"
        )
        unapproved, made = await ann.run(pay(4600)), await ann.run(pay(4100))
    assert (undone["effects"][0]["undone"], paid(world)) == (True, 4100)
    configuration, spent = load_configuration(world.settings.config), Spent()
    async with open_archive(world.settings) as archive:
        for run in undone, unapproved, made:
            tried = await what_if(await archive.get(run["id"]), configuration, spent)
            assert tried.differences == ()


async def test_a_yes_does_not_cover_an_amount_that_has_changed(world):
    limit_payments(world, over=OVER, sum="before.balance_cents")
    async with world.serving() as ann:
        run = await ann.run(pay(1))
        world.bank.update("ann", balance_cents=200_000)
        run = await ann.named("bo", "manager").decide(run)
    assert (run["waiting"]["budgets"][0]["adds"], paid(world)) == (200_000, 0)


async def test_the_requesters_yes_does_not_hold_a_place_in_the_budget(world):
    limit_payments(world)
    world.contract("pay", approval=[{}])
    async with world.serving() as ann:
        first, second = await ann.run(pay(4000)), await ann.run(pay(3000))
        assert second["waiting"]["budgets"][0]["left"] == 5000
        await ann.decide(first)
        assert (await ann.decide(second))["failure_class"] == "over_budget"


async def test_a_failed_or_undone_write_does_not_count_and_one_in_doubt_does(world):
    limit_payments(world)
    world.contract("pay", settle=0)
    async with world.serving() as ann:
        world.bank.arm("pay", "error")
        assert (await ann.run(pay(1000)))["outcome"] == "VERIFIED_FAILURE"
        run = await ann.run(pay(2000))
        assert await left(ann) == 3000
        await ann.settled(await ann.json("POST", f"/v1/runs/{run['id']}/undo"))
        assert await left(ann) == 5000
    world.contract("pay", settle=None)
    async with world.serving() as ann:
        world.bank.arm("pay", "lie", times=2)
        run = await ann.run(pay(4000))
        assert (run["waiting"]["kind"], await left(ann)) == ("in_doubt", 1000)
        run = await ann.decide(run, "did_not_happen")
        assert (len(world.bank.calls("pay")), await left(ann)) == (4, 1000)
        assert ((await ann.decide(run, "reject"))["outcome"], await left(ann)) == ("UNKNOWN", 1000)


async def test_an_amount_that_cannot_be_counted_refuses_the_write(world):
    amounts = '{1: -1, 2: "2", 3: True, 4: None, 5: 10000000000 * 10000000000, 7: 0.25}'
    limit_payments(world, over=OVER, sum=f"{amounts}[args.cents]")
    causes = ["is negative", *["is not a number"] * 3, "", "cannot work out its `sum`"]
    async with world.serving() as ann:
        for cents, cause in enumerate(causes, 1):
            run = await ann.run(pay(cents))
            assert (run["failure_class"], cause in run["answer"]) == ("guard_refused", True)
        await ann.run(pay(7))
        assert (paid(world), await left(ann)) == (7, 4999.75)


async def test_without_a_sum_it_counts_the_writes_of_all_its_tools(world):
    limit_payments(world, tools="bank.pay, bank.deposit", sum=None, per=None, max=2)
    async with world.serving() as ann:
        await ann.run(pay(1))
        await ann.named("bo", "customer").run("bank.deposit(cents=1)")
        assert (await ann.run("bank.deposit(cents=1)"))["failure_class"] == "over_budget"


async def test_a_dry_run_says_what_it_would_take_and_takes_nothing(world):
    limit_payments(world, over=OVER)
    async with world.serving() as ann:
        run = await ann.run(LOOP, mode="dry_run")
        assert "take 20,000 from the budget payments, which has 5,000 left" in run["answer"]
        assert "Going over the budget payments" in run["preview"][-1]["reasons"][0]
        assert await left(ann) == 5000


@pytest.mark.sqlite
async def test_erasure_resets_nothing_and_leaves_no_name(world):
    limit_payments(world)
    async with world.serving() as ann:
        carol = ann.named("carol@example.com", "customer")
        await carol.run(pay(5000))
        assert (await carol.request("DELETE", "/v1/me/data")).is_success
        with closing(sqlite3.connect(world.settings.data_dir / "sayso.db")) as db:
            assert "carol" not in "".join(db.iterdump())
        assert (await carol.run(pay(1)))["failure_class"] == "over_budget"


async def test_runs_at_once_spend_exactly_the_budget(world):
    limit_payments(world, per=None, max=1000)
    async with world.serving() as ann:
        people = (ann.named(f"user{n}", "customer") for n in range(12))
        runs = await asyncio.gather(*(each.run(pay(300)) for each in people))
    assert paid(world) == 900
    assert [run["failure_class"] for run in runs].count("over_budget") == 9
