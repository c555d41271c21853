"""Finds the amounts and ids that a text mentions, and checks them against a run's data."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any, Literal, NamedTuple

Unit = Literal["none", "major", "minor"]
"""`major` is money as people write it, such as $5.00, and `minor` is cents."""

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_SMALL.split())}
_WORDS |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_SCALES = {"dozen": 12, "hundred": 100, "grand": 10**3, "thousand": 10**3, "lakh": 10**5}
_SCALES |= {"million": 10**6, "crore": 10**7, "billion": 10**9, "trillion": 10**12}
_SUFFIXES = _SCALES | {"k": 10**3, "bn": 10**9, "千": 10**3, "万": 10**4}
_WORD, _SCALE = "|".join([*_WORDS, *_SCALES]), "|".join(_SCALES)
_CODES = "usd|eur|gbp|chf|cad|aud|inr|jpy|cny"
_MAJOR = rf"[$€£¥₹元円]|(?:{_CODES}|dollars?|bucks?|euros?|pounds?|francs?|rupees?|yen)(?![a-z])"
_MINOR = r"¢|(?:cents?|pence|penny|pennies)(?![a-z])"
_MENTION = re.compile(
    rf"""
    (?<![a-z_])(?P<id>(?!(?:{_CODES})\d)
        (?:[a-z0-9._+-]{{1,64}}@[a-z0-9-]+(?:\.[a-z0-9-]+)+
        | (?:[a-z]+-){{0,8}}[a-z]+(?:-?[0-9]|_[a-z0-9])[a-z0-9]*(?:[_-][a-z0-9]+)*
        | [0-9]{{1,64}}(?:[a-z]+-?[0-9]|_[a-z0-9])[a-z0-9]*(?:[_-][a-z0-9]+)*
        | (?-i:[A-Z]{{2,}}(?:-[A-Z]+)+)(?![a-z])))
    | (?P<date>\d{{4}}-\d\d-\d\d)T?
    | (?:(?P<sign>[$€£¥₹]|\b(?:{_CODES}))[ ]?)?
      (?: (?P<digits>\d{{1,3}}(?:[ '\u2019]\d{{3}}(?!\d))+(?:[.,]\d+)? | \d+(?:[.,]\d+)*)
          (?:(?P<ordinal>st|nd|rd|th)\b | [ ]?(?P<scale>(?:{_SCALE}|k|bn)\b|[千万]))?
        | \b(?P<words>(?:{_WORD})\b(?:(?:[ -]|(?<=[dn])[ ]and[ ])(?:{_WORD})\b){{0,30}}) )
      (?:[ -]?(?:(?P<major>{_MAJOR})(?!\d) | (?P<minor>{_MINOR})))?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|[1-9]\d{0,2}(?:\.\d{3})+")
_MINOR_FIELD = re.compile(r"(?<![a-z])(?:cents?|pence|minor)(?![a-z])|Cents")
_LIST_NUMBER = re.compile(r"^[ \t]*\d{1,2}[.)] (?=\S)", re.MULTILINE)
_AND_CENTS = re.compile(r",? (?:and )?")
_MAX_DIGITS = 40
MAX_READ_CHARACTERS = 250_000
"""Limits the work, so that other runs are not delayed. Data beyond it supports no mention."""


class Amount(NamedTuple):
    numbers: tuple[Decimal, ...]
    """Every number that the text may mean: `1.200` is 1.2 or 1,200."""
    unit: Unit
    is_money: bool = False
    """The text names the unit. `5.00` is `major` only because it looks like money."""


Mention = Amount | str


def mentions(text: str) -> list[Mention]:
    text = _LIST_NUMBER.sub("", unicodedata.normalize("NFKC", text))
    found: list[Mention] = []
    end = 0
    for match in _MENTION.finditer(text):
        if (this := _mention(match)) is None:
            continue
        last = found[-1] if found and _AND_CENTS.fullmatch(text, end, match.start()) else None
        if isinstance(last, Amount) and isinstance(this, Amount) and _are_one(last, this):
            found[-1] = last._replace(numbers=(last.numbers[0] + this.numbers[0] / 100,))
        else:
            found.append(this)
        end = match.end()
    return found


def _are_one(first: Amount, second: Amount) -> bool:
    """Says whether two amounts form one, as in "five dollars and twenty cents"."""
    whole = first.is_money and first.unit == "major" and first.numbers[0].as_tuple().exponent == 0
    return whole and second.unit == "minor" and second.numbers[0] < 100


def _mention(match: re.Match[str]) -> Mention | None:
    if name := match["id"] or match["date"]:
        return name.casefold()
    unit: Unit = "major" if match["sign"] or match["major"] else "none"
    unit = "minor" if match["minor"] else unit
    if words := (match["words"] or "").casefold():
        is_amount = unit != "none" or words not in ("one", "grand")  # "The red one."
        return Amount((Decimal(_spelt(words)),), unit, unit != "none") if is_amount else None
    if match["ordinal"]:
        return None
    digits = match["digits"]
    if len(digits) > _MAX_DIGITS or not (numbers := _numbers(digits)):
        return digits  # Such as a version, or a date with dots.
    if match["scale"]:
        scale = _SUFFIXES.get(match["scale"].casefold(), 1)
        numbers = tuple((each * scale).to_integral_value() for each in numbers)
    looks_like_money = unit == "none" and numbers[0].as_tuple().exponent == -2
    return Amount(numbers, "major" if looks_like_money else unit, unit != "none")


def _numbers(digits: str) -> tuple[Decimal, ...]:
    digits = re.sub("[ '\u2019]", "", digits)
    spellings = [re.sub("[.,]", "", digits)] if _GROUPED.fullmatch(digits) else []
    parts = re.fullmatch(r"(.*)([.,])(\d+)", digits)
    whole, separator, fraction = parts.groups() if parts else (digits, "", "")
    is_decimal = not (separator and separator in whole) and not (spellings and separator == ",")
    if is_decimal and (whole.isdigit() or _GROUPED.fullmatch(whole)):
        spellings.append(f"{re.sub('[.,]', '', whole)}.{fraction}")
    with suppress(InvalidOperation):
        return tuple(map(Decimal, spellings))
    return ()


def _spelt(words: str) -> int:
    total = group = 0
    for word in re.split("[ -]", words):
        if (scale := _SCALES.get(word, 0)) >= 1000:
            total, group = total + (group or 1) * scale, 0
        else:
            group = (group or 1) * scale if scale else group + _WORDS.get(word, 0)
    return total + group


class KnownData:
    """The JSON values that a text may mention. They are read lazily, as lookups need them."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._unread = iter(values)
        self._room, self._texts = MAX_READ_CHARACTERS, set[tuple[str, bool]]()
        self._ids: set[str] = set()
        self._counts: set[Decimal] = set()
        """Numbers that are not money: the lengths of lists, and the digits in ids."""
        self._amounts: dict[Unit, set[Decimal]] = {"none": set(), "major": set(), "minor": set()}

    def has(self, mention: Mention) -> bool:
        """Reads only as far as it must, so values that identify cents should come first."""
        while not self._has(mention):
            try:
                self._read(next(self._unread), in_cents=False)
            except StopIteration:
                return False
        return True

    def _has(self, mention: Mention) -> bool:
        if isinstance(mention, str):
            return mention in self._ids
        return any(self._has_amount(each, mention) for each in mention.numbers)

    def _has_amount(self, number: Decimal, amount: Amount) -> bool:
        plain, major, minor = self._amounts.values()
        if amount.unit == "minor":
            return number in minor or number in plain or number / 100 in major
        if amount.unit == "none":
            return any(number in each for each in (plain, major, minor, self._counts))
        if number in major or number * 100 in minor:
            return True
        # A number with no unit may be either, unless it is known to be cents.
        return (number in plain and number not in minor) or number * 100 in plain

    def _read(self, value: Any, *, in_cents: bool) -> None:
        if self._room <= 0:
            return
        self._room -= 5
        if isinstance(value, dict):
            for key, item in value.items():
                self._read(key, in_cents=False)
                self._read(item, in_cents=bool(_MINOR_FIELD.search(key)))
        elif isinstance(value, list | tuple):
            self._counts.add(Decimal(len(value)))
            for item in value:
                self._read(item, in_cents=in_cents)
        elif isinstance(value, str) and (value, in_cents) not in self._texts:
            self._texts.add((value, in_cents))
            self._room -= len(text := value[: max(self._room, 0)])
            for mention in mentions(text):
                self._add(mention, in_cents=in_cents)
        elif isinstance(value, int | float) and not isinstance(value, bool):
            self._add(Amount((abs(Decimal(str(value))),), "none"), in_cents=in_cents)

    def _add(self, mention: Mention, *, in_cents: bool) -> None:
        if isinstance(mention, str):
            self._ids.add(mention)
            parts = re.split("[_.-]", mention)
            self._counts.update(Decimal(part) for part in parts if part.isdecimal())
            return
        unit = "minor" if in_cents and mention.unit == "none" else mention.unit
        for number in mention.numbers:
            self._amounts[unit].update(_roundings(number))


def _roundings(number: Decimal) -> Iterator[Decimal]:
    """4.567 may be given as 4.57 or 4.6."""
    yield number
    if number.is_finite() and number != number.to_integral_value() and number.adjusted() < 20:
        yield from (number.quantize(Decimal(step), "ROUND_HALF_UP") for step in ("0.1", "0.01"))
