"""Parses counts, positions and prices as people type them in English."""

import re
from collections.abc import Callable, Sequence
from functools import cache

MAX_WORDS = 8
"""The most words in one number, as in "two thousand five hundred and twenty five dollars"."""

_CURRENCIES = {"$", "€", "£", "dollar", "dollars", "buck", "bucks", "usd", "euro", "euros", "eur"}
_AMOUNT = re.compile(r"(\d{1,9}|\d{1,3}(?:,\d{3}){1,2})(?:[.,](\d{1,2}))?(k?)")


@cache
def _spellings(ruleset: str) -> dict[tuple[str, ...], int]:
    # The import and the table are lazy, so that an intent with no number does not wait for them.
    from unicode_rbnf import RbnfEngine

    engine = RbnfEngine.for_language("en")
    spelt = (engine.format_number(n, ruleset_names=[ruleset]).text for n in range(100))
    return {tuple(re.split("[ -]", text)): n for n, text in enumerate(spelt)}


def _count(words: Sequence[str]) -> int | None:
    if len(words) == 1 and re.fullmatch(r"\d{1,9}|\d{1,3}(,\d{3}){1,2}", words[0]):
        return int(words[0].replace(",", ""))
    for name, scale in (("thousand", 1000), ("hundred", 100), ("dozen", 12)):
        if name in words:
            at = words.index(name)
            head, tail = list(words[:at]), list(words[at + 1 :])
            times = 1 if head in ([], ["a"]) else _count(head)
            rest = _count(tail[1:] if tail[0] == "and" else tail) if tail else 0
            if times is None or rest is None or rest >= scale:
                return None
            return times * scale + rest
    return _spellings("spellout-cardinal").get(tuple(words))


def _quantity(words: Sequence[str]) -> int | None:
    if len(words) == 1 and (times := re.fullmatch(r"x(\d{1,9})|(\d{1,9})x", words[0])):
        return int(times[1] or times[2])
    return _count(words)


def _position(words: Sequence[str]) -> int | None:
    *head, last = words
    if last == "last":
        if not head:
            return -1
        steps = _spellings("spellout-ordinal").get(tuple(head[:-1] if head[-1] == "to" else head))
        return -steps if steps else None
    if not head and (digits := re.fullmatch(r"(\d{1,4})(st|nd|rd|th)", last)):
        return int(digits[1]) or None
    return _spellings("spellout-ordinal").get(tuple(words)) or None


def _cents(words: Sequence[str]) -> int | None:
    *head, last = words
    if last in ("cent", "cents"):
        return _count(head)
    amount = head if last in _CURRENCIES else words[1:] if words[0] in _CURRENCIES else words
    if len(amount) == 1 and (found := _AMOUNT.fullmatch(amount[0].strip("$€£"))):
        cents = int(found[1].replace(",", "")) * 100 + int((found[2] or "").ljust(2, "0"))
        return cents * 1000 if found[3] else cents
    whole = _count(amount)
    return None if whole is None else whole * 100


NUMBER_PARSERS: dict[str, Callable[[Sequence[str]], int | None]] = {
    "int": _quantity,
    "ordinal": _position,
    "money": _cents,
}
"""A parser for each kind of numeric slot. It returns None unless all the words form one number."""
