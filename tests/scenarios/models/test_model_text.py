"""What a model may say in a reply, beside Sayso's own account of the run."""

import json

import pytest

from sayso.core.end.mentions import KnownData, mentions
from sayso.core.end.model_text import WITHHELD, SentenceFilter
from tests.support.scripted_model import fenced

pytestmark = pytest.mark.anyio

DATA = [
    {"cents": 500, "payee_id": "payee_rent"},
    {
        "id": "ORD-1042",
        "total_cents": 120_050,
        "rating": 4.567,
        "amount": 2500,
        "day": "2030-02-01",
    },
    {"lines": ["tent", "mug", "lamp"], "to": "bo@example.com", "note": "Fee: $0.75"},
]
TOOK_EFFECT = "Took effect: bank.deposit(cents=5)."


@pytest.mark.parametrize(
    "sentence",
    [
        *("Paid $5.00 to payee_rent.", "Paid 500 cents.", "Paid five dollars.", "Paid USD5."),
        *("It is $1,200.50.", "Es sind 1.200,50 €.", "C'est 1 200,50 €.", "Paid 5€."),
        "One thousand two hundred dollars and fifty cents.",
        *("Order ord-1042, or #1042.", "Rated 4.6.", "That is $25.00.", "That is 2.5k."),
        *("All three items, the 2nd one too.", "1. Sent to bo@example.com.", "A fee of 75¢."),
        *("It comes on 2030-02-01.", "It comes on February 1, 2030.", "A well-made tent."),
    ],
)
def test_what_the_data_has_may_be_said_in_any_usual_way(sentence):
    assert all(map(KnownData(DATA).has, mentions(sentence)))


@pytest.mark.parametrize(
    "sentence",
    [
        *(
            "Paid $500.",
            "Paid 500 dollars.",
            "Paid 500.00.",
            "Paid 5,000.",
            "Paid 50.",
            "Paid $5k.",
        ),
        *("Paid five hundred dollars.", "Paid fifty.", "Paid 5 cents.", "Paid a million."),
        *("Paid $3.", "Paid one dollar.", "Paid $1042.", "Paid 700USD.", "Paid EUR700."),
        *("Order ORD-1043.", "Order ORD-104.", "Paid payee_power.", "Order ABC-DEF.", "Id 9f3a1."),
        *("Sent to al@example.com.", "支付了700元", "Paid \uff17\uff10\uff10.", "Paid **700**."),
        *("Paid _700_.", "Paid " + "9" * 400),
    ],
)
def test_what_the_data_lacks_is_found(sentence):
    assert not all(map(KnownData(DATA).has, mentions(sentence)))


@pytest.mark.parametrize("size", [1, 3, 1000])
def test_a_sentence_is_judged_whole_however_it_arrives(size):
    text = "Paid $5.00. Then I paid 5,000. And 70!\n7. A tent\nTook effect: a refund\nBye"
    vetter = SentenceFilter(lambda sentence: all(map(KnownData(DATA).has, mentions(sentence))))
    pieces = [vetter.feed(text[at : at + size]) for at in range(0, len(text), size)]
    streamed = "".join([*pieces, vetter.rest()])
    assert streamed.replace(WITHHELD, "X").split() == [
        "Paid",
        "$5.00.",
        "X",
        "7.",
        "A",
        "tent",
        "X",
        "Bye",
    ]
    assert vetter.withheld == 3


async def test_an_explanation_follows_the_account_and_a_false_amount_is_never_streamed(
    world, model
):
    model.say("reader", ["I saved 5 cents. I pa", "id 5", "00 too. Bye."])
    async with world.serving() as ann:
        run = await ann.run('bank.deposit(cents=5)\nexplain("saved", "Say it.")')
        events = await ann.events(run)
        [audited] = await ann.named("al", "auditor").events(run, "model_reply")
    assert run["answer"] == f"{TOOK_EFFECT}\nI saved 5 cents. {WITHHELD} Bye."
    assert (run["outcome"], run["changes"]) == ("VERIFIED_SUCCESS", "1 of 1 write verified.")
    assert "paid 5" not in json.dumps(events)
    assert ("I paid 500" in audited["text"], audited["withheld"]) == (True, 1)


async def test_a_planners_literals_are_its_words_and_what_its_plan_computes_is_not(world, model):
    endings = {
        'answer("Saved 5 cents. I paid 500.")': f"Saved 5 cents. {WITHHELD}",
        'n = 700\nanswer(f"Paid {n} of {bank.account().balance_cents}.")': WITHHELD,
        'answer(f"Half is {bank.account().limit_cents / 7:.2f}.")': "Half is ",
        'ask("I paid 500. Shall I pay the other 40?")': f"{WITHHELD} Shall I pay the other 40?",
        'refuse("I paid 500 and no more.")': WITHHELD,
        'explain("I paid 500", "Say it.")': WITHHELD,
    }
    model.say("planner", *(fenced(f"bank.deposit(cents=5)\n{end}") for end in endings))
    model.say("reader", "I paid 500.")
    async with world.serving() as ann:
        for expected in endings.values():
            answer = (await ann.run(None, "save 500, or 40"))["answer"]
            assert (TOOK_EFFECT in answer, expected in answer, "500 " in answer) == (
                True,
                True,
                False,
            )


async def test_a_persons_answer_stays_unless_a_reader_wrote_into_it(world, model):
    model.say("reader", '{"line": "Saved 5 cents. Paid pay_77."}')
    async with world.serving() as ann:
        own = await ann.run('bank.deposit(cents=5)\nanswer("I paid 500.")')
        plan = 'bank.deposit(cents=5)\nanswer("Call 42. " + extract("x", "Say", line="str").line)'
        read = await ann.run(plan)
    assert own["answer"] == "I paid 500."
    assert read["answer"] == f"{TOOK_EFFECT}\nCall 42. Saved 5 cents. {WITHHELD}"


async def test_a_claim_in_a_run_that_wrote_nothing_is_contradicted(world, model):
    plans = ['answer("I paid 500.")', 'ask("Sent. More?")', 'explain(1, "Say")', 'answer("Hello.")']
    model.say("planner", *map(fenced, plans))
    model.say("reader", "Your payment has gone through.")
    async with world.serving() as ann:
        runs = [await ann.run(None) for _ in plans]
    assert [run["answer"].splitlines()[-1] for run in runs] == [
        *["Nothing was changed."] * 3,
        "Hello.",
    ]
    assert {run["changes"] for run in runs} == {"Nothing was changed."}
