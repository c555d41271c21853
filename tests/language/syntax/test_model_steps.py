"""The built-ins that need a model, from the text to the checker and the evaluator."""

import pytest

from sayso.language.eval.evaluator import Answer, Explain, Replan, look_ahead
from sayso.language.syntax.parser import ParseError, parse_expression, parse_plan
from sayso.language.values import lift, unknown
from tests.support.plans import (
    AGENTS,
    arguments,
    begin,
    checked,
    is_write,
    progress,
    ready,
    results_from,
)

PRODUCT = "p = shop.product(id='a')\n"


def many_fields(count):
    return ", ".join(f"f{number}=str" for number in range(count))


@pytest.mark.parametrize(
    ("text", "args"),
    [
        (
            "extract([1], 'sum', key=int, data='list[str]', note=str | None)",
            {
                "data": [1],
                "instruction": "sum",
                "fields": {"key": "int", "data": "list[str]", "note": "str | None"},
            },
        ),
        (
            "extract(instruction='sum', data=1, max_calls='int')",
            {"data": 1, "instruction": "sum", "fields": {"max_calls": "int"}},
        ),
        (
            "delegate('shop', 'find', id='str')",
            {"agent": "shop", "objective": "find", "max_calls": 5, "fields": {"id": "str"}},
        ),
        (
            "delegate(shop, objective='find', max_calls=20, id=str)",
            {"agent": "shop", "objective": "find", "max_calls": 20, "fields": {"id": "str"}},
        ),
    ],
)
def test_checker_and_evaluator_see_the_same_step(text, args):
    [call], found = progress(text).ready, checked(text)
    [step] = found.steps
    assert not found.diagnostics
    assert call.tool == step.tool == text.partition("(")[0]
    assert arguments(call) == arguments(step) == args


@pytest.mark.parametrize(
    "text",
    [
        "extract(1, a=str)",
        "extract(1, 'i', 2, a=str)",
        "extract(*it, 'i', a=str)",
        "extract(1, 'i', a=str, **it)",
        "extract(1, 'i')",
        f"extract(1, 'i', {many_fields(31)})",
        "extract(1, 'i', a='the size')",
        "extract(1, 'i', a=it.kind)",
        "extract(1, 'i', a=" + "int | " * 2000 + "None)",
        "delegate(it.agent, 'o', a=str)",
        "delegate('<EMAIL_ADDRESS_1>', 'o', a=str)",
        *(f"delegate('shop', 'o', max_calls={n}, a=str)" for n in (0, 21, True, 2.0, "n")),
    ],
    ids=lambda text: text[:50],
)
def test_bad_arguments(text):
    with pytest.raises(ParseError) as raised:
        parse_plan(text, AGENTS)
    [found] = raised.value.diagnostics
    assert found.code == "bad_arguments"
    assert found.hint


def test_thirty_fields_fit():
    [call] = progress(f"extract(1, 'i', {many_fields(30)})").ready
    assert len(arguments(call)["fields"]) == 30


@pytest.mark.parametrize("call", ["extract(1, 'i', a=bool)", "delegate('shop', 'o', a=bool)"])
def test_a_contract_cannot_ask_a_model(call):
    with pytest.raises(ParseError, match="only a plan"):
        parse_expression(f"result.ok and {call}.a", AGENTS)


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("shop.read()\nextract(1, 'i', a=str)\ndelegate('shop', 'o', a=str)", ["s1", "s2", "s3"]),
        ("extract(shop.read(), 'i', a=str)", ["s2"]),
        ("x = [extract(c, 'i', a=str).a for c in 'ab']", ["s1[0]", "s1[1]"]),
        ("extract(1, 'i', a=str)\ncart.write()", ["s1"]),
        ("cart.write()\nextract(1, 'i', a=str)", ["s1"]),
    ],
)
def test_model_steps_are_scheduled_like_reads(text, steps):
    assert ready(text) == steps


@pytest.mark.parametrize(
    ("use", "code"), [("r.size", "unknown_field"), ("len(r.n)", "bad_arguments")]
)
def test_the_result_is_a_closed_record(use, code):
    [found] = checked(f"r = extract(1, 'i', n=int)\nanswer({use})").diagnostics
    assert found.code == code


@pytest.mark.parametrize(
    ("call", "untrusted"),
    [
        ("extract(p.price, 'i', n=int)", False),
        ("extract(p, 'i', n=int)", True),
        ("extract(p.price, p.review, n=int)", True),
        ("delegate('shop', 'o', n=int)", True),
    ],
)
def test_even_a_number_is_as_untrusted_as_what_the_model_read(call, untrusted):
    write = checked(f"{PRODUCT}r = {call}\ncart.add(quantity=r.n)").steps[-1]
    assert write.args["quantity"].origin.untrusted is untrusted
    assert write.steered is untrusted
    assert write.depends_on == ("s2",)


@pytest.mark.parametrize(
    ("last", "end", "complete"),
    [
        ("explain(x, 'why')", Explain(lift([1]), lift("why")), True),
        ("explain(x, instruction=2)", Explain(lift([1]), lift("2")), True),
        ("replan(f'saw {x}')", Replan(lift("saw [1]")), False),
    ],
)
def test_exits(last, end, complete):
    text = f"x = cart.write()\n{last}\ncart.write()"
    done = progress(text, {"s1": [1]})
    assert done.end == end
    assert done.cursor.scope["x"] == lift([1])
    for known in ({}, {"s1": [1]}):
        assert look_ahead(begin(text), results_from(known), is_write).complete is complete
    assert [found.code for found in checked(text).diagnostics] == ["dead_branch"]


@pytest.mark.parametrize("text", ["explain(1)", "explain(instruction='i')", "replan()"])
def test_misused_exits(text):
    [found] = checked(text).diagnostics
    assert found.code == "bad_arguments"


def test_explain_with_a_lost_result_ends_without_a_reply():
    assert progress("explain(cart.write(), 'i')", {"s1": unknown()}).end == Answer(None, None)


def test_a_run_can_still_fail_after_a_replan():
    assert checked("cart.write()\nreplan('look')").steps[0].can_fail_after


def test_model_uses():
    text = "x = extract(1, 'i', a=str)\nif x.a: replan('w')\n"
    text += "explain(delegate('shop', 'o', a=str), 'i')"
    uses = (("extract", 1), ("replan", 2), ("explain", 3), ("delegate", 3))
    assert parse_plan(text, AGENTS).model_uses == uses
