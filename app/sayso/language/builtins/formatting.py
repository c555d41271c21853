"""The pieces of an f-string."""

import re
from decimal import Decimal, localcontext

from sayso.language.builtins.destroyed_cards import whatever_the_card
from sayso.language.decimals import EXACT, rounded
from sayso.language.limits import NODE_COST, EvaluationError, Fuel
from sayso.language.values import Value, kind_of, literal_of, text_of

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


def formatted(fuel: Fuel, value: Value, spec: Value) -> Value:
    """`format(value, spec)`."""
    pattern = text_of(spec)
    if not pattern:
        return as_text(fuel, value)
    data, parts = value.data, _SPEC.fullmatch(pattern)
    if parts and parts["precision"] and value.destroyed:  # It cuts the text short.
        return whatever_the_card(fuel, lambda text: formatted(fuel, text, spec), value)
    if parts and isinstance(data, (str, int, Decimal)):
        length = value.size + int(parts["width"] or 0) + int(parts["precision"] or 0)
        fuel.write(length)
        fuel.spend(NODE_COST + length // 8)
        try:
            text = _fraction(data, parts) if isinstance(data, Decimal) else format(data, pattern)
            return Value(text, value.origin | spec.origin)
        except ValueError:
            pass
    message = f"This format does not apply to {kind_of(value)}."
    raise EvaluationError(message, "bad_arguments", "Use one such as .2f or >8, on a number.")


def _fraction(number: Decimal, spec: re.Match[str]) -> str:
    """Spelled as a float is, but in fixed point rounded from its exact digits."""
    if spec["style"] not in ("f", "F", "%"):
        return format(float(number), spec[0])
    precision = int(spec["precision"] or 6)
    if (
        spec["alternate"] or spec["grouping"] == "_" or "z" in spec["sign"]
    ):  # only floats know these
        places = precision + (2 if spec["style"] == "%" else 0)
        return format(float(rounded(number, places)), spec[0])
    # Decimals read a spec otherwise: they have no default precision, and no 0 beside an alignment.
    fill = spec["fill"] or spec["zero"] or " "
    align = spec["align"] or ("=" if spec["zero"] else ">")
    start = f"{spec['sign']}0" if fill + align == "0=" else f"{fill}{align}{spec['sign']}"
    width = spec["width"].lstrip("0") or 1
    with localcontext(EXACT):
        return format(number, f"{start}{width}{spec['grouping']}.{precision}{spec['style']}")
