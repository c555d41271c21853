"""Personal data reaches models as placeholders, and tools only where a contract accepts it."""

import re

import pytest

from sayso.contracts.roles import User
from tests.support import address_book, post_office
from tests.support.scripted_model import fenced
from tests.support.world import Client, codes

pytestmark = pytest.mark.anyio

EMAIL, ADDRESS = "canary@example.com", "12 Mill Lane, Leeds"


@pytest.fixture(autouse=True)
def received(world):
    send = {"effect": "write", "approval": [], "accepts_personal": ["envelope"]}
    tools = {"send": send, "profile": {"effect": "read", "personal": ["nickname"]}}
    post = {"python": "tests.support.post_office:server", "trusted": True, "tools": tools}
    world.configuration["agents"] = {"post": post}
    world.configuration["roles"]["customer"].append("post:*")
    world.configuration["limits"] = {"revisions": 0, "replans": 0}
    post_office.received.clear()
    return post_office.received


async def test_a_placeholder_is_restored_at_any_depth_where_it_is_allowed(world, model, received):
    plan = 'post.send(envelope={"to": [{"line": "c/o <EMAIL_ADDRESS_1>"}]})'
    model.say("planner", fenced(plan))
    async with world.serving() as ann:
        run = await ann.run(None, f"write to {EMAIL}")
        audited = await ann.named("cy", "auditor").events(run)
    assert received == [{"envelope": {"to": [{"line": f"c/o {EMAIL}"}]}, "subject": ""}]
    assert EMAIL not in model.requests[0].text + str(audited)
    assert EMAIL in run["goal"]["intent"]


@pytest.mark.parametrize("mode", ["auto", "dry_run"])
async def test_an_argument_cannot_pass_for_one_that_is_still_unknown(world, mode):
    plan = 'post.send(envelope={"$unknown": f"Flat {len(post.profile().order_id)}, The Wrens"})'
    async with world.serving() as ann:
        run = await ann.run(plan, mode=mode)
        audited = await ann.named("cy", "auditor").events(run)
    assert "Flat 16" in str(run)
    assert "Flat 16" not in str(audited)


@pytest.mark.parametrize(
    "plan",
    [
        'post.send(envelope={}, subject="<EMAIL_ADDRESS_1>")',
        'post.send(envelope={}, subject="<EMAIL_ADDRESS_1>".split("@")[0])',
        f'post.send(envelope={{}}, subject="{EMAIL}")',
        'post.send(envelope={"to": "<EMAIL_ADDRESS_2>"})',
        'post.send(envelope={"pay": "<CREDIT_CARD_1>"})',
        "post.send(envelope={}, subject=post.profile().nickname)",
        "post.send(envelope={}, subject=post.profile().note[:20])",
    ],
)
async def test_a_placeholder_is_refused_elsewhere_or_if_invented(world, model, received, plan):
    model.say("planner", fenced(plan))
    async with world.serving() as ann:
        run = await ann.run(None, f"write to {EMAIL}")
    assert (codes(run), received) == (["personal_data"], [])


async def test_placeholders_are_stable_and_plans_compare_real_values(world, model):
    model.say(
        "planner",
        fenced('p = post.profile()\nloud = p.nickname[:5].upper()\nreplan("look")'),
        fenced("answer(str('<EMAIL_ADDRESS_2>' in p.note) + ' <PERSON_1>')"),
        fenced('answer("<EMAIL_ADDRESS_1>")'),
    )
    async with world.serving() as ann:
        first = await ann.run(None, f"I am {EMAIL}", conversation_id="c")
        second = await ann.run(None, "is it kept@example.org?", conversation_id="c")
    assert (first["answer"], second["answer"]) == ("True Quillfeather", EMAIL)
    assert "is it <EMAIL_ADDRESS_2>?" in model.requests[2].text
    seen = " ".join(each.text for each in model.requests).lower()
    assert not [word for word in ("canary", "kept@", "quill", "4111") if word in seen]
    assert post_office.PROFILE["order_id"] in seen  # It is an id, though it would pass for a card.


async def test_an_address_split_across_chunks_does_not_leak(world, model):
    model.say("reader", ["It goes to <STR", "EET_ADDR", "ESS_1", "> if 1 <", " 2. <"])
    async with world.serving() as ann:
        run = await ann.run(f'explain("{ADDRESS}", "Where?")', f"send it to {ADDRESS}")
        audited = await ann.named("cy", "auditor").events(run)
    assert run["answer"] == f"It goes to {ADDRESS} if 1 < 2. <"
    assert "Mill" not in model.requests[0].text + str(audited)


@pytest.mark.parametrize("card", ["2223 0031 2200 3222", "6205500000000000004"])
async def test_a_card_is_masked_for_good_and_ids_and_timestamps_are_not(world, model, card):
    model.say("planner", fenced('answer("no")'))
    async with world.serving() as ann:
        run = await ann.run(None, f"pay order #W2378156 of 1766620800000 with {card}")
        journal = await world.deps.journals.read(run["id"])
    assert "pay order #W2378156 of 1766620800000 with <CREDIT_CARD_1>" in model.requests[0].text
    assert card not in str(journal)


async def test_what_is_remembered_stays_personal_in_another_conversation(world, model, received):
    model.say("planner", fenced("post.send(envelope={}, subject=memory.me)"))
    async with world.serving() as ann:
        await ann.run("remember(me=post.profile().nickname)")
        run = await ann.run(None, "sign it")
    assert (codes(run), received) == (["personal_data"], [])
    assert '"me": "<PERSONAL_1>"' in model.requests[0].text


async def test_a_claim_is_screened_like_any_other_text(world, model):
    model.say("planner", fenced("answer(mine)"))
    async with world.serving() as ann:
        user = User(id="bo", roles=("customer",), claims={"email": EMAIL})
        bo = Client(ann.http, ann.tokens, user)
        run = await bo.run('mine = user.claims["email"]\nreplan("look")')
        audited = await ann.named("cy", "auditor").events(run)
    assert run["answer"] == EMAIL
    assert EMAIL not in model.requests[0].text + str(audited)


async def test_a_conversation_forgets_no_value_that_it_still_quotes(world, model, monkeypatch):
    monkeypatch.setattr("sayso.core.request.REMEMBERED_SECRETS", 1)
    model.say("planner", fenced("pass"))
    async with world.serving() as ann:
        await ann.run("post.profile()", f"I am {EMAIL}", conversation_id="c")
        await ann.run(None, conversation_id="c")
    assert "User: I am <EMAIL_ADDRESS_1>" in model.requests[0].text


async def test_half_a_character_in_a_tools_json_can_be_screened_and_shown(world):
    world.configuration["agents"]["post"]["tools"]["notice"] = {"effect": "read"}
    async with world.serving() as ann:
        run = await ann.run("answer(post.notice().text)")
    assert run["answer"] == "half of ?"


async def test_short_numbers_and_cells_reach_a_tool_but_no_model_or_auditor(world, model):
    address_book.add_to(world, personal=["age", "buyer"])
    address_book.pages["a"] = {
        "age": 47,
        "card": {"cvv": 737, "pin_code": "4821"},
        "table": {
            "columns": ["phone", "buyer", "state"],
            "rows": [["2025550143", "Quuxington", "open"]],
        },
    }
    send = 'book.search(query=f"{page.card.cvv} {page.card.pin_code}")'
    model.say("planner", fenced('page = book.page(name="a")\nreplan("look")'), fenced(send))
    async with world.serving() as ann:
        run = await ann.run(None, "look")
        audited = await ann.named("cy", "auditor").events(run, "tool_result")
    assert address_book.received == ["737 4821"]
    for seen in (model.requests[-1].text.partition("page = {")[2], str(audited[0]["result"])):
        assert not re.findall(r"\b(?:47|737|4821|2025550143|Quuxington)\b", seen)
        assert re.search(r"\Wopen\W]]", seen)
