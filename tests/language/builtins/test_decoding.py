"""`json` and `literal`."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.language.eval.evaluator import CallFailure
from sayso.language.values import Origin, lift, literal_of, lower
from tests.support.plans import checked, value_of

SCALARS = st.none() | st.booleans() | st.integers() | st.text() | st.floats(-1e300, 1e300)
DATA = st.recursive(SCALARS, lambda x: st.lists(x) | st.dictionaries(st.text(), x), max_leaves=10)


@settings(max_examples=60)
@given(DATA)
def test_what_python_writes_is_read_back(data):
    assert value_of("json(x)", x=json.dumps(data)) == lift(data)
    assert value_of("literal(x)", x=repr(data)) == lift(data)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "[(1,), (2), (), {3}, set(), {}, {4: -5e-1},]",
            "[(1,), 2, (), {3}, set(), {}, {4: -0.5}]",
        ),
        ("\ufeff [b'\\x00a', nan, -inf]\r\n", "['0061', None, None]"),
        ("'\\ud800'", "'?'"),
    ],
)
def test_pythons_other_forms(text, expected):
    assert literal_of(value_of("literal(x)", x=text)) == expected


@pytest.mark.parametrize("read", ["json", "literal"])
def test_fractions_keep_their_digits_and_parts_their_marks(read):
    assert value_of(f"{read}('0.12345678901234567891') - 0.1 == 0.02345678901234567891").data
    text = lift('{"a": [1]}', Origin(untrusted=True, personal=True))
    for part in ("{}.a[0]", "list({})[0]"):
        assert value_of(part.format(f"{read}(x)"), x=text).origin == text.origin
    steps = checked(f"cart.write(a={read}(shop.product(id='1').review).a[0])").steps
    [write] = (step for step in steps if step.tool == "cart.write")
    assert write.args["a"].origin.untrusted


@pytest.mark.parametrize("read", ["json", "literal"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "was given text that is not") for text in ("", "[1 2]", "[1", "1 1", "{1: 2, 3}")),
        *((text, "was given text that is not") for text in ("secret()", "f'{1}'", "1+1", "[,]")),
        pytest.param("[" * 100_000, "nested at most", id="deep"),
        pytest.param("[" + "0," * 400_000 + "0]", "too much work", id="long"),
        ("1e999", "308 digits"),
        ("[<CREDIT_CARD_1>]", "card number"),
        (None, "does not work on None"),
    ],
)
def test_bad_text_is_an_error_that_does_not_quote_it(read, text, cause):
    failure = value_of(f"{read}(x)", x=text)
    assert isinstance(failure, CallFailure), lower(failure)
    assert cause in failure.message
    assert "secret" not in failure.message
