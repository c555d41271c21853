"""A plan's `float` is a 28-digit decimal that otherwise behaves and prints like Python's."""

import sys
from decimal import ROUND_HALF_EVEN, Context, Decimal, DivisionByZero, InvalidOperation

from sayso.language.limits import TooLarge

Number = int | Decimal

# The contexts are explicit, so that no result depends on the thread's decimal context.
_TRAPS = [InvalidOperation, DivisionByZero]
DIGITS = Context(prec=28, rounding=ROUND_HALF_EVEN, Emin=-324, Emax=308, traps=[*_TRAPS])
EXACT = Context(prec=1_000, rounding=ROUND_HALF_EVEN, Emin=-9_999, Emax=9_999, traps=[*_TRAPS])
_MAX_FLOAT = Decimal(repr(sys.float_info.max))
_MAX_PLACES = 400


def bounded(number: Decimal) -> Decimal:
    """Round to 28 digits. Raise `TooLarge` if a JSON number cannot hold the result."""
    number = DIGITS.create_decimal(number)
    if number.copy_abs() > _MAX_FLOAT:
        raise TooLarge("A number may have at most 308 digits.")
    return number


def floor_divmod(left: Number, right: Number) -> tuple[Decimal, Decimal]:
    """Divide towards minus infinity, as Python does. `Decimal` divides towards zero."""
    quotient, remainder = EXACT.divmod(left, right)
    if remainder and (remainder < 0) != (right < 0):
        return EXACT.subtract(quotient, 1), EXACT.add(remainder, right)
    return quotient, remainder.copy_sign(right)


def rounded(number: Number, places: int) -> Number:
    places = max(-_MAX_PLACES, min(places, _MAX_PLACES))
    if isinstance(number, int):
        return round(number, places)
    return EXACT.quantize(number, EXACT.scaleb(1, -places))


def decimal_text(number: Decimal) -> str:
    number = DIGITS.normalize(number)
    exponent = number.adjusted()
    if -4 <= exponent < 16:
        text = f"{number:f}"
        return text if "." in text else f"{text}.0"
    return f"{DIGITS.scaleb(number, -exponent):f}e{exponent:+03}"
