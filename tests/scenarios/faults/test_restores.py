"""A journal that comes back from a backup, and has lost the writes sent since."""

import shutil

import pytest

from tests.support.run_fields import outcome_or_wait, verdicts

pytestmark = [pytest.mark.anyio, pytest.mark.sqlite]

PAY = 'paid = bank.pay(payee_id="payee_rent", cents=60000)\nanswer(paid.id)'
"""The balance does not cover it twice."""
BY_AMOUNT = "any(p.cents == args.cents for p in after.payments)"


@pytest.fixture(autouse=True)
def one_approval(world):
    world.contract("pay", approval=[{}])


async def restored(world):
    """A run that waited for approval when the backup was made, and paid afterwards."""
    data, backup = world.settings.data_dir, world.folder / "backup"
    async with world.serving() as ann:
        asked = await ann.run(PAY)
    shutil.copytree(data, backup)
    async with world.serving() as ann:
        assert (await ann.decide(asked))["outcome"] == "VERIFIED_SUCCESS"
    shutil.rmtree(data)
    shutil.copytree(backup, data)
    return asked


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"before": None, "require": None},
        {"ensure": "any(p.reference == args.reference for p in after.payments)"},
        {"ensure": "any(p.id == result.id for p in after.payments)"},
    ],
)
async def test_a_write_whose_key_is_found_has_happened(world, changes):
    world.contract("pay", **changes)
    asked = await restored(world)
    async with world.serving() as ann:
        run = await ann.decide(asked)
        assert (run["outcome"], run["answer"]) == ("VERIFIED_SUCCESS", "pay_1")
        assert (verdicts(run), run["effects"][0]["undoable"]) == (["PASS"], True)
    assert len(world.bank.calls("pay")) == 1


async def test_a_key_that_is_found_stops_the_send_even_if_ensure_is_false(world):
    world.contract("pay", ensure="after.balance_cents == before.balance_cents - args.cents")
    asked = await restored(world)
    async with world.serving() as ann:
        assert outcome_or_wait(await ann.decide(asked)) == "in_doubt"
    assert len(world.bank.calls("pay")) == 1


@pytest.mark.parametrize(
    ("action", "outcome", "payments"),
    [("happened", "UNKNOWN", 1), ("did_not_happen", "VERIFIED_SUCCESS", 2)],
)
async def test_without_a_key_the_requester_is_asked(world, action, outcome, payments):
    bound = {"owner": "user.id", "reference": '"none"'}
    world.contract("pay", bind=bound, ensure=BY_AMOUNT, find=None)
    asked = await restored(world)
    world.bank.update("ann", balance_cents=100_000)
    async with world.serving() as ann:
        run = await ann.decide(asked)
        assert (outcome_or_wait(run), len(world.bank.calls("pay"))) == ("in_doubt", 1)
        assert "restored from a backup" in run["waiting"]["steps"][0]["reasons"][0]
        run = await ann.decide(run, action)
    assert (verdicts(run)[0] == "PASS", run["outcome"]) == (payments == 2, outcome)
    assert len(world.bank.calls("pay")) == payments


async def test_a_write_that_cannot_be_looked_for_needs_a_new_approval(world):
    world.contract("pay", before=None, require=None)
    asked = await restored(world)
    world.bank.arm("account", "error")
    async with world.serving() as ann:
        run = await ann.decide(asked)
        assert "cannot read whether" in run["waiting"]["steps"][0]["reasons"][0]
        assert (await ann.decide(run))["outcome"] == "VERIFIED_SUCCESS"  # Now it finds the key.
    assert len(world.bank.calls("pay")) == 1


async def test_an_ensure_that_holds_for_any_key_proves_no_earlier_send(world):
    vacuous = "all(p.cents == args.cents for p in after.payments if p.reference == call.key)"
    world.contract("pay", ensure=vacuous)
    async with world.serving() as ann:
        asked = await ann.run(PAY)
    async with world.serving() as ann:
        assert outcome_or_wait(await ann.decide(asked)) == "in_doubt"


async def test_a_restart_does_not_hold_up_an_idempotent_write_or_a_new_run(world):
    world.contract("set_limit", approval=[{}])
    world.contract("pay", approval=[], ensure=BY_AMOUNT, require=None)
    async with world.serving() as ann:
        asked = await ann.run("bank.set_limit(cents=50000)")
    async with world.serving() as ann:
        runs = [await ann.decide(asked)]
        runs += [await ann.run('bank.pay(payee_id="payee_rent", cents=1)') for _ in range(2)]
    assert set(map(outcome_or_wait, runs)) == {"VERIFIED_SUCCESS"}
