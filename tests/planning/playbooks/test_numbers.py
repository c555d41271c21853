import pytest

from sayso.planning.playbooks.numbers import NUMBER_PARSERS
from sayso.planning.playbooks.words import split

CASES = {
    "int": {
        "0": 0, "1,200": 1200, "Two": 2, "twenty-five": 25, "a dozen": 12, "3x": 3, "x3": 3,
        "two thousand five hundred and one": 2501,
        "-2": None, "2.5": None, ".5": None, "1,5": None, "two two": None, "a": None,
        "9" * 5000: None, "hundred hundred": None, "hundred and": None, "$5": None,
    },
    "ordinal": {
        "first": 1, "2nd": 2, "twenty-third": 23, "last": -1, "second to last": -2,
        "0th": None, "2": None, "to last": None,
    },
    "money": {
        "$100": 10000, "19.99": 1999, "$ 5.5": 550, "19,99 €": 1999, "$1,299.50": 129950,
        "fifty bucks": 5000, "a hundred dollars": 10000, "99 cents": 99, "$1.5k": 150000,
        "-$5": None, "$-5": None, "1.234": None, "dollars": None, "cents": None, "10 pounds": None,
    },
}  # fmt: skip


@pytest.mark.parametrize("kind", CASES)
def test_numbers_as_people_type_them(kind):
    read = {text: NUMBER_PARSERS[kind]([word.text for word in split(text)]) for text in CASES[kind]}
    assert read == CASES[kind]
