"""Helpers that look for cue words, such as "order" or "phone", around a match."""

import re

# A number must not be part of a word, id, decimal or price. A label may touch it: "tel.555 0100".
NUMBER_START = r"(?<![\w$€£¥])(?<!\w-)(?<!\d[.])"
NUMBER_END = r"(?![\w%]|-\w|[.]\d)"

_CHARS_BEFORE, _CHARS_AFTER = 48, 24
_ID_LABEL = re.compile(
    r"""(?<![a-z])
    (?: order|invoice|receipt|booking|ticket|transaction|ref|reference|confirmation|product|item
      | part|model|serial|sku|upc|ean|gtin|isbn|asin|imei|id|timestamp|version|build|firmware )
    s? (?:[ _-]?(?:id|number|no|nr|code)s?)? (?:\ is|\ was)? [\s"':=#.\[]{0,5} \Z""",
    re.IGNORECASE | re.VERBOSE,
)


def words(alternatives: str) -> re.Pattern[str]:
    """A pattern for these words in any case, also within a name such as `card_number`."""
    return re.compile(rf"(?<![a-z])(?:{alternatives})(?![a-z])", re.IGNORECASE)


def word_set(spaced: str) -> frozenset[str]:
    return frozenset(spaced.split())


def precedes(pattern: re.Pattern[str], text: str, start: int) -> bool:
    return pattern.search(text, max(0, start - _CHARS_BEFORE), start) is not None


def near(pattern: re.Pattern[str], text: str, start: int, end: int) -> bool:
    return bool(pattern.search(text, max(0, start - _CHARS_BEFORE), end + _CHARS_AFTER))


def labelled_as_id(text: str, start: int) -> bool:
    return precedes(_ID_LABEL, text, start)


def digits_of(text: str) -> str:
    return "".join(filter(str.isdecimal, text))
