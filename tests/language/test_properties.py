"""Properties of every plan, tested on generated plans."""

import warnings
import zlib
from collections import Counter
from random import Random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sayso.language.eval.evaluator import Answer, CallFailure, EvaluationFailed, advance, look_ahead
from sayso.language.syntax.parser import ParseError, parse_expression
from sayso.language.values import Origin, lift, lower, text_of
from tests.support.plan_grammar import SIMPLE, Grammar
from tests.support.plans import AGENTS, arguments, begin, checked, is_write, progress, value_of

EVERYTHING = "\nanswer(str([n, m, s, xs, ys, d, kept]))"


def in_cpython(text):
    replies = []
    try:
        with warnings.catch_warnings(action="ignore"):
            exec(text, {"answer": replies.append})
    except (ArithmeticError, LookupError, TypeError, ValueError, AttributeError):
        return None
    return replies[0]


def errors_in(text):
    return {found.code for found in checked(text).diagnostics if found.severity == "error"}


def compare_with_cpython(seeds, muddle):
    seen = Counter()
    for seed in seeds:
        text = Grammar(Random(seed), muddle=muddle).plan(3) + EVERYTHING
        errors = errors_in(text)
        if errors & {"shared_mutation", "over_budget"}:  # CPython has no guard against a bomb
            continue
        end, expected = progress(text).end, in_cpython(text)
        assert (text_of(end.text) if isinstance(end, Answer) else None) == expected, text
        if expected is None:
            assert errors, f"the checker missed a certain error:\n{text}"
        elif not muddle:
            assert not errors, f"the checker refused a valid plan:\n{text}"
        seen["error" if expected is None else "value"] += 1
    return seen


@pytest.mark.parametrize("muddle", [0, 0.05])
def test_tool_free_plans_mean_what_they_mean_in_cpython(muddle):
    seen = compare_with_cpython(range(250), muddle)
    assert seen["value"] > 60
    assert seen["error"] > 20


@pytest.mark.slow
def test_many_more_plans_agree_with_cpython():
    assert compare_with_cpython(range(250, 1_250), muddle=0)["value"] > 350


TOKENS = """x y _z shop cart . read add ( ) [ ] { } , : = == + * ** - 1 2.5 1e999 'a' f'{x}' if else
    for in not is lambda None key= answer check attempt undo len min append get break \\ # ; é"""
fragments = st.lists(st.sampled_from([*TOKENS.split(), " ", " ", "\n", "\n    "]), max_size=14)


def assert_no_crash(text):
    """Assert that no stage raises anything but `ParseError`. Return whether the text is a plan."""
    try:
        parse_expression(text, AGENTS)
        value_of(text, x=[1], y=None)
    except ParseError as invalid:
        assert invalid.diagnostics
    try:
        diagnostics = checked(text, x=[1], y=None).diagnostics
        step = progress(text, x=[1], y=None)
        assert bool(step.ready) != bool(step.end)
    except ParseError as invalid:
        diagnostics, step = invalid.diagnostics, None
        assert diagnostics
    assert all(found.line and found.hint and found.message for found in diagnostics)
    return step is not None


@given(st.text(st.characters(), max_size=40) | fragments.map("".join))
@settings(max_examples=300)
@example("\0")
@example("'\ud800'")
@example("x = '\\ud800'")
@example("x = " + "9" * 5_000)
@example("x = 0x" + "f" * 5_000)
@example("x = " + "-" * 20_000 + "1")
@example("x = " + "1+" * 20_000 + "1")
@example("x = " + "[" * 5_000 + "]" * 5_000)
@example("x = y" + ".a" * 20_000)
@example("x = [1 " + "for a in x " * 2_000 + "]")
@example("if x: pass\n" + "elif x: pass\n" * 2_000)
@example("x = f'{x:{y:{x}}}'")
@example("x = f'{shop.read(a=~" + "-" * 900 + "1)}'")
@example("x = min(x, key=len, key=len)")
def test_any_text_gives_diagnostics_or_a_plan(text):
    assert_no_crash(text)


def test_a_damaged_plan_gives_diagnostics_or_a_plan():
    parsed = 0
    for seed in range(400):
        random = Random(seed)
        words = plan_with_tools(random, muddle=0.2).split(" ")
        words[random.randrange(len(words))] = random.choice([*words, *TOKENS.split()])
        parsed += assert_no_crash(" ".join(words))
    assert 20 < parsed < 380, "The damage must leave some plans valid, and some not."


def plan_with_tools(random, muddle=0.0):
    statements = """n = shop.read(a=<int>); m = shop.read(); cart.write(a=<int>, b=[<int>, 1]);
        m = cart.write(a=<any>); cart.write(**<dict>); check(<int> != 1, 'not one');
        xs = [shop.read(a=i) for i in <ints>]; if <int> == 2: answer(s)"""
    reads = ["shop.read(a=<int>)", "(attempt(shop.read(a=<int>)) or 0)"] * 4
    statements = ";".join([statements] * 3 + [SIMPLE])
    return Grammar(random, statements, muddle, int=reads).plan(5) + EVERYTHING


def run(text, random):
    """Answer the ready calls in a random order. Results depend on the writes that came before."""
    cursor, known, writes, lookaheads, in_flight = begin(text), {}, [], [], {}

    def results(call):
        return known.get(call.step)

    while not (step := advance(cursor, results, is_write)).end:
        cursor = step.cursor if random.random() < 0.8 else cursor
        lookaheads.append((len(writes), look_ahead(cursor, results, is_write)))
        in_flight |= {call.step: call for call in step.ready}
        for name in random.sample(sorted(in_flight), random.randint(1, min(2, len(in_flight)))):
            call = in_flight.pop(name)
            if is_write(call.tool):
                assert step.ready == (call,)
                writes.append(call)
            number = zlib.crc32(repr((name, arguments(call), len(writes))).encode()) % 23
            failure = CallFailure("no", answered=number == 1) if number < 2 else None
            known[name] = failure or lift(number % 4, Origin(frozenset({name})))
    return writes, step, lookaheads


def as_shown(shown, sent):
    if shown.known:
        return lower(shown) == lower(sent)
    if not isinstance(shown.data, list):
        return True
    return all(as_shown(*pair) for pair in zip(shown.data, sent.data, strict=True))


def check_orders(seeds):
    seen = Counter()
    for seed in seeds:
        text = plan_with_tools(Random(seed))
        runs = [run(text, Random(order)) for order in range(3)]
        for writes, last, lookaheads in runs:
            assert (writes, last.end, last.passed_checks) == (
                runs[0][0],
                runs[0][1].end,
                runs[0][1].passed_checks,
            )
            for done, lookahead in lookaheads:
                for shown, sent in zip(lookahead.writes, writes[done:], strict=False):
                    assert (shown.step, shown.args.keys()) == (sent.step, sent.args.keys()), text
                    assert all(as_shown(shown.args[k], sent.args[k]) for k in sent.args), text
                    seen["previewed"] += 1
                assert not lookahead.complete or len(writes) <= done + len(lookahead.writes), text
                assert not (lookahead.error and isinstance(last.end, Answer)), text
        seen["errors"] += isinstance(runs[0][1].end, EvaluationFailed)
    return seen


def test_arrival_order_changes_nothing_and_writes_match_the_lookahead():
    seen = check_orders(range(250))
    assert seen["previewed"] > 500
    assert seen["errors"] > 10


@pytest.mark.slow
def test_many_more_arrival_orders():
    assert check_orders(range(250, 1_250))["previewed"] > 2_000
