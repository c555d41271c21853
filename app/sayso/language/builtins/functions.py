"""What the built-in functions compute. `builtins` says how each may be called."""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from sayso.language.builtins.destroyed_cards import cannot_compute, whatever_the_card
from sayso.language.builtins.operators import binary, items_of, mapping, misuse, row, shape_of
from sayso.language.decimals import EXACT, rounded
from sayso.language.limits import NODE_COST, EvaluationError, Fuel, TooLarge
from sayso.language.values import (
    UNKNOWN,
    MaybeRow,
    Members,
    Value,
    lift,
    lower,
    origin_of,
    truthy,
    waiting_for,
)

Key = Callable[[int, Value], Value]
_LONGEST_NUMBER = 1_000
_NONE, _ZERO, _FALSE = Value(None), Value(0), Value(False)
_EMPTY = Value([])


def length(fuel: Fuel, value: Value) -> Value:
    if isinstance(value, MaybeRow):
        raise EvaluationError(
            "len() cannot tell whether this result is one object or a list of one. "
            "Declare `returns` in the tool's contract, or count its fields with len(x.keys())."
        )
    if not isinstance(value.data, (str, list, tuple, dict, Members)):
        raise misuse("len()", value)
    if value.destroyed and not value.depth:
        raise cannot_compute()
    return Value(len(value.data), shape_of(value))


def _ranks(fuel: Fuel, items: Sequence[Value], key: Key | None, passes: int) -> Sequence[Value]:
    ranks = [key(position, item) for position, item in enumerate(items)] if key else items
    fuel.spend(passes * sum(rank.weight * (1 + 2 * rank.depth) for rank in ranks))
    return ranks


def _ordered(
    fuel: Fuel, name: str, pick: Callable[..., Any], ranks: Sequence[Value], **options: bool
) -> Any:
    """Apply min, max or sorted to the positions of the ranks."""
    if len(ranks) > 1 and any(rank.destroyed for rank in ranks):

        def positions(*tried: Value) -> Value:
            return lift(_ordered(fuel, name, pick, tried, **options))

        return lower(whatever_the_card(fuel, positions, *ranks))
    data = [rank.data for rank in ranks]
    try:
        return pick(range(len(data)), key=data.__getitem__, **options)
    except TypeError:
        raise misuse(f"{name}()", *{type(rank.data): rank for rank in ranks}.values()) from None


def extreme(pick: Callable[..., Any]) -> Callable[..., Value]:
    name = pick.__name__

    def run(
        fuel: Fuel, *values: Value, key: Key | None = None, default: Value | None = None
    ) -> Value:
        if default is not None and len(values) > 1:
            raise misuse(f"{name}() with a default", *values)
        items = items_of(fuel, values[0]) if len(values) == 1 else values
        if not items:
            if default is None:
                raise EvaluationError(f"{name}() was given nothing.", hint="Pass default=None.")
            return default
        ranks = _ranks(fuel, items, key, passes=1)
        if not all(rank.known for rank in ranks):
            return waiting_for(*items, *ranks)
        position: int = _ordered(fuel, name, pick, ranks)
        return items[position]

    return run


def sort(fuel: Fuel, values: Value, key: Key | None = None, reverse: Value = _FALSE) -> Value:
    if not isinstance(reverse.data, int):
        raise misuse("reverse=", reverse)
    items = items_of(fuel, values)
    ranks = _ranks(fuel, items, key, passes=1 + len(items).bit_length() // 3)
    if not all(rank.known for rank in ranks):
        return waiting_for(values, *ranks)
    order = _ordered(fuel, "sorted", sorted, ranks, reverse=truthy(reverse))
    return row(fuel, "list", [items[position] for position in order])


def total(fuel: Fuel, values: Value, start: Value = _ZERO) -> Value:
    if isinstance(start.data, str):
        raise misuse("sum()", start)
    for item in items_of(fuel, values):
        fuel.spend(NODE_COST)
        start = binary(fuel, start, "+", item)
    return start


def reverse(fuel: Fuel, values: Value) -> Value:
    if isinstance(values.data, Members):
        raise misuse("reversed()", values)
    return row(fuel, "list", items_of(fuel, values)[::-1])


def quantifier(decisive: bool) -> Callable[[Fuel, Value], Value]:
    """`any` is settled by the first true item, and `all` by the first false one."""

    def run(fuel: Fuel, values: Value) -> Value:
        items = items_of(fuel, values)
        fuel.spend(2 * len(items))
        marked = origin_of(item for item in items if not item.depth)
        for item in items:
            if item.data is UNKNOWN:
                return waiting_for(values)
            if truthy(item) == decisive:
                return Value(decisive, shape_of(values) | marked)
        return Value(not decisive, shape_of(values) | marked)

    return run


def first(fuel: Fuel, values: Value, default: Value | None = None) -> Value:
    if items := items_of(fuel, values):
        return items[0]
    if default is None:
        raise EvaluationError("next() found nothing.", hint="Pass a default: next(..., None).")
    return default


def absolute(fuel: Fuel, number: Value) -> Value:
    if isinstance(number.data, Decimal):
        return Value(number.data.copy_abs(), number.origin)
    if isinstance(number.data, int):
        return Value(abs(number.data), number.origin)
    raise misuse("abs()", number)


def round_(fuel: Fuel, number: Value, ndigits: Value = _NONE) -> Value:
    if not (isinstance(number.data, (int, Decimal)) and isinstance(ndigits.data, int | None)):
        raise misuse("round()", number, ndigits)
    fuel.spend(2 * NODE_COST)
    result = rounded(number.data, ndigits.data or 0)
    return Value(int(result) if ndigits.data is None else result, number.origin)


def _number(fuel: Fuel, name: str, value: Value, convert: Callable[[Any], int | Decimal]) -> Value:
    if not isinstance(value.data, (int, Decimal, str)):
        raise misuse(f"{name}()", value)
    if value.destroyed:
        raise cannot_compute()
    if value.size > _LONGEST_NUMBER:
        raise TooLarge(f"The text of a number may have at most {_LONGEST_NUMBER:,} characters.")
    fuel.spend(NODE_COST + value.size // 8)
    try:
        return Value(convert(value.data), value.origin)
    except (ValueError, ArithmeticError):
        hint = "Pick the digits out first, with match(). There is no infinity: start from None."
        raise EvaluationError(f"{name}() was given text that is no number.", hint=hint) from None


def to_int(fuel: Fuel, value: Value = _ZERO) -> Value:
    return _number(fuel, "int", value, int)


def to_float(fuel: Fuel, value: Value = _ZERO) -> Value:
    return _number(fuel, "float", value, _decimal)


def _decimal(data: int | Decimal | str) -> Decimal:
    if isinstance(data, str):
        float(data)  # Decimal alone would accept more spellings than Python does
        data = data.strip().replace("_", "")
    number = EXACT.create_decimal(data)
    if not number.is_finite():
        raise ValueError
    return number


def to_bool(fuel: Fuel, value: Value = _FALSE) -> Value:
    return Value(truthy(value), shape_of(value))


def to_row(kind: str) -> Callable[..., Value]:
    return lambda fuel, values=_EMPTY: row(fuel, kind, items_of(fuel, values))


def to_dict(fuel: Fuel, source: Value = _EMPTY, *, fields: Mapping[Value, Value]) -> Value:
    pairs: list[tuple[Value, Value]] = []
    if isinstance(source.data, dict):
        pairs += source.data.items()
    else:
        for entry in items_of(fuel, source):
            fuel.spend(2)
            if entry.data is UNKNOWN:
                return waiting_for(source, *fields.values())
            if len(pair := items_of(fuel, entry)) != 2:
                raise EvaluationError("dict() takes pairs.", "bad_arguments", "Pass (key, value).")
            pairs.append((pair[0], pair[1]))
    return mapping(fuel, [*pairs, *fields.items()])


def count(fuel: Fuel, *bounds: Value) -> Value:
    numbers = [bound.data for bound in bounds if isinstance(bound.data, int)]
    if len(numbers) != len(bounds) or numbers[2:] == [0]:
        raise misuse("range()", *bounds)
    span, origin = range(*numbers), origin_of(bounds)
    fuel.spend(NODE_COST * max(0, -((span.start - span.stop) // span.step)))
    return Value([Value(number, origin) for number in span], origin)


def numbered(fuel: Fuel, values: Value, start: Value = _ZERO) -> Value:
    if not isinstance(start.data, int):
        raise misuse("start=", start)
    items = items_of(fuel, values)
    fuel.spend(3 * NODE_COST * len(items))
    pairs = ((Value(n, start.origin), item) for n, item in enumerate(items, start.data))
    return Value([Value(pair) for pair in pairs])


def zipped(fuel: Fuel, *values: Value, strict: Value = _FALSE) -> Value:
    columns = [items_of(fuel, value) for value in values]
    lengths = set(map(len, columns))
    if truthy(strict) and len(lengths) > 1:
        raise EvaluationError("zip() was given different lengths.", hint="Leave out strict=.")
    fuel.spend(2 * (NODE_COST + len(columns)) * min(lengths, default=0))
    return Value([Value(items) for items in zip(*columns, strict=False)])
