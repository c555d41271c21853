"""A write that equals an earlier one, of an earlier plan or of an earlier run that failed."""

import pytest

from tests.support.run_fields import outcome_or_wait, verdicts

pytestmark = pytest.mark.anyio

ASKS = 'bank.pay(payee_id="payee_power", cents=1)'
"""It waits for approval, which gives the requester the chance to edit the plan."""
FAILS = 'check(bank.account().limit_cents == -1, "the impossible holds")'


def lines(*steps):
    return "\n".join(steps)


def limit(cents):
    return f"bank.set_limit(cents={cents})"


def deposit(cents):
    return f"bank.deposit(cents={cents})"


def sent(world, tool):
    return [call["args"]["cents"] for call in world.bank.calls(tool)]


def reasons(run):
    return " ".join(reason for step in run["waiting"]["steps"] for reason in step["reasons"])


async def edited(client, first, second, meanwhile=lambda: None):
    run = await client.run(lines(*first, ASKS))
    meanwhile()
    return await client.decide(run, "edit", plan=lines(*second))


async def test_a_write_that_a_later_one_overwrote_is_made_again(world):
    async with world.serving() as ann:
        run = await edited(ann, [limit(1), limit(2)], [limit(1)])
        assert "made this same write" in reasons(run)
        run = await ann.decide(run)
    assert (run["outcome"], world.bank.account("ann")["limit_cents"]) == ("VERIFIED_SUCCESS", 1)
    assert sent(world, "set_limit") == [1, 2, 1]


async def test_a_write_that_someone_else_overwrote_is_not_reused(world):
    async with world.serving() as ann:
        steps = [limit(1), limit(2)]
        run = await edited(ann, steps, steps, lambda: world.bank.update("ann", limit_cents=9))
        while run["status"] == "waiting":
            run = await ann.decide(run)
    assert (run["outcome"], world.bank.account("ann")["limit_cents"]) == ("VERIFIED_SUCCESS", 2)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([limit(1), deposit(5)], [limit(1)]),
        ([limit(1), limit(2)], [limit(2)]),
        ([limit(1), limit(2)], [limit(1), limit(2)]),
        ([deposit(5), deposit(7), deposit(5)], [deposit(5), deposit(7), deposit(5.0)]),
        ([deposit(5), deposit(5)], [deposit(5)]),
    ],
)
async def test_a_write_that_stands_or_a_repeated_series_is_reused(world, first, second):
    async with world.serving() as ann:
        run = await edited(ann, first, second)
    assert (run["outcome"], len(run["effects"])) == ("VERIFIED_SUCCESS", len(first))
    assert {step["status"] for step in run["plan"]["steps"]} == {"reused"}


async def test_where_ensure_cannot_tell_whether_it_stands_the_requester_is_asked(world):
    async with world.serving() as ann:
        run = await edited(ann, [deposit(5), deposit(-5)], [deposit(5)])
    assert "made this same write" in reasons(run)
    assert sent(world, "deposit") == [5, -5]


async def test_without_a_read_back_a_write_stands_until_another_takes_its_lock(world):
    world.contract("set_limit", ensure=None, after=None, undo=None, settle=None)
    async with world.serving() as ann:
        kept = await edited(ann, [limit(1), deposit(5)], [limit(1)])
        overwritten = await edited(ann, [limit(3), limit(4)], [limit(3)])
    assert (outcome_or_wait(kept), outcome_or_wait(overwritten)) == ("UNKNOWN", "approval")


async def test_a_payment_that_the_plan_took_back_is_not_reused(world):
    """The payment is still listed, so its `ensure` holds."""
    pay = 'paid = bank.pay(payee_id="payee_rent", cents=7)'
    async with world.serving() as ann:
        run = await ann.decide(await ann.run(lines(pay, "bank.refund(payment_id=paid.id)", ASKS)))
        assert verdicts(run) == ["PASS", "PASS"]
        run = await ann.decide(run, "edit", plan=pay)
    assert "made this same write" in reasons(run)


async def test_trying_again_after_a_failure_asks_once_before_it_repeats_writes(world):
    world.contract("pay", approval=[], before=None, require=None)
    pay = 'for cents in {}:\n    bank.pay(payee_id="payee_rent", cents=cents)'
    async with world.serving() as ann:
        failed = await ann.run(lines(pay.format([18, 19]), FAILS), conversation_id="c")
        assert (failed["outcome"], verdicts(failed)) == ("EXECUTION_BLOCKED", ["PASS", "PASS"])
        again = await ann.run(pay.format([18.0, 19, 20]), conversation_id="c")
        assert [step["args"]["cents"] for step in again["waiting"]["steps"]] == [18, 19]
        assert "An earlier run of this conversation" in reasons(again)
        assert sent(world, "pay") == [18, 19]
        assert (await ann.decide(again))["outcome"] == "VERIFIED_SUCCESS"
    assert sent(world, "pay") == [18, 19, 18, 19, 20]


@pytest.mark.parametrize("ending", [FAILS, 'ask("And then?")', 'refuse("No.")', ASKS])
async def test_every_end_but_a_success_counts_and_so_does_a_wait(world, ending):
    async with world.serving() as ann:
        await ann.run(lines(deposit(18), "bank.set_limit(cents=1)", ending), conversation_id="c")
        await ann.run(deposit(1), conversation_id="c")
        again = await ann.run(deposit(18), conversation_id="c")
    assert (outcome_or_wait(again), sent(world, "deposit")) == ("approval", [18, 1])


async def test_nobody_is_asked_if_the_earlier_write_is_no_reason_to(world):
    async with world.serving() as ann:

        async def second(first, again, between=None, conversation=None):
            earlier = await ann.run(first)
            if between:
                await between(earlier)
            run = await ann.run(again, conversation_id=conversation or earlier["conversation_id"])
            return outcome_or_wait(run)

        async def undo(run):
            await ann.settled(await ann.json("POST", f"/v1/runs/{run['id']}/undo"))

        async def overwrite(_):
            world.bank.update("ann", limit_cents=9)

        async def take_back(_):
            account = world.bank.account("ann")
            before = {
                name: account[name] - n for name, n in (("balance_cents", 6), ("updated_at", 1))
            }
            world.bank.update("ann", **before)

        assert {
            await second(deposit(1), deposit(1)),
            await second(lines(deposit(2), FAILS), deposit(3)),
            await second(lines(deposit(4), FAILS), deposit(4), conversation="another"),
            await second(lines(limit(4), FAILS), limit(4), undo),
            await second(lines(limit(5), FAILS), limit(5), overwrite),
            await second(lines(deposit(6), FAILS), deposit(6), take_back),
        } == {"VERIFIED_SUCCESS"}
