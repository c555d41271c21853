import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.language.limits import TooLarge
from sayso.language.values import (
    OrderedSet,
    Origin,
    Value,
    dump,
    lift,
    load,
    lower,
    parts_of,
    record,
    text_of,
    unknown,
)

scalars = st.none() | st.booleans() | st.integers() | st.text(max_size=4)
floats = st.floats(allow_nan=False, allow_infinity=False)
keys = st.sampled_from(["a", "from", "is", "float", "$unknown"])
documents = st.recursive(
    scalars | floats, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=8
)
origins = st.builds(Origin, st.frozensets(st.sampled_from(["s1", "s2[0]"])), st.booleans())
leaves = st.builds(Value, scalars | floats.map(lambda number: Decimal(repr(number))), origins)
values = st.recursive(
    leaves | st.builds(unknown, origins),
    lambda inner: st.builds(
        Value,
        st.lists(inner)
        | st.lists(inner).map(tuple)
        | st.lists(leaves).map(OrderedSet)
        | st.dictionaries(leaves, inner),
        origins,
    ),
    max_leaves=6,
)


def everything(value):
    return text_of(value), value.origin, [everything(part) for part in parts_of(value.data)]


@given(documents)
def test_json_survives_lifting_and_prints_as_in_python(document):
    assert lower(lift(document)) == document
    assert text_of(lift(document)) == str(document)


@given(values)
def test_dump_loses_nothing(value):
    assert everything(load(json.loads(json.dumps(dump(value))))) == everything(value)


def test_dump_names_each_origin_once():
    stored = dump(lift([["a", 1]] * 3, Origin(frozenset({"s1"}))))
    assert stored == {"data": [["a", 1]] * 3, "origins": [[["s1"], False, False]]}


def test_each_scalar_and_key_is_marked_by_its_path():
    asked = []

    def mark(path, scalar, is_key):
        asked.append((path, scalar, is_key))
        return Origin(personal=scalar == "x")

    value = lift({"a": [1, "x"]}, Origin(frozenset({"s1"})), mark)
    assert asked == [(("a",), "a", True), (("a", 0), 1, False), (("a", 1), "x", False)]
    assert value.origin == Origin(frozenset({"s1"}), personal=True)
    assert value.data[Value("a")].data[0].origin == Origin(frozenset({"s1"}))


def test_a_container_may_hold_unknown_parts():
    value = record({"a": lift(1), "b": unknown(Origin(frozenset({"s2", "s1"})))})
    assert not value.known
    assert lower(value) == {"a": 1, "b": {"$unknown": ["s1", "s2"]}}


def test_numbers_that_json_lacks_become_none():
    assert lower(lift([float("nan"), float("inf")])) == [None, None]


@pytest.mark.parametrize("data", [10**400, Decimal("1e400"), "x" * 2**23], ids=type)
def test_too_large(data):
    with pytest.raises(TooLarge):
        lift(data)


def test_a_marked_value_stays_out_of_logs():
    assert "secret" not in repr([lift({"a": "secret"}, Origin(personal=True))])
