"""The settling table, cell by cell, and the contract keys that bear on it."""

import pytest

from tests.support.run_fields import outcome_or_wait, recoveries, verdicts
from tests.support.timeouts import LONG_SECONDS
from tests.support.world import PAY

pytestmark = pytest.mark.anyio

PASS, FAIL = ("VERIFIED_SUCCESS", "PASS"), ("VERIFIED_FAILURE", "FAIL")
DOUBT, UNKNOWN = ("in_doubt", "UNKNOWN"), ("UNKNOWN", "UNKNOWN")

# Each column, and whether the bank makes the payment in it.
COLUMNS = {"holds": True, "false": False, "no_settle": False, "down": True, "no_ensure": True}
TABLE = {
    "acknowledged": (PASS, FAIL, DOUBT, DOUBT, UNKNOWN),
    "error": (PASS, FAIL, DOUBT, DOUBT, DOUBT),
    "missing": (PASS, DOUBT, DOUBT, DOUBT, DOUBT),
    "invalid": (PASS, DOUBT, DOUBT, DOUBT, DOUBT),
}
# The fault that gives each answer, without the payment and with it.
FAULTS = {
    "acknowledged": ("lie", None),
    "error": ("error", "error_after_effect"),
    "missing": ("hold_before", "hold_after"),
    "invalid": ("lie", "malformed"),
}
CONTRACTS = {
    "invalid": {"expect": {"the payment has a number": 'result.id != "pay_0"'}},
    "no_settle": {"settle": None},
    "no_ensure": {"after": None, "ensure": None, "find": None, "settle": None, "undo": None},
}
SET_LIMIT = "bank.set_limit(cents=700)"


@pytest.fixture(autouse=True)
def unasked(world):
    world.contract("pay", approval=[])


@pytest.mark.parametrize("column", COLUMNS)
async def test_each_cell_of_the_settling_table(world, time_out, column):
    paid, found = COLUMNS[column], {}
    world.contract("pay", **CONTRACTS.get(column, {}))
    pay = world.tools["pay"]
    # The same bank under a name for each row, so that each can have its own contract.
    world.configuration["agents"] = {
        answer: {**world.agent, "trusted": True, "tools": {"pay": pay | CONTRACTS.get(answer, {})}}
        for answer in TABLE
    }
    async with world.serving() as ann:
        for answer in TABLE:
            fault, client = FAULTS[answer][paid], ann.named(answer, "customer")
            if fault:
                world.bank.arm("pay", fault)
            if answer == "missing":
                time_out("pay")
            if column == "down":
                world.bank.arm("account", "error", times=100, skip=1)
            run = await client.run(PAY.replace("bank.", f"{answer}."))
            found[answer] = (outcome_or_wait(run), *verdicts(run))
            assert (run["answer"] == "Paid the rent.") == (found[answer] == PASS)
            assert len(world.bank.payments(answer)) == paid
            if run["waiting"]:
                await client.decide(run, "reject")  # Or its read-backs would use up the faults.
            world.bank.disarm()
            world.bank.release()
    assert found == {answer: row[list(COLUMNS).index(column)] for answer, row in TABLE.items()}
    assert [call["args"]["owner"] for call in world.bank.calls("pay")] == list(TABLE)


async def test_an_ok_that_changes_only_a_timestamp_fails_and_stops_the_plan(world):
    world.bank.arm("deposit", "touch")
    async with world.serving() as ann:
        run = await ann.run(f"bank.deposit(cents=500)\n{SET_LIMIT}")
    assert world.bank.account("ann")["updated_at"] == 1
    assert (outcome_or_wait(run), *verdicts(run)) == FAIL
    assert world.bank.calls("set_limit") == []


async def test_an_acknowledged_write_with_no_ensure_lets_the_plan_go_on(world):
    world.contract("pay", **CONTRACTS["no_ensure"])
    async with world.serving() as ann:
        run = await ann.run(f'bank.pay(payee_id="payee_rent", cents=1)\n{SET_LIMIT}')
    assert (run["outcome"], verdicts(run)) == ("UNKNOWN", ["UNKNOWN", "PASS"])
    assert run["verdict"]["missing_checks"]


async def test_a_change_that_is_slow_to_show_passes_within_settle(world):
    world.contract("deposit", settle=LONG_SECONDS)
    world.bank.arm("deposit", "lie")
    async with world.serving() as ann:
        run = await ann.start("bank.deposit(cents=500)")
        await ann.stream(run, until="read_back")
        world.bank.update("ann", balance_cents=100_500)
        run = await ann.settled(run)
    assert (outcome_or_wait(run), *verdicts(run)) == PASS


@pytest.mark.parametrize(
    ("fault", "expected"), [(None, PASS), ("error", DOUBT), ("malformed", DOUBT)]
)
async def test_an_ensure_that_held_already_passes_only_on_an_acknowledgement(
    world, fault, expected
):
    world.contract("set_limit", idempotent=None)
    world.bank.update("ann", limit_cents=700)
    if fault:
        world.bank.arm("set_limit", fault)
    async with world.serving() as ann:
        run = await ann.run(SET_LIMIT)
    assert (outcome_or_wait(run), *verdicts(run)) == expected
    assert not run["effects"][0]["undoable"]


async def test_an_idempotent_write_is_sent_again_when_its_answer_is_missing(world, time_out):
    time_out("set_limit")
    world.bank.arm("set_limit", "hold_before")
    async with world.serving() as ann:
        run = await ann.run(SET_LIMIT)
        limit = world.bank.account("ann")["limit_cents"]
        world.bank.release()
        assert await recoveries(ann, run) == [("answer_lost", "retry")]
    assert (outcome_or_wait(run), *verdicts(run), limit) == (*PASS, 700)
    first, second = world.bank.calls("set_limit")
    assert first["args"] == second["args"]


async def test_an_idempotent_write_that_was_refused_is_not_sent_again(world):
    world.bank.arm("set_limit", "error")
    async with world.serving() as ann:
        run = await ann.run(SET_LIMIT)
    assert (outcome_or_wait(run), *verdicts(run)) == FAIL
    assert len(world.bank.calls("set_limit")) == 1


async def test_a_refused_resend_does_not_fail_a_write_that_is_still_on_its_way(world, time_out):
    time_out("set_limit")
    world.bank.arm("set_limit", "hold_before")
    world.bank.arm("set_limit", "error")
    async with world.serving() as ann:
        doubted = await ann.run(SET_LIMIT)
        world.bank.release()
        assert (outcome_or_wait(doubted), *verdicts(doubted)) == DOUBT
        assert (await ann.finished(doubted))["outcome"] == "VERIFIED_SUCCESS"


async def test_find_stands_in_for_a_lost_answer_in_the_plan_and_in_the_undo(world):
    world.bank.arm("pay", "malformed")
    async with world.serving() as ann:
        run = await ann.run('paid = bank.pay(payee_id="payee_rent", cents=1)\nanswer(paid.id)')
        undone = await ann.settled(await ann.json("POST", f"/v1/runs/{run['id']}/undo"))
    (payment,) = world.bank.payments()
    assert (run["outcome"], run["answer"]) == ("VERIFIED_SUCCESS", payment["id"])
    assert (undone["outcome"], payment["refunded"]) == ("VERIFIED_SUCCESS", True)


async def test_without_find_a_step_that_needs_the_lost_answer_is_not_sent(world):
    world.contract("pay", find=None)
    world.bank.arm("pay", "malformed")
    plan = 'paid = bank.pay(payee_id="payee_rent", cents=1)\nbank.refund(payment_id=paid.id)'
    async with world.serving() as ann:
        run = await ann.run(plan)
    assert (run["outcome"], verdicts(run)) == ("EXECUTION_BLOCKED", ["PASS"])
    assert world.bank.calls("refund") == []
