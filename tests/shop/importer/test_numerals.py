from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso_shop.importer.numerals import NumberParser
from sayso_shop.importer.report import InvalidRow
from sayso_shop.importer.rows import Row


def number(text, *others, mark=None):
    return NumberParser([text, *others], mark).read(Row(2, {"price": text}), "price")


@given(
    cents=st.integers(0, 10**10),
    marks=st.sampled_from([",.", ".,", " ,", "\xa0,", "\u202f,", "'.", "\u2019."]),
    layout=st.sampled_from(["{}", "${}", "{} €", "CHF {}", "{} kr", "R$ {}"]),
)
def test_any_notation_with_cents_needs_no_option(cents, marks, layout):
    value = Decimal(cents) / 100
    assert number(layout.format(f"{value:,.2f}".translate(str.maketrans(",.", marks)))) == value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("14.0000", "14"),
        ("0,125", "0.125"),
        (".5", "0.5"),
        ("12,-", "12"),
        ("1.25E+01", "12.5"),
        ("1,23,456.00", "123456"),
        ("1.234.567", "1234567"),
        ("-$3", "-3"),
        ("4 pcs", "4"),
    ],
)
def test_other_notations(text, value):
    assert number(text) == Decimal(value)


@pytest.mark.parametrize(
    "text", ["NaN", "inf", "#REF!", "from 12", "10-12", "1,2,3", "12 50", "5k", "20%", "9" * 99]
)
def test_what_is_no_number(text):
    with pytest.raises(InvalidRow, match="is not a number"):
        number(text)


def test_other_numbers_or_the_option_settle_an_ambiguous_one():
    assert number("1,299", "4.50") == number("1.299", "4,50") == 1299
    assert number("1,299", "4.50", mark="comma") == Decimal("1.299")


@pytest.mark.parametrize("others", ["", "Cup;3\n", "Cup;3,50\nPen;1.50\n"])
def test_an_unsettled_number_stops_the_import(refusal, others):
    message = refusal(f"name;price\nSofa;1,299\n{others}")
    assert "'1,299' on line 2 is ambiguous" in message
    assert "--decimal point for 1299 or --decimal comma for 1.299" in message


def test_currencies_are_not_mixed(read, refusal):
    assert "EUR and USD" in refusal("name,price\nMug,$3\nCup,4 €\n")
    assert len(read("name,price\nMug,$3\nCup,4 USD\n").products) == 2
