"""Parses numbers as people write them: 1,299.00 or 1.299,00 or 1 299 or $12."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from sayso_shop.importer.options import DecimalMark
from sayso_shop.importer.report import ImportRefused, InvalidRow, quoted
from sayso_shop.importer.rows import Numeral, Row

_CURRENCY = (
    r"[a-z]{0,2}[$£¥\u20a0-\u20c0]|usd|eur|gbp|cad|aud|nzd|chf|jpy|cny|inr|sek|nok|dkk|pln|czk"
    r"|huf|brl|mxn|zar|sgd|hkd|euros?|dollars?|kr\.?|fr\.?|rs\.?|zł|kč"
)
_SAME_CURRENCY = {
    **dict.fromkeys(("$", "US$", "DOLLAR", "DOLLARS"), "USD"),
    **dict.fromkeys(("€", "EURO", "EUROS"), "EUR"),
    "£": "GBP",
}
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?)(?P<before>{_CURRENCY})? ?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?(?:e[-+]?\d{1,2})?)(?:[.,]-)?"
    rf" ?(?:(?P<after>{_CURRENCY})|pcs\.?|pieces?|units?|items?|ea|each)?",
    re.IGNORECASE,
)
_SEPARATORS: dict[DecimalMark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
# Digits are grouped in threes, or in twos and a final three as in India.
_NOTATIONS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?P<g>[{group}' ])(\d{{2,3}}(?P=g))*\d{{3}})"
        rf"([{fraction}]\d+)?([eE][-+]?\d+)?"
    )
    for mark, (fraction, group) in _SEPARATORS.items()
}
_LOOKALIKES = str.maketrans("\u2019\u2212\u2013", "'--")
_MAX_LENGTH = 40


@dataclass(frozen=True, slots=True)
class _Number:
    by_mark: dict[DecimalMark, Decimal]
    """The number's value under each decimal mark for which it is valid."""
    currency: str = ""


class NumberParser:
    """Reads one file's numbers. Its unambiguous numbers decide the decimal mark."""

    def __init__(self, samples: Iterable[str], mark: DecimalMark | None) -> None:
        amounts = [_parse(text) for text in set(samples) if not isinstance(text, Numeral)]
        self.currencies = sorted({amount.currency for amount in amounts} - {""})
        evident = {only for a in amounts if len(a.by_mark) == 1 for only in a.by_mark}
        self._mark = mark or (evident.pop() if len(evident) == 1 else None)

    def read(self, row: Row, field: str) -> Decimal:
        text = row[field]
        by_mark = _parse(text).by_mark
        values = set(by_mark.values())
        if len(values) == 1:
            return values.pop()
        if not values:
            raise InvalidRow(f"the {field} {quoted(text)} is not a number")
        if isinstance(text, Numeral):
            return by_mark["point"]
        if self._mark:
            return by_mark[self._mark]
        choices = " or ".join(f"--decimal {mark} for {value}" for mark, value in by_mark.items())
        raise ImportRefused(
            f"The {field} {quoted(text)} on line {row.line} is ambiguous, and the file's other"
            f" numbers do not settle it. Pass {choices}."
        )


@lru_cache(maxsize=2**16)
def _parse(text: str) -> _Number:
    normal = unicodedata.normalize("NFKC", text) if len(text) <= _MAX_LENGTH else ""
    if not (match := _AMOUNT.fullmatch(normal.translate(_LOOKALIKES))):
        return _Number({})
    digits = match["digits"]
    sign = "-" if "-" in (match["sign"], match["inner_sign"]) else ""
    by_mark = {
        mark: Decimal(sign + re.sub(f"[{group}' ]", "", digits).replace(fraction, "."))
        for mark, (fraction, group) in _SEPARATORS.items()
        if _NOTATIONS[mark].fullmatch(digits)
    }
    currency = (match["before"] or match["after"] or "").upper()
    return _Number(by_mark, _SAME_CURRENCY.get(currency, currency))
