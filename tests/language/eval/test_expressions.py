from itertools import product

import pytest

from sayso.language.eval.evaluator import CallFailure, evaluate
from sayso.language.syntax.parser import parse_expression
from sayso.language.values import Origin, lift, lower, record, text_of, unknown
from tests.support.plans import AGENTS, results_from, value_of

MARKED = Origin(frozenset({"s1"}), untrusted=True, personal=True)
ROW = record({"id": lift("p1"), "note": lift("42 secret", MARKED)})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.1 + 0.2 == 0.3", "True"),
        ("1 / 3", "0." + "3" * 28),
        ("(10 / 2, -7.5 // 2, -7.5 % 2)", "(5.0, -4.0, 0.5)"),
        ("(round(2.675, 2), round(2.5), f'{19.995:.2f}')", "(2.68, 2, '20.00')"),
        ("f'{2.675:_.2f} {2.675:z.2f} {0.02675:#.2%}'", "2.68 2.68 2.68%"),
        ("1.00000000000000000001 > 1", "True"),
        ("list({3, 1, 2, 1.0})", "[3, 1, 2]"),
        ("{'items': 1}.items", "1"),
        ("[true, false, null]", "[True, False, None]"),
        (r"match('(\d+)(x)?', 'né 12')", "['12', '12', None]"),
        ("match('^b', 'ab')", "None"),
    ],
)
def test_where_plans_differ_from_python(text, expected):
    assert text_of(value_of(text)) == expected


@pytest.mark.parametrize("number", [1234.25, -0.125, 3.0])
def test_a_decimal_is_formatted_like_a_float(number):
    parts = (["", "<", "*^", "0="], ["", "+z"], ["", "#", "0"], ["", "12,"], ["", ".0"], "fF%eg")
    for spec in map("".join, product(*parts)):
        assert value_of("f'{x:{spec}}'", x=number, spec=spec).data == format(number, spec), spec


@pytest.mark.parametrize(
    "text",
    [
        "row",
        "row.note[1:]",
        "f'<{row.note:>20}>'",
        "int(row.note.split()[0]) + 1",
        "str([row])",
        "len(row.note)",
        "'-'.join(row.values())",
        "'a'.replace('a', row.note)",
        "match('[a-z]+', row.note)[0]",
        "[c for c in row.note][0]",
        "list({row.note: 1})[0]",
        "range(int(row.note[:2]))[-1]",
        "'secret' in row.note",
    ],
)
def test_marks_follow_the_data(text):
    assert value_of(text, row=ROW).origin == MARKED


@pytest.mark.parametrize(
    "text",
    [
        "row.id",
        "len(row)",
        "[r.id for r in [row] if 'secret' in r.note]",
        "max([row], key=lambda r: r.note).id",
        "'a' if row.note else 'b'",
        "[row.note, 'a'][1:]",
    ],
)
def test_a_value_that_marked_data_only_selects_is_not_marked(text):
    assert not value_of(text, row=ROW).origin.marked


@pytest.mark.parametrize(
    "text",
    [
        "row[row.note]",
        "row.id[row.note]",
        "int(row.note)",
        "float(row.note)",
        "['a'].index(row.note)",
        "f'{1:{row.note}}'",
        "match(row.note + '(', '')",
        "shop.read(**{row.note: 1}, **{row.note: 2})",
    ],
)
def test_errors_do_not_quote_marked_values(text):
    failure = value_of(text, row=ROW)
    assert isinstance(failure, CallFailure)
    assert not failure.answered
    assert "secret" not in repr(failure)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("False and later", False),
        ("1 or later", 1),
        ("len([later, 2])", 2),
        ("{'a': later, 'b': 2}.b", 2),
        ("any(x for x in [1, later])", True),
        ("1 > 2 > later", False),
    ],
)
def test_what_does_not_need_an_unknown_is_known(text, expected):
    assert lower(value_of(text, later=unknown())) == expected


@pytest.mark.parametrize(
    "text", ["later.a[0] + 1", "later and 1 / 0", "[1][later]", "[*later]", "shop.read(a=later)"]
)
def test_what_needs_an_unknown_is_unknown(text):
    assert not value_of(text, later=unknown()).known


def test_an_expression_waits_for_its_calls_and_passes_their_failures_on():
    def outcome(text, **known):
        return evaluate(parse_expression(text, AGENTS), {}, results_from(known))

    refused, down = CallFailure("no", answered=True), CallFailure("down", answered=False)
    assert outcome("[shop.read(), 1 / 0]") is None
    assert outcome("shop.read() + shop.read()", s1=1, s2=2) == lift(3)
    assert outcome("shop.read()", s1=refused) is refused
    assert outcome("attempt(shop.read().id)", s1=refused) == lift(None)
    assert outcome("attempt(shop.read())", s1=down) is down
