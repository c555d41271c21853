"""A bomb is a short plan that would use unbounded time or memory."""

import json

import pytest

from sayso.language.eval.evaluator import Answer, EvaluationFailed
from sayso.language.limits import TooLarge
from sayso.language.values import dump, lift, load, lower, text_of
from tests.support.plans import checked, progress


def repeated(setup, statement):
    return f"{setup}\nfor _ in range(1000):\n for _ in range(1000):\n  {statement}"


BOMBS = {
    "text repetition": "x = 'a' * 10000000000000000000000",
    "list repetition": "x = [0] * 1000000000",
    "nested repetition": "x = [[0] * 1000] * 1000000",
    "doubling text": repeated("x = 'ab'", "x += x"),
    "doubling list": repeated("x = [1]", "x = x + x"),
    "shared structure": repeated("x = [1]", "x = [x, x]"),
    "shared dicts": "x = 1\n" + "x = {'a': x, 'b': x}\n" * 60,
    "deep nesting": repeated("x = []", "x = [x]"),
    "squaring": repeated("x = 3", "x = x * x"),
    "decimal squaring": repeated("x = 1.5", "x = x * x"),
    "decimal exponent": "x = int(1e308 * 1e308)",
    "long number": "x = int('9' * 1000000)",
    "format width": "x = f'{1:99999999999}'",
    "format precision": "x = f'{1.5:.{999999999}f}'",
    "padding": "x = 'a'.center(99999999999)",
    "replace": "x = ('a' * 100000).replace('a', 'b' * 100000)",
    "replace nothing": "x = ('a' * 100000).replace('', 'b' * 100000)",
    "join": "x = ('a' * 1000000).join(['b'] * 100000)",
    "range": "x = range(1000000000000000000000000)",
    "split": "x = (',' * 4000000).split(',')",
    "letters": "x = list('a' * 4000000)",
    "loops": repeated("", "pass"),
    "comprehension": "r = range(999)\nx = [0 for a in r for b in r for c in r if a < 0]",
    "spreading": "r = [0] * 100000\nx = max(" + "*r, " * 5000 + ")",
    "quadratic sum": "x = sum([[0] * 10] * 20000, [])",
    "appending": repeated("x = []", "x.append(1)"),
    "growing a dict": repeated("x = {}", "x[len(x)] = 1"),
    "comparing": repeated("a = [[0] * 300] * 300\nb = [[0] * 300] * 300", "x = a <= b"),
    "sorting": repeated("r = [(i * 7919 % 1000, i) for i in range(3000)]", "x = sorted(r)"),
    "colliding hashes": repeated(
        "r = [i * 2305843009213693951 for i in range(15000)]", "x = set(r)"
    ),
    "hashing": repeated("t = ((1.5,) * 300,) * 30", "x = {t}"),
    "printing": repeated("r = [1.5] * 10000", "x = str(r)"),
    "escaping": repeated("x = '\\\\'", "x = f'{x!r}'"),
    "searching": repeated("t = 'a' * 29000\np = 'a' * 50 + 'b' + 'a' * 48", "x = p in t"),
    "searching backwards": "x = ('a' * 2000000).rfind('ab' + 'a' * 1000000)",
    "stripping": "x = ('a' * 2000000).strip('b' * 2000000 + 'a')",
    "many prefixes": repeated("t = 'a' * 999\np = ('a' * 998 + 'b',) * 999", "x = t.startswith(p)"),
    "case mapping": repeated("t = 'ß' * 1000000", "x = t.title()"),
    "matching": repeated("t = 'ab' * 5000", "x = match('(a|b)*a(a|b){200}c', t)"),
    "matching groups": repeated("t = 'ab' * 200", "x = match('(.*)' * 200 + '$', t)"),
    "compiling": repeated("n = 0", "n += 1; x = match('\\\\pL{20}' + str(n), '')"),
    "dividing": repeated("", "x = 1e308 % 1.234567e-300"),
    "calls": "x = [shop.read(a=i) for i in range(20000)]",
}


@pytest.mark.parametrize("text", BOMBS.values(), ids=BOMBS)
def test_a_bomb_is_refused_before_it_runs(text):
    plan = f"check(shop.read(), 'passed over')\n{text}"
    assert "over_budget" in {found.code for found in checked(plan).diagnostics}


@pytest.mark.parametrize("text", ["x = 'a' * n", "x = f'{1:{n}}'", "for i in range(n): pass"])
def test_a_bomb_triggered_by_a_result_ends_the_plan(text):
    plan = f"n = shop.read()\n{text}"
    assert not checked(plan).diagnostics
    end = progress(plan, {"s1": 10**12}).end
    assert isinstance(end, EvaluationFailed)
    assert (end.code, end.line) == ("over_budget", 2)


def test_a_check_does_not_swallow_a_bomb():
    assert progress("check('a' * 10000000000, 'm')").end.code == "over_budget"


def test_a_plan_that_is_costly_to_check_is_refused():
    iteration = "".join(f" v{i} = v{i + 1}\n" for i in range(1500))
    start = "".join(f"v{i}=0\n" for i in range(1500))
    [found] = checked(f"{start}v1500 = shop.read()\nfor _ in v1500:\n{iteration}").diagnostics
    assert found.code == "over_budget"


def test_everyday_work_on_thousands_of_rows_is_within_the_limits():
    rows = [{"id": f"p{i}", "price": i * 37 % 501, "kind": f"k{i % 20}"} for i in range(2_500)]
    plan = """
        rows = shop.read()
        counts, cheap = {}, []
        for row in sorted(rows, key=lambda r: r.price):
            counts[row.kind] = counts.get(row.kind, 0) + 1
            if row.price < 250 and row.id.startswith("p"):
                cheap.append(row.id)
        answer(f"{len(cheap)} in {len(counts)}", show=rows)
    """
    end = progress(plan, {"s1": rows}).end
    assert isinstance(end, Answer)
    assert text_of(end.text) == f"{sum(row['price'] < 250 for row in rows)} in 20"


@pytest.mark.parametrize("result", ["x" * 2**20, [0] * 2**19], ids=["text", "numbers"])
def test_a_mebibyte_result_is_admitted(result):
    assert len(json.dumps(result, separators=(",", ":"))) >= 2**20
    assert lower(lift(result)) == result


def test_nesting_is_limited():
    data = 0
    for _ in range(64):
        data = {"a": data}
    assert lower(load(json.loads(json.dumps(dump(lift(data)))))) == data
    with pytest.raises(TooLarge, match="nested"):
        lift([data])
