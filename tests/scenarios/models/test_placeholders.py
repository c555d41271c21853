"""A placeholder means one value, to models and to plans, and is never sent to a tool."""

import pytest

from sayso.contracts.roles import User
from tests.support import address_book as book
from tests.support.scripted_model import fenced
from tests.support.world import Client, codes

pytestmark = pytest.mark.anyio

EMAIL, HOME = "canary@example.com", "the wrens by the old pump"
VISA, MASTERCARD = "4111 1111 1111 1111", "5555555555554444"


@pytest.fixture(autouse=True)
def _book(world):
    book.add_to(world)


async def test_each_card_has_its_own_placeholder_through_a_conversation(world):
    book.pages.update(a={"card": VISA}, b={"card_number": int(MASTERCARD)})
    cards = 'a = book.page(name="a").card\nb = book.page(name="b").card_number\n'
    async with world.serving() as ann:
        first = await ann.run('answer(book.page(name="b").card_number)', conversation_id="c")
        both = await ann.run(cards + 'answer(f"{a} {b}")', conversation_id="c")
        compared = await ann.run(cards + "book.ship(to=str(a == b))", conversation_id="c")
        stored = str([await world.deps.journals.read(r["id"]) for r in (first, both)])
    assert first["answer"] == "<CREDIT_CARD_1>"
    assert both["answer"] == "<CREDIT_CARD_2> <CREDIT_CARD_1>"
    assert (compared["outcome"], book.received) == ("EXECUTION_BLOCKED", [])
    assert "card number, which was destroyed" in compared["answer"]
    assert not [each for each in (VISA, VISA.replace(" ", ""), MASTERCARD) if each in stored]


async def test_an_id_is_kept_and_no_part_of_a_placeholder_is_taken_for_one(world):
    book.pages.update(a={"text": "Created post 4917043659912707."}, b={"text": f"Charged {VISA}."})
    plan = r'book.search(query=match("(\\d+)", book.page(name="%s").text)[1])'
    async with world.serving() as ann:
        outcomes = [(await ann.run(plan % name))["outcome"] for name in "ab"]
    assert (outcomes, book.received) == (["ANSWERED", "EXECUTION_BLOCKED"], ["4917043659912707"])


async def test_a_mangled_placeholder_is_refused_and_a_lookalike_is_text(world):
    mangled = [
        *("EMAIL_ADDRESS_1", "[EMAIL_ADDRESS_1]", "{{email_address_1}}", "< EMAIL_ADDRESS_1 >"),
        *(
            "<Email Address 1>",
            "&lt;EMAIL_ADDRESS_1&gt;",
            "%3CEMAIL_ADDRESS_1%3E",
            "<EMAIL_ADDRESS>",
        ),
        *(r"<EMAIL\_ADDRESS\_1>", "mailto:<EMAIL_ADDRESS_1", "email_address_1", "<EMAIL_ADDRESS1>"),
        *("PHONE_NUMBER_2", "CREDIT_CARD_1", "<PERSONAL>", "<untrusted str>"),
        *("<EMAIL_1>", "<USER_EMAIL_ADDRESS_1>"),
    ]
    plans = [f"book.ship(to={each!r})" for each in mangled]
    plans.append('for n in [1]:\n    book.ship(to=f"<EMAIL_ADDRESS_{n}>")')
    plain = ["I changed my email address 1 day ago", "person 1", "<ROW_1>", "API_KEY_2"]
    async with world.serving() as ann:
        for plan in plans:
            assert "personal_data" in codes(await ann.run(plan, f"to {EMAIL}")), plan
        for text in plain:
            await ann.run(f"book.search(query={text!r})", f"{EMAIL} asks about API_KEY_2")
    assert book.received == plain


async def test_the_planner_and_the_reader_get_to_mend_a_mangled_placeholder(world, model):
    plan = 'book.ship(to=extract("<EMAIL_ADDRESS_1>", "Who?", to="str").to)'
    model.say("planner", fenced('book.ship(to="EMAIL_ADDRESS_1")'), fenced(plan))
    model.say("reader", '{"to": "EMAIL_ADDRESS_1"}', '{"to": "<EMAIL_ADDRESS_1>"}')
    async with world.serving() as ann:
        await ann.run(None, f"write to {EMAIL}")
    assert book.received == [EMAIL]


async def test_the_planner_sees_its_own_literals_as_it_wrote_them(world, model):
    book.add_to(world, personal=["nickname"])
    book.pages["me"] = {"nickname": "Gift"}
    lines = [
        'kind = "gift"',
        f'book.ship(to="{HOME}")',
        'me = book.page(name="me")',
        'replan("on")',
    ]
    model.say("planner", fenced("\n".join(lines)), fenced("pass"))
    async with world.serving() as ann:
        run = await ann.run(None, f"send it to {HOME}")
        audited = await ann.named("cy", "auditor").events(run)
    first, second = (each.text for each in model.requests)
    assert f"## Request\nsend it to {HOME}" in first
    assert f"## Request\nsend it to {HOME}" in second
    assert [second.count(line) for line in lines[:2]] == [2, 2]  # In its plan, and in what it left.
    assert '"nickname": "<PERSON' in second
    assert "wrens" not in str(audited)


async def test_a_name_in_the_claims_is_masked_by_its_parts_and_blocks_nothing(world, model):
    model.say("planner", fenced('book.search(query="mugs for <PERSON_2>")'))
    async with world.serving() as ann:
        user = User(id="bo", roles=("customer",), claims={"name": "Xqora van Zyxel"})
        run = await Client(ann.http, ann.tokens, user).run(None, "mugs for xqora, in a van")
        audited = await ann.named("cy", "auditor").events(run)
    assert "mugs for <PERSON_2>, in a van" in model.requests[0].text
    assert book.received == ["mugs for Xqora"]
    assert "xqora" not in str(audited).lower()
