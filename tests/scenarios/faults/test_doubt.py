"""Writes in doubt: what a person can decide, and what settles them without a person."""

import pytest

from tests.support.run_fields import outcome_or_wait, verdicts
from tests.support.world import PAY, codes

pytestmark = pytest.mark.anyio

PAY_THEN_DEPOSIT = 'bank.pay(payee_id="payee_rent", cents=1200)\nbank.deposit(cents=5)'


@pytest.fixture(autouse=True)
def no_settle_time(world):
    world.contract("pay", approval=[], settle=None)


async def in_doubt(world, client):
    """Returns a run whose payment was answered with an error, and does not show when read back."""
    world.bank.arm("pay", "error")
    run = await client.run(PAY_THEN_DEPOSIT)
    assert outcome_or_wait(run) == "in_doubt"
    return run


def sent(world):
    return [call["tool"] for call in world.bank.calls() if call["tool"] != "account"]


async def test_a_write_that_lands_after_its_timeout_is_found_and_not_sent_again(world, time_out):
    world.contract("pay", timeout=7, settle=0.1)
    world.bank.arm("pay", "hold_before")
    time_out("pay")
    async with world.serving() as ann:
        doubted = await ann.run(PAY_THEN_DEPOSIT)
        world.bank.release()
        assert outcome_or_wait(doubted) == "in_doubt"
        assert "no answer within 7 s" in doubted["waiting"]["steps"][0]["reasons"][0]
        run = await ann.finished(doubted)
        assert await ann.events(run, "decision") == []
        assert (await ann.post_decision(doubted, "did_not_happen")).status_code == 409
    assert (run["outcome"], verdicts(run)) == ("VERIFIED_SUCCESS", ["PASS", "PASS"])
    assert sent(world) == ["pay", "deposit"]


async def test_recheck_looks_again_and_sends_nothing(world):
    async with world.serving() as ann:
        first = await in_doubt(world, ann)
        looks = len(world.bank.calls("account"))
        second = await ann.decide(first, "recheck")
        assert len(world.bank.calls("account")) > looks
        assert (await ann.post_decision(first, "did_not_happen")).status_code == 409
        assert (await ann.post_decision(second, "approve")).status_code == 422
    assert outcome_or_wait(second) == "in_doubt"
    assert sent(world) == ["pay"]


async def test_happened_lets_the_run_go_on_but_is_no_pass(world):
    async with world.serving() as ann:
        run = await ann.decide(await in_doubt(world, ann), "happened")
    assert (run["outcome"], verdicts(run)) == ("UNKNOWN", ["UNKNOWN", "PASS"])
    assert sent(world) == ["pay", "deposit"]


async def test_did_not_happen_sends_it_again_under_the_same_key(world):
    async with world.serving() as ann:
        run = await ann.decide(await in_doubt(world, ann), "did_not_happen")
    assert (run["outcome"], verdicts(run)) == ("VERIFIED_SUCCESS", ["PASS", "PASS"])
    first, second = world.bank.calls("pay")
    assert first["args"] == second["args"]
    assert len(world.bank.payments()) == 1


async def test_did_not_happen_runs_the_guard_again(world):
    async with world.serving() as ann:
        run = await in_doubt(world, ann)
        world.bank.update("ann", balance_cents=1199)
        run = await ann.decide(run, "did_not_happen")
    assert (run["outcome"], codes(run)) == ("EXECUTION_BLOCKED", ["precondition"])
    assert "Not sent again: Pay 12.00 to payee_rent." in run["answer"]
    assert sent(world) == ["pay"]


async def test_what_follows_a_resend_gets_the_second_answer(world):
    world.bank.arm("pay", "lie")  # It acknowledges pay_0, and drops it.
    plan = 'paid = bank.pay(payee_id="payee_rent", cents=1200)\nanswer(paid.id)'
    async with world.serving() as ann:
        run = await ann.decide(await ann.run(plan), "did_not_happen")
        assert (run["outcome"], run["answer"]) == ("VERIFIED_SUCCESS", "pay_1")
        await ann.settled(await ann.json("POST", f"/v1/runs/{run['id']}/undo"))
    assert [call["args"]["payment_id"] for call in world.bank.calls("refund")] == ["pay_1"]


@pytest.mark.parametrize("before", ["bank.account()", None])
async def test_did_not_happen_leaves_it_in_doubt_while_it_cannot_be_read_back(world, before):
    world.contract("pay", before=before, require=None)
    world.bank.arm("pay", "error_after_effect")
    world.bank.arm("account", "error", times=1000, skip=1)
    async with world.serving() as ann:
        run = await ann.decide(await ann.run(PAY), "did_not_happen")
        assert (outcome_or_wait(run), verdicts(run)) == ("in_doubt", ["UNKNOWN"])
        assert "until it can be read back" in run["waiting"]["steps"][0]["reasons"][0]
        world.bank.disarm()
        run = await ann.finished(run)
    assert (run["outcome"], sent(world)) == ("VERIFIED_SUCCESS", ["pay"])


async def test_evidence_outweighs_a_mistaken_did_not_happen(world, time_out):
    world.bank.arm("pay", "hold_after")
    time_out("pay")
    world.bank.arm("account", "error", times=100, skip=1)
    async with world.serving() as ann:
        run = await ann.run(PAY)
        world.bank.release()
        world.bank.disarm()
        await ann.post_decision(run, "did_not_happen")  # A 409, if a read-back came first.
        run = await ann.finished(run)
    assert (run["outcome"], sent(world)) == ("VERIFIED_SUCCESS", ["pay"])


@pytest.mark.parametrize("ending", ["reject", "cancel", "expiry"])
async def test_a_write_left_in_doubt_makes_the_outcome_unknown(world, ending):
    limits = {"wait_seconds": 0.3} if ending == "expiry" else {}
    world.bank.arm("pay", "error")
    async with world.serving() as ann:
        run = await ann.start(PAY_THEN_DEPOSIT, goal={"limits": limits})
        if ending == "reject":
            await ann.decide(await ann.settled(run), "reject")
        elif ending == "cancel":
            await ann.settled(run)
            await ann.json("POST", f"/v1/runs/{run['id']}/cancel")
        run = await ann.finished(run)
    assert (run["outcome"], verdicts(run)) == ("UNKNOWN", ["UNKNOWN"])
    assert (run["verdict"]["status"], sent(world)) == ("UNKNOWN", ["pay"])
