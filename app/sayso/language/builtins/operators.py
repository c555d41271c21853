"""Python's operators on values. Each spends fuel first, tracks origins and propagates unknowns."""

import operator
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

from sayso.language.builtins import time_arithmetic
from sayso.language.builtins.destroyed_cards import cannot_compute, may_be_card, try_with_cards
from sayso.language.decimals import DIGITS, Number, floor_divmod
from sayso.language.diagnostics import suggest
from sayso.language.limits import NODE_COST, EvaluationError, Fuel, require_size
from sayso.language.values import (
    UNKNOWN,
    LostResult,
    OrderedSet,
    Origin,
    Value,
    joined,
    kind_of,
    literal_of,
    unknown,
    waiting_for,
)

_INT_OPERATORS: dict[str, Callable[[int, int], Number]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul,
    "/": DIGITS.divide, "//": operator.floordiv, "%": operator.mod,
}  # fmt: skip
_DECIMAL_OPERATORS: dict[str, Callable[[Number, Number], Number]] = {
    "+": DIGITS.add, "-": DIGITS.subtract, "*": DIGITS.multiply, "/": DIGITS.divide,
    "//": lambda a, b: floor_divmod(a, b)[0], "%": lambda a, b: floor_divmod(a, b)[1],
}  # fmt: skip
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq, "!=": operator.ne,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_COPIES_PER_UNIT = 16
_MAX_QUOTE_LENGTH = 60
TIME_HINT = "Convert text with instant(), and numbers with days(), hours() or minutes()."
EMPTY_MEMORY = Value({})


def type_error(what: str, *values: Value) -> EvaluationError:
    kinds = " and ".join(map(kind_of, values[:4])) or "nothing"
    hint = "Convert with str(), int() or float(), and test for None first."
    if any(value.has_time for value in values):
        hint = TIME_HINT
    return EvaluationError(f"{what} does not work on {kinds}.", "bad_arguments", hint)


def shape_of(value: Value) -> Origin:
    """The origin of a length or a truth value. A container's does not carry its contents' marks."""
    return value.origin.unmarked() if value.depth else value.origin


def collection(fuel: Fuel, kind: str, items: Sequence[Value]) -> Value:
    """A list, tuple or set of these items."""
    fuel.spend(2 * len(items))
    if kind != "set":
        return Value(tuple(items) if kind == "tuple" else list(items))
    if not all(item.known for item in items):
        return waiting_for(*items)
    return Value(OrderedSet(as_key(fuel, item) for item in items))


def mapping(fuel: Fuel, pairs: Sequence[tuple[Value, Value]]) -> Value:
    fuel.spend(4 * len(pairs))
    if not all(key.known for key, _ in pairs):
        return waiting_for(*(part for pair in pairs for part in pair))
    return Value({as_key(fuel, key): value for key, value in pairs})


def as_key(fuel: Fuel, value: Value) -> Value:
    fuel.spend(2 * value.weight + (4 * NODE_COST if isinstance(value.data, Decimal) else 0))
    if value.destroyed and not isinstance(value.data, dict | list | OrderedSet):
        raise cannot_compute()
    if isinstance(value.data, tuple):
        for part in value.data:
            as_key(fuel, part)
    elif value.depth:
        message = f"A {kind_of(value)} cannot be a key or a member of a set."
        raise EvaluationError(message, "bad_arguments", "Use one of its fields, such as an id.")
    return value


def look_up(fuel: Fuel, source: Value, key: Value) -> Value | None:
    """The dict's value for the key, or None if there is none."""
    assert isinstance(source.data, dict)
    found = source.data.get(as_key(fuel, key))
    if found is None and source.destroyed and may_be_card(key):
        fuel.spend(len(source.data))
        if any(each.destroyed for each in source.data):
            raise cannot_compute()
    return found


def items_of(fuel: Fuel, value: Value) -> Sequence[Value]:
    """The items that a `for` over the value iterates over."""
    data = value.data
    if isinstance(data, (list, tuple)):
        return data
    if isinstance(data, str):
        if value.destroyed:
            raise cannot_compute()
        fuel.spend(NODE_COST * len(data))
        return [Value(character, value.origin) for character in data]
    if isinstance(data, (dict, OrderedSet)):
        fuel.spend(len(data) // _COPIES_PER_UNIT)
        return list(data)
    raise type_error("A loop", value)


def pairs_of(fuel: Fuel, value: Value) -> Collection[tuple[Value, Value]]:
    if not isinstance(value.data, dict):
        raise type_error("**", value)
    fuel.spend(len(value.data))
    return value.data.items()


def unary(symbol: str, value: Value) -> Value:
    data = value.data
    if data is UNKNOWN:
        return waiting_for(value)
    if symbol == "not":
        return Value(not data, shape_of(value))
    if isinstance(data, int):
        return Value(-data if symbol == "-" else +data, value.origin)
    if isinstance(data, Decimal):
        return Value(data.copy_negate() if symbol == "-" else data, value.origin)
    if isinstance(data, timedelta):
        return Value(time_arithmetic.compute(data, "*", -1 if symbol == "-" else 1), value.origin)
    raise type_error(symbol, value)


def binary(fuel: Fuel, left: Value, symbol: str, right: Value) -> Value:
    a, b, origin = left.data, right.data, left.origin | right.origin
    if isinstance(a, (int, Decimal)) and isinstance(b, (int, Decimal)):
        if not b and symbol in ("/", "//", "%"):
            raise EvaluationError("Division by zero.", hint="Test the divisor first.")
        if isinstance(a, int) and isinstance(b, int):
            fuel.spend((left.size + right.size) // 8)
            return Value(_INT_OPERATORS[symbol](a, b), origin)
        fuel.spend(NODE_COST * (4 if symbol in ("//", "%") else 1))
        return Value(_DECIMAL_OPERATORS[symbol](a, b), origin)
    if a is UNKNOWN or b is UNKNOWN:
        return unknown(shape_of(left) | shape_of(right))
    match symbol, a, b:
        case "+", str(first), str(second):
            fuel.write(len(first) + len(second))
            return Value(first + second, origin)
        case ("+", list(), list()) | ("+", tuple(), tuple()):
            return _concatenate(fuel, left, right)
        case "*", str() | list() | tuple(), int(times):
            return _repeat(fuel, left, times, origin)
        case "*", int(times), str() | list() | tuple():
            return _repeat(fuel, right, times, origin)
        case "-", OrderedSet() as members, OrderedSet() as others:
            fuel.spend(4 * left.weight)
            return Value(OrderedSet(member for member in members if member not in others))
    if (kind_of(left), symbol, kind_of(right)) in time_arithmetic.RESULTS:
        fuel.spend(4 * NODE_COST)
        return Value(time_arithmetic.compute(a, symbol, b), origin)
    raise type_error(symbol, left, right)


def _concatenate(fuel: Fuel, left: Value, right: Value) -> Value:
    first, second = items_of(fuel, left), items_of(fuel, right)
    require_size(left.size + right.size, left.parts + right.parts)
    fuel.spend(NODE_COST + (len(first) + len(second)) // _COPIES_PER_UNIT)
    return joined(operator.add(first, second), left, right)


def _repeat(fuel: Fuel, value: Value, times: int, origin: Origin) -> Value:
    data: Any = value.data
    times = max(times, 0) if data else 0
    require_size((value.size - 1) * times, (value.parts - 1) * times)
    if isinstance(data, str):
        fuel.write(len(data) * times)
    else:
        fuel.spend(2 * len(data) * times)
    return Value(data * times, origin)


def compare(fuel: Fuel, left: Value, symbol: str, right: Value) -> Value:
    is_not_none = isinstance(left, LostResult) and right.data is None
    if symbol in ("is", "is not") and (left.data is not UNKNOWN or is_not_none):
        return Value((left.data is right.data) == (symbol == "is"), left.origin.unmarked())
    if (left.has_time or right.has_time) and left.known and right.known:
        fuel.spend(NODE_COST * (left.parts + right.parts))
        is_search = symbol in ("in", "not in") and right.depth
        for other in items_of(fuel, right) if is_search else [right]:
            time_arithmetic.require_alike(left, other)
    if symbol in ("in", "not in") and left.known and isinstance(right.data, dict):
        found = look_up(fuel, right, left) is not None  # decided by the keys alone
        return Value(found == (symbol == "in"), left.origin | shape_of(right))
    if not (left.known and right.known):
        return waiting_for(left, right)
    # A contract may look for the placeholder itself, to refuse a text that it could not put back.
    seeks_placeholder = symbol in ("in", "not in") and str(left.data).strip("<_") == "CREDIT_CARD"
    if (left.destroyed or right.destroyed) and not seeks_placeholder:
        return try_with_cards(fuel, lambda a, b: compare(fuel, a, symbol, b), left, right)
    origin = left.origin | right.origin
    if symbol in ("in", "not in"):
        return Value(_contains(fuel, right, left) == (symbol == "in"), origin)
    # An ordering comparison tests nested collections for equality again at each level.
    fuel.spend(min(left.weight, right.weight) * (1 if symbol in ("==", "!=") else 1 + left.depth))
    try:
        return Value(_COMPARISONS[symbol](left.data, right.data), origin)
    except TypeError:
        raise type_error(symbol, left, right) from None


def _contains(fuel: Fuel, whole: Value, part: Value) -> bool:
    match whole.data, part.data:
        case str(text), str(piece):
            fuel.spend(whole.weight + search_cost(text, piece))
            return piece in text
        case OrderedSet() as members, _:
            return as_key(fuel, part) in members
        case (list() | tuple()) as items, _:
            fuel.spend(min(whole.weight, len(items) * part.weight))
            return part in items
    raise type_error("in", part, whole)


def search_cost(text: str, piece: str) -> int:
    """CPython's search is quadratic until the text and the piece reach these lengths."""
    return min(len(text), 30_000) * min(len(piece), 2_500 if len(text) < 2_500 else 100) // 128


def index(fuel: Fuel, source: Value, key: Value) -> Value:
    data = source.data
    if data is UNKNOWN or not key.known:
        return waiting_for(source, key)
    if isinstance(data, dict):
        if (found := look_up(fuel, source, key)) is None:
            raise _no_field(key, data)
        return found
    if isinstance(data, str) and source.destroyed:
        return try_with_cards(fuel, lambda text: index(fuel, text, key), source)
    if isinstance(data, (str, list, tuple)) and isinstance(key.data, int):
        item = data[_position(source, len(data), key.data)]
        return Value(item, source.origin) if isinstance(item, str) else item
    if isinstance(key.data, str):
        hint = "Test for None first." if data is None else "Only a dict has fields."
        subject = {"None": "None", "int": "An int"}.get(kind := kind_of(source), f"A {kind}")
        raise EvaluationError(f"{subject} has no field {_quote(key)}.", "unknown_field", hint)
    raise type_error("Indexing", source, key)


def _position(source: Value, length: int, position: int) -> int:
    if not -length <= position < length:
        message = f"The index is past the end of the {kind_of(source)}."
        raise EvaluationError(message, hint="Test its len() first.")
    return position


def _quote(key: Value) -> str:
    return "of that name" if key.origin.marked or key.size > _MAX_QUOTE_LENGTH else literal_of(key)


def _no_field(key: Value, keys: Iterable[Value]) -> EvaluationError:
    names = (k.data for k in keys if isinstance(k.data, str) and not k.origin.marked)
    hint = suggest(key.data, names) if isinstance(key.data, str) else None
    message = f"There is no field {_quote(key)}."
    return EvaluationError(message, "unknown_field", hint or "Use .get() if it may be missing.")


def sliced(fuel: Fuel, source: Value, bounds: Sequence[Value]) -> Value:
    data = source.data
    if data is UNKNOWN or not all(bound.known for bound in bounds):
        return waiting_for(source, *bounds)
    if not isinstance(data, (str, list, tuple)):
        raise type_error("Slicing", source)
    if isinstance(data, str) and source.destroyed:
        return try_with_cards(fuel, lambda text: sliced(fuel, text, bounds), source)
    try:
        span: slice = slice(*(bound.data for bound in bounds))
        length = len(range(len(data))[span])
    except (TypeError, ValueError):
        raise type_error("A slice", *bounds) from None
    if isinstance(data, str):
        fuel.write(length)
        return Value(data[span], source.origin)
    fuel.spend(2 * length)
    return Value(data[span], shape_of(source))


def updated(fuel: Fuel, current: Value, symbol: str, value: Value) -> Value:
    """The result of `append`, `extend` or an augmented assignment such as `+=`."""
    is_list = isinstance(current.data, list)
    if symbol not in ("append", "extend") and not (is_list and symbol == "+"):
        return binary(fuel, current, symbol, value)
    if not is_list and current.data is not UNKNOWN:
        raise type_error(symbol, current)
    if symbol == "append":
        value = Value([value])
    elif value.data is not UNKNOWN:
        value = collection(fuel, "list", items_of(fuel, value))
    return binary(fuel, current, "+", value)


def with_item(fuel: Fuel, source: Value, key: Value, value: Value) -> Value:
    """The result of `source[key] = value`."""
    data = source.data
    if data is UNKNOWN or not key.known:
        return waiting_for(source, key, value)
    if isinstance(data, dict):
        if as_key(fuel, key) in data:
            fuel.spend(4 * len(data))
            return Value({**data, key: value})
        fuel.spend(2 * NODE_COST + 2 * len(data) // _COPIES_PER_UNIT)
        return joined({**data, key: value}, source, Value({key: value}))
    if isinstance(data, list) and isinstance(key.data, int):
        items = data.copy()
        items[_position(source, len(data), key.data)] = value
        return collection(fuel, "list", items)
    raise type_error("Setting an item", source, key)


def marked_like(fuel: Fuel, value: Value, other: Value) -> Value:
    if not other.origin.marked:
        return value
    fuel.spend(value.weight)
    return Value(value.data, value.origin | other.origin)


def updated_memory(fuel: Fuel, memory: Value, changes: Mapping[str, Value]) -> Value:
    """`memory` after `remember(**changes)`. An unknown change may be None, which deletes a key."""
    if any(value.data is UNKNOWN for value in (memory, *changes.values())):
        return waiting_for(memory, *changes.values())
    kept = dict(pairs_of(fuel, memory))
    for name, value in changes.items():
        if value.data is None:
            kept.pop(Value(name), None)
        else:
            kept[Value(name)] = value
    return mapping(fuel, list(kept.items()))
