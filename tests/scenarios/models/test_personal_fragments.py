"""A plan takes a personal value apart."""

import json

import pytest

from tests.support.scripted_model import fenced
from tests.support.world import PAY

pytestmark = pytest.mark.anyio

NAME = "name = bank.account().memo\nfirst = name.split()[0]\n"


@pytest.fixture(autouse=True)
def named(world):
    world.contract("account", untrusted=None, personal=["memo"])
    world.bank.update("ann", memo="Zelda Quux")


@pytest.mark.parametrize(
    "end",
    [
        'ask(f"Is it for {first}?")',
        'ask(f"Is {first} short for {name}?")',
        'answer(f"Hello,\\n{first}.")',
        'answer(f"Hello {first}.", show={"line": f"{first} is {name}"})',
        'answer("Hello.", show=[name[:5]])',
    ],
)
async def test_a_piece_of_a_personal_value_reaches_only_the_requester(world, model, end):
    model.say("planner", fenced("pass"))
    async with world.serving() as ann:
        run = await ann.run(NAME + end, conversation_id="one")
        await ann.run(None, conversation_id="one")
        audited = await ann.named("bo", "auditor").events(run)
    assert "Zelda" in json.dumps([run["answer"], run["shown"]])
    assert "Zelda" not in json.dumps(audited) + model.requests[0].text


async def test_the_rest_of_a_question_still_reaches_the_planner(world, model):
    model.say("planner", fenced("pass"))
    async with world.serving() as ann:
        await ann.run(NAME + 'ask(f"Is {first} short for {name}?")', conversation_id="one")
        await ann.run(None, conversation_id="one")
    assert "You asked: Is <PERSONAL> short for <PERSON_1>?" in model.requests[0].text


async def test_a_reader_gets_a_third_party_s_prose_whole(world, model):
    model.say("reader", "Done.")
    world.contract("account", untrusted=["memo"], personal=None)
    world.bank.update("ann", memo="For support, write to support@example.com today.")
    async with world.serving() as ann:
        await ann.run('explain(bank.account().memo, "Sum it up.")')
    assert "For support, write to <EMAIL_ADDRESS_1> today." in model.requests[0].text


@pytest.mark.parametrize(
    ("end", "fields"),
    [
        ('refuse(f"Not for {first}.")', {}),
        ('check(len(name) < 2, f"{first} is short")', {}),
        ("pass", {"goal": {"success": NAME + 'check(len(name) < 2, f"{first} is short")'}}),
        ("pass", {"goal": {"success": NAME + 'check(int(name) < 2, f"{first} is small")'}}),
        ("bank.set_limit(cents=1)", {}),
        ("bank.set_limit(cents=1)", {"mode": "dry_run"}),
        ('bank.pay(payee_id="payee_rent", cents=1)', {}),
    ],
)
async def test_an_auditor_sees_no_piece_in_a_message_or_a_summary(world, end, fields):
    for tool in ("set_limit", "pay"):
        world.contract(tool, summary='f"Do it for {before.memo.split()[0]}"')
    async with world.serving() as ann:
        run = await ann.run(NAME + end, **fields)
        audited = await ann.named("bo", "auditor").events(run)
    assert "Zelda" in json.dumps(run) or run["outcome"] == "UNKNOWN"
    assert "Zelda" not in json.dumps(audited)


async def test_an_auditor_sees_no_piece_in_the_summary_that_an_undo_quotes(world):
    world.contract("pay", summary='f"Pay for {before.memo.split()[0]}"', approval=[])
    async with world.serving() as ann:
        paid = await ann.run(PAY)
        run = await ann.settled(await ann.json("POST", f"/v1/runs/{paid['id']}/undo"))
        audited = await ann.named("bo", "auditor").events(run)
    assert run["answer"] == "Undone: Pay for Zelda."
    assert "Zelda" not in json.dumps(audited)


async def test_a_value_of_several_lines_stays_masked_when_they_are_parted(world, model):
    model.say("planner", fenced("answer(name)"))
    world.bank.update("ann", memo="Zelda Quux\nThe Wrens")
    async with world.serving() as ann:
        run = await ann.run(NAME + 'same = name == """Zelda Quux\nThe Wrens"""\nreplan("look")')
        audited = await ann.named("bo", "auditor").events(run)
    assert run["answer"] == "Zelda Quux\nThe Wrens"
    assert "Wrens" not in model.requests[0].text
    assert "Wrens" not in json.dumps(audited)
