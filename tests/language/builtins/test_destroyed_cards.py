"""Plans over texts whose card numbers were destroyed on arrival."""

import pytest

from sayso.language.eval.evaluator import CallFailure
from sayso.language.values import lower
from tests.support.plans import value_of

NOTE = "Ticket 17: Refund <CREDIT_CARD_1> today"
GIVEN = {
    "card": "<CREDIT_CARD_1>",
    "alike": "<CREDIT_CARD_1>",
    "other": "<CREDIT_CARD_2>",
    "post": "Created <CREDIT_CARD_1>.",
    "note": NOTE,
    "rows": [{"id": 2, "card": "<CREDIT_CARD_1>"}, {"id": 1, "card": "<CREDIT_CARD_2>"}],
    "by_card": {"<CREDIT_CARD_1>": 5, "total": 9},
}


@pytest.mark.parametrize(
    "text",
    [
        *("card == other", "card == alike", "card != '4917043659912707'", "card < other"),
        *(
            "card in note",
            "other in [card]",
            "'1111' in card",
            "'5' in card",
            "'Refund 42' in note",
        ),
        *("card[-4:]", "card[0]", "note[:20]", "card[::-1]", "f'{card:.6}'", "list(card)"),
        *("len(card)", "len(note)", "int(card)", "float(card)", "card.isdigit()"),
        *("card.startswith('62')", "card.endswith(('4242', 'x'))", "card.split()[-1]"),
        *("note.find('today')", "card.lower()[-2:]", "card.replace('1', '*')"),
        *(r"match('(\\d+)', post)", "match('4242$', card)", "int(post.split()[1][:-1])"),
        *("{card, other}", "{r.card: r.id for r in rows}", "sorted([card, other])"),
        *("max(rows, key=lambda r: r.card)", "[card].count(other)", "str(rows)[-8:]"),
        *("by_card[card]", "by_card.get('4917043659912707')", "{'c': card} == {'c': other}"),
    ],
)
def test_what_depends_on_the_number_stops(text):
    failure = value_of(text, **GIVEN)
    assert isinstance(failure, CallFailure)
    assert "card number, which was destroyed" in failure.message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("'<CREDIT_CARD_' in note", True),
        ("'CREDIT_CARD' not in note", False),
        ("f'Paid with {card:>16}'", "Paid with  <CREDIT_CARD_1>"),
        ("', '.join([card, other])", "<CREDIT_CARD_1>, <CREDIT_CARD_2>"),
        ("(bool(card), card == '', card is None, note == 'paid')", [True, False, False, False]),
        ("('refund' in note.lower(), 'CARD' in note, 'Ticket 17' in note)", [True, False, True]),
        ("note.lower()", "ticket 17: refund <CREDIT_CARD_1> today"),
        ("note.split()[3:]", ["<CREDIT_CARD_1>", "today"]),
        ("(note[:9], note[-5:], note[:500])", ["Ticket 17", "today", NOTE]),
        (r"int(match('Ticket (\\d+)', note)[1])", 17),
        ("f'{card} or {other}'.split(' or ')", ["<CREDIT_CARD_1>", "<CREDIT_CARD_2>"]),
        ("[r.card for r in sorted(rows, key=lambda r: r.id)][0]", "<CREDIT_CARD_2>"),
        ("[r.id for r in rows if r != rows[0]]", [1]),
        ("(len(rows), by_card.total, by_card.get('x'))", [2, 9, None]),
    ],
)
def test_what_does_not_depend_on_the_number_works(text, expected):
    assert lower(value_of(text, **GIVEN)) == expected
