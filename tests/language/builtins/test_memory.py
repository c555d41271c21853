"""`remember`, and what a plan may do with the names that it is given."""

import pytest

from sayso.language.check.checker import check_plan
from sayso.language.check.expressions import constant_of
from sayso.language.check.types import ANY, Signature
from sayso.language.eval.evaluator import EvaluationFailed, advance, start
from sayso.language.syntax import tree
from sayso.language.syntax.parser import ParseError, parse_plan
from sayso.language.values import Origin, Value, lift, lower, record, unknown
from tests.support.plans import arguments, begin, checked, is_write, progress, results_from

MARKS = [Origin(untrusted=True), Origin(personal=True)]


def remembered(done):
    return lower(record(done.remembered))


def test_memory_shows_what_was_remembered_and_forgotten():
    text = "remember(size=43, key=1, old=None)\nremember(size=memory.size + 1)\n"
    text += "shop.read(all=memory)"
    before, after = {"old": 1, "kept": 2}, {"kept": 2, "size": 44, "key": 1}
    done = progress(text, memory=before)
    assert remembered(done) == {"size": 44, "key": 1, "old": None}
    assert arguments(done.ready[0]) == {"all": after}
    assert arguments(checked(text, memory=before).steps[0]) == {"all": after}


def test_remember_waits_for_earlier_calls_and_survives_resuming():
    text = "remember(a=1)\nx = shop.read()\nremember(b=2)\nremember(c=x)"
    first = advance(begin(text, memory={}), results_from({}), is_write)
    assert remembered(first) == {"a": 1}
    assert lower(first.cursor.scope["memory"]) == {"a": 1}
    second = advance(first.cursor, results_from({"s1": 3}), is_write)
    assert remembered(second) == {"a": 1, "b": 2, "c": 3}


@pytest.mark.parametrize("middle", ["remember(a=shop.read())", "if shop.read(): remember(a=2)"])
def test_a_read_of_memory_waits_for_an_undecided_remember(middle):
    text = f"{middle}\nshop.read(a=memory.get('a'))"
    assert [call.step for call in progress(text, memory={"a": 1}).ready] == ["s1"]
    assert arguments(progress(text, {"s1": 2}, memory={"a": 1}).ready[0]) == {"a": 2}
    assert not checked(text, memory={"a": 1}).steps[-1].args["a"].known


@pytest.mark.parametrize("last", ["remember(a=x)", "if x: remember(a=1)"])
def test_a_lost_result_is_not_dropped_silently(last):
    done = progress(f"x = cart.write()\n{last}", {"s1": unknown()}, memory={})
    assert done.end.code == "result_lost"
    assert not done.remembered


def test_marks_follow_a_value_through_memory():
    text = "for i in 'ab':\n cart.add(id=memory.a)\n remember(a=shop.product(id=i).review)"
    assert checked(text, memory={"a": "safe"}).steps[0].args["id"].origin.untrusted
    done = progress("remember(a=it)", it=lift("text", MARKS[0]), memory={})
    assert done.remembered["a"].origin.untrusted


def test_a_variable_and_an_agent_may_be_called_memory():
    text = "memory = [memory.get('a')]\nx = memory.search()\nremember(b=2)\nanswer(memory + [x])"
    plan, given = parse_plan(text, frozenset({"memory"})), {"memory": lift({"a": 1})}
    tools = {"memory.search": Signature({}, frozenset(), ANY, write=False)}
    assert not check_plan(plan, tools.get, tools, given).diagnostics
    first = advance(start(plan, given), results_from({}), lambda tool: False)
    done = advance(first.cursor, results_from({"s1": 3}), lambda tool: False)
    assert done.end.text == lift("[1, 3]")
    assert remembered(done) == {"b": 2}


def test_a_missing_name_suggests_get():
    assert "memory.get" in progress("answer(memory.size)", memory={}).end.hint
    [found] = checked("remember(size=None)\nanswer(memory.size)", memory={"size": 1}).diagnostics
    assert "memory.get" in found.hint


@pytest.mark.parametrize("text", ["remember()", "remember('a', b=1)", "remember(a=1, **it)"])
def test_names_are_written_in_the_plan(text):
    with pytest.raises(ParseError) as raised:
        parse_plan(text)
    assert [found.hint for found in raised.value.diagnostics] == ["Write remember(name=value)."]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("shown", "shown.append(1)"),
        ("shown", "shown.extend([1])"),
        ("shown", "shown += [1]"),
        ("shown", "shown[0] = 1"),
        ("memory", "memory['a'] = 1"),
        ("memory", "memory.n += 1"),
    ],
)
def test_a_given_name_is_copied_before_it_is_changed(name, change):
    given = {"shown": [0], "memory": {"n": 1}}
    [found] = checked(f"remember(b=1)\n{change}", **given).diagnostics
    assert found.code == "shared_mutation"
    assert f"{name} = {name}.copy()" in found.hint
    assert not checked(f"{name} = {name}.copy()\n{change}", **given).diagnostics


def test_what_was_remembered_is_shared():
    [found] = checked("xs = []\nremember(a=xs)\nxs.append(1)", memory={}).diagnostics
    assert found.code == "shared_mutation"


@pytest.mark.parametrize("mark", MARKS)
@pytest.mark.parametrize(
    "use",
    [
        "it.secrets",
        "{**it}.secrets",
        "dict(**it).secrets",
        "dict(it).secrets",
        "{}[list(dict(**it))[0]]",
        "{}[it.values()[0]]",
        "[][it.keys()[0]]",
        "int(it.values()[0])",
        "match(it.values()[0], 'a')",
        "f'{1:{it.values()[0]}}'",
        "(it if shop.read() else shop.product()).secrets",
    ],
)
def test_no_message_quotes_a_marked_key_or_value(use, mark):
    text, it = f"answer({use})", lift({"secret_x": "secret_x("}, mark)
    end = progress(text, {"s1": True}, it=it).end
    assert isinstance(end, EvaluationFailed)
    assert "secret_x" not in repr((end, checked(text, it=it).diagnostics))


@pytest.mark.parametrize("mark", MARKS)
def test_the_checker_does_not_quote_a_marked_literal(mark):
    assert constant_of(tree.Constant(1, Value("a"))) == "a"
    assert constant_of(tree.Constant(1, Value("a", mark))) is None
