"""What later calls know of earlier writes, and what people are told about undoing them."""

import pytest

from tests.support.world import PAY, codes

pytestmark = pytest.mark.anyio


async def test_a_result_that_find_supplied_grounds_an_id(world):
    world.contract("refund", grounded=["payment_id"])
    world.bank.arm("pay", "malformed")
    plan = 'paid = bank.pay(payee_id="payee_rent", cents=1)\nbank.refund(payment_id=paid.id)'
    async with world.serving() as ann:
        run = await ann.decide(await ann.run(plan))
    assert run["outcome"] == "VERIFIED_SUCCESS"


async def test_a_read_inside_a_later_writes_arguments_counts_as_before_it(world):
    world.contract("set_limit", only_after={"account": []})
    plan = "bank.deposit(cents=1)\nbank.set_limit(cents=bank.account().balance_cents)"
    async with world.serving() as ann:
        run = await ann.run(plan)
    assert (run["outcome"], codes(run)) == ("VERIFIED_SUCCESS", [])


async def test_an_undo_counts_for_never_after(world):
    world.contract("deposit", never_after={"refund": []})
    async with world.serving() as ann:
        await ann.decide(await ann.run(PAY, conversation_id="one"))
        await ann.run("undo()", conversation_id="one")
        run = await ann.run("bank.deposit(cents=1)", conversation_id="one")
    assert (codes(run), world.bank.calls("deposit")) == (["bad_order"], [])


@pytest.mark.parametrize(
    ("pay", "refund", "undoable"),
    [
        ({}, {}, True),
        ({}, {"permission": "bank:refund"}, False),
        ({"undo": "bank.refund(payment_id=result.id) if args.cents > 5 else None"}, {}, True),
        ({"undo": "bank.refund(payment_id=result.id) if args.cents < 5 else None"}, {}, False),
        (dict.fromkeys(("after", "ensure", "find", "settle")), {}, False),
    ],
)
async def test_an_undo_is_promised_only_if_it_can_be_made(world, pay, refund, undoable):
    world.contract("pay", **pay)
    world.contract("refund", **refund)
    async with world.serving() as ann:
        asked = await ann.run(PAY.replace("answer", "refuse"))
        run = await ann.decide(asked)
    assert asked["waiting"]["steps"][0]["undoable"] == undoable
    assert run["effects"][0]["undoable"] == undoable
    assert ("ask to undo" in run["answer"]) == undoable


async def test_a_write_whose_undo_is_in_doubt_is_not_said_to_stand(world):
    world.contract("refund", settle=None)
    world.bank.arm("refund", "error")
    async with world.serving() as ann:
        await ann.decide(await ann.run(PAY, conversation_id="one"))
        run = await ann.decide(await ann.run("undo()", conversation_id="one"), "reject")
    assert run["outcome"] == "UNKNOWN"
    assert "Still stands" not in run["answer"]
