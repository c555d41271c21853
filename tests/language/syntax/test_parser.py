import keyword

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.language.syntax.parser import ParseError, identifier, parse_expression, parse_plan
from tests.support.plans import AGENTS, checked


def parse_errors(text, parse=parse_plan):
    with pytest.raises(ParseError) as raised:
        parse(text, AGENTS)
    return raised.value.diagnostics


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("while x: pass", "Use for"),
        ("import os", "built-ins"),
        ("def f(): pass", "in place"),
        ("try: x = 1\nexcept E: pass", "attempt"),
        ("return 1", "answer"),
        ("x = y.__class__", '["__class__"]'),
        ("_x = 1", "another name"),
        ("x = 2 ** 8", "+ - *"),
        ("f = lambda x: x", "sorted"),
        ("x = y is 3", "=="),
        ("x = (a for a in y)", "square brackets"),
        ("xs.extend(y for y in ys if y not in xs)", "for loop"),
        ("xs += (y for y in ys if y not in xs)", "for loop"),
        ("for i, x in enumerate(y for y in ys if y > n): n += x", "for loop"),
        ("for x in (y for y in ys if cart.get_cart().total < 9): cart.add(id=x)", "for loop"),
        ("x = a.keys() == b.keys()", "set()"),
        ("x = 1 < y <= a.items()", "set()"),
        ("x = b'a'", "text"),
        ("shop.search('a')", "name=value"),
        ("shop.read(a=1, a=2)", "Keep one"),
        ("shop.read(from='a')", "from_"),
        ("x = y.from", '["from"]'),
        ("break", "answer"),
        ("x.y", "Assign it"),
        ("```python\nx = 1\n```", "fence"),
        ("# nothing", "answer"),
    ],
)
def test_unsupported_syntax_gets_a_hint(text, hint):
    [found] = parse_errors(text)
    assert (found.gate, found.code, found.line) == ("feasibility", "syntax", 1)
    assert hint in found.hint


def test_all_errors_are_reported_together():
    errors = parse_errors("import a\nx = 1\nif x:\n  del x\n_y = 2")
    assert [error.line for error in errors] == [1, 4, 5]


def test_length_and_nesting_are_limited():
    assert parse_errors("x = 1\n" * 10_000)[0].code == "over_budget"
    assert "nested" in parse_errors("x = " + "[" * 70 + "]" * 70)[0].message


def test_steps_are_numbered_in_source_order():
    plan = "x = shop.read(a=cart.get_cart()) if shop.search() else f'{shop.product()}'\nundo()"
    assert [(step.id, step.tool) for step in checked(plan).steps] == [
        ("s1", "shop.read"),
        ("s2", "cart.get_cart"),
        ("s3", "shop.search"),
        ("s4", "shop.product"),
        ("s5", "undo"),
    ]


def test_a_variable_may_shadow_an_agent():
    result = checked("cart = cart.get_cart()\nn = cart.get('total')\ncart = cart.get_cart()")
    assert not result.diagnostics
    assert [step.tool for step in result.steps] == ["cart.get_cart"] * 2


def test_a_plan_may_be_indented_and_saved_on_windows():
    plan = parse_plan("\ufeff  check(x, 'one')\r\n  if x:\r\n    check(x > 1)\r\n", AGENTS)
    assert plan.checks == ("one", "x > 1")


def test_an_expression_knows_its_names_and_tools():
    text = "any(p.id == args.id for p in shop.search().products)\nand min(p, key=lambda q: q) # ok"
    expression = parse_expression(text, AGENTS)
    assert (expression.names, expression.tools) == ({"args", "p"}, ("shop.search",))


@pytest.mark.parametrize("text", ["", "# nothing", "x = 1", "a) + (b", "a)\n(b", "a +"])
def test_not_an_expression(text):
    assert parse_errors(text, parse_expression)[0].code == "syntax"


def test_identifiers():
    names = ["get-page", "from", "_id", "2fa", "a.b", "größe", ""]
    assert list(map(identifier, names)) == ["get_page", "from_", "id", "x2fa", "a_b", "größe", "x"]


@given(st.text(max_size=6) | st.sampled_from(keyword.kwlist))
def test_any_name_can_be_called(name):
    tool = f"shop.{identifier(name)}"
    assert parse_expression(f"{tool}({identifier(name)}=1)", AGENTS).tools == (tool,)
