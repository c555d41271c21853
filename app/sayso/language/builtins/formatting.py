"""Converts values to strings, for `str()` and f-strings."""

import re
from datetime import datetime
from decimal import Decimal, localcontext

from sayso.language.builtins.destroyed_cards import try_with_cards
from sayso.language.decimals import EXACT, rounded
from sayso.language.limits import NODE_COST, EvaluationError, Fuel
from sayso.language.times import format_instant
from sayso.language.values import Value, built_from, kind_of, literal_of, origin_of, text_of

_SPEC = re.compile(
    r"(?:(?P<fill>.)?(?P<align>[<>=^]))?(?P<sign>[-+ ]?z?)(?P<alternate>#)?(?P<zero>0)?"
    r"(?P<width>[0-9]{0,18})(?P<grouping>[,_]?)(?:\.(?P<precision>[0-9]{1,18}))?"
    r"(?P<style>[bdeEfFgGosxX%])?",
    re.DOTALL,
)


def as_text(fuel: Fuel, value: Value, as_literal: bool = False) -> Value:
    """`str(value)`, or `repr(value)`."""
    if isinstance(value.data, str) and not as_literal:
        return value
    fuel.spend(4 * value.weight + value.size // 8)
    return Value(literal_of(value) if as_literal else text_of(value), value.origin)


def concatenated(fuel: Fuel, pieces: list[Value]) -> Value:
    """An f-string, from its formatted pieces."""
    if not all(piece.known for piece in pieces):
        return built_from(*pieces)
    fuel.write(sum(piece.size for piece in pieces))
    return Value("".join(map(text_of, pieces)), origin_of(pieces))


def formatted(fuel: Fuel, value: Value, spec: Value, as_literal: bool = False) -> Value:
    """`format(value, spec)`, or `format(repr(value), spec)`."""
    if not (value.known and spec.known):
        return built_from(value, spec)
    value = as_text(fuel, value, as_literal=True) if as_literal else value
    pattern = text_of(spec)
    if not pattern:
        return as_text(fuel, value)
    if isinstance(value.data, datetime):
        fuel.spend(NODE_COST * len(pattern))
        return Value(format_instant(value.data, pattern), value.origin | spec.origin)
    data, parts = value.data, _SPEC.fullmatch(pattern)
    if parts and parts["precision"] and value.destroyed:  # A precision truncates a string.
        return try_with_cards(fuel, lambda text: formatted(fuel, text, spec), value)
    if parts and isinstance(data, (str, int, Decimal)):
        length = value.size + int(parts["width"] or 0) + int(parts["precision"] or 0)
        fuel.write(length)
        fuel.spend(NODE_COST + length // 8)
        try:
            text = _decimal(data, parts) if isinstance(data, Decimal) else format(data, pattern)
            return Value(text, value.origin | spec.origin)
        except ValueError:
            pass
    message = f"This format does not apply to {kind_of(value)}."
    raise EvaluationError(message, "bad_arguments", "Use one such as .2f or >8, on a number.")


def _decimal(number: Decimal, spec: re.Match[str]) -> str:
    """Format like a float, except that fixed point is rounded from the exact decimal digits."""
    if spec["style"] not in ("f", "F", "%"):
        return format(float(number), spec[0])
    precision = int(spec["precision"] or 6)
    # Only floats support these options.
    if spec["alternate"] or spec["grouping"] == "_" or "z" in spec["sign"]:
        places = precision + (2 if spec["style"] == "%" else 0)
        return format(float(rounded(number, places)), spec[0])
    # Unlike float, Decimal has no default precision, and rejects a 0 flag beside an alignment.
    fill = spec["fill"] or spec["zero"] or " "
    align = spec["align"] or ("=" if spec["zero"] else ">")
    start = f"{spec['sign']}0" if fill + align == "0=" else f"{fill}{align}{spec['sign']}"
    width = spec["width"].lstrip("0") or 1
    with localcontext(EXACT):
        return format(number, f"{start}{width}{spec['grouping']}.{precision}{spec['style']}")
