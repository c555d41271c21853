"""Making, comparing and computing with instants and durations."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from decimal import Decimal

from sayso.language.decimals import DIGITS, EXACT, Number
from sayso.language.limits import EvaluationError
from sayso.language.times import MICROSECOND, Time
from sayso.language.values import OrderedSet, Value, kind_of

RESULTS = {
    ("instant", "-", "instant"): "duration",
    ("instant", "+", "duration"): "instant",
    ("instant", "-", "duration"): "instant",
    ("duration", "+", "instant"): "instant",
    ("duration", "+", "duration"): "duration",
    ("duration", "-", "duration"): "duration",
    ("duration", "%", "duration"): "duration",
    ("duration", "/", "duration"): "float",
    ("duration", "//", "duration"): "int",
    **{("duration", symbol, number): "duration" for symbol in "*/" for number in ("int", "float")},
    **{(number, "*", "duration"): "duration" for number in ("int", "float")},
}
"""The kind that each operation gives. The checker and the evaluator both read this."""

_OPERATORS: dict[str, Callable[..., Time | int]] = {
    "+": operator.add, "-": operator.sub, "%": operator.mod, "//": operator.floordiv,
}  # fmt: skip


@contextmanager
def within_range() -> Iterator[None]:
    try:
        yield
    except OverflowError:
        hint = "A number given to instant() counts seconds since 1970, not milliseconds."
        raise EvaluationError("A time must lie in the years 1 to 9999.", hint=hint) from None


def scaled(length: timedelta, factor: Number) -> timedelta:
    return MICROSECOND * round(EXACT.multiply(length // MICROSECOND, factor))


def compute(left: object, symbol: str, right: object) -> Time | Number:
    """One of the operations in `RESULTS`."""
    if not right and symbol in ("/", "//", "%"):
        raise EvaluationError("Division by zero.", hint="Test the divisor first.")
    with within_range():
        match left, symbol, right:
            case timedelta() as whole, "/", timedelta() as unit:
                return DIGITS.divide(whole // MICROSECOND, unit // MICROSECOND)
            case timedelta() as whole, "/", (int() | Decimal()) as parts:
                return scaled(whole, EXACT.divide(1, parts))
            case timedelta() as length, "*", (int() | Decimal()) as factor:
                return scaled(length, factor)
            case (int() | Decimal()) as factor, "*", timedelta() as length:
                return scaled(length, factor)
        return _OPERATORS[symbol](left, right)


def require_alike(left: Value, right: Value) -> None:
    """A time never equals a text or a number. Answering False would hide a missing `instant()`."""
    a, b = left.data, right.data
    if not (left.has_time or right.has_time) or a is None or b is None:
        return
    if isinstance(a, dict) and isinstance(b, dict):
        for key in a.keys() & b.keys():
            require_alike(a[key], b[key])
    elif isinstance(a, list | tuple | OrderedSet) and isinstance(b, list | tuple | OrderedSet):
        for pair in zip(a, b, strict=False):
            require_alike(*pair)
    elif type(a) is not type(b) and any(isinstance(each, datetime | timedelta) for each in (a, b)):
        message = f"Comparing does not work on {kind_of(left)} and {kind_of(right)}."
        hint = "Convert the other side too, with instant() or days()."
        raise EvaluationError(message, "bad_arguments", hint)
