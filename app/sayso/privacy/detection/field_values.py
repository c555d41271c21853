"""Finds values that are personal because of the field that holds them.

The field's name comes from structured data, or from the text itself: JSON, YAML, XML, `key=value`
or a table's heading.
"""

import re
from collections.abc import Iterator

from sayso.privacy.detection.cue_words import digits_of
from sayso.privacy.detection.field_names import ANY_NAME, ROLE, SHORT_CODE, kind_of
from sayso.privacy.detection.names.finder import name_in_field
from sayso.privacy.detection.rules.addresses import AFTER_NAME
from sayso.privacy.detection.rules.cards import type_in_card_field
from sayso.privacy.detection.rules.identity import DATE
from sayso.privacy.detection.spans import Span

_MAX_VALUE_LENGTH = 200
_VALUE_PATTERNS = {
    "CREDIT_CARD": re.compile(r"\d(?:[ ._-]?\d){11,18}(?![\w-])"),
    "PHONE_NUMBER": re.compile(r"(?=[+(\d])(?:[ ()./+-]{0,3}\d){7,15}(?: ?(?:x|ext\.? ?)\d+)?\Z"),
    # An SSN stored as an integer has lost its leading zeros, and may have 7 or 8 digits.
    "US_SSN": re.compile(r"(?:\d{3}[ .-]?\d\d[ .-]?\d{4}|\d{7,8})(?![\w-])"),
    "DATE_OF_BIRTH": re.compile(rf"(?:{DATE})(?:T[\d:.+Z-]+)?|-?\d{{6,13}}\Z", re.I | re.VERBOSE),
    "PASSPORT_NUMBER": re.compile(r"(?=(?:\D{0,4}\d){2})[A-Za-z\d](?:[ -]?[A-Za-z\d]){5,11}\Z"),
    "GOVERNMENT_ID": re.compile(r"(?=(?:\D{0,6}\d){4})[A-Z\d](?:[ ./-]?[A-Z\d]){5,19}(?![\w-])"),
    "BANK_ACCOUNT": re.compile(r"\d(?:[ -]?\d){5,19}(?![\w-])"),
    SHORT_CODE: re.compile(r"\d{3,5}(?:[ -]?\d{3,5})?(?![\w-]|[.,]\d)"),
    # Not a variable's name, a mask, or what a form or a schema says about the field.
    "CREDENTIAL": re.compile(
        r"""(?![$<{*•]) (?![A-Z]+_[A-Z_]+\Z)
        (?!(?i: required|optional|missing|invalid|incorrect|expired|changed|updated|hidden|redacted
              |masked|string|password|enabled|disabled|undefined|unknown )\Z)
        (?:\S{6,}|\d{4,5}) (?<![.:])\Z""",
        re.VERBOSE,
    ),
    "STREET_ADDRESS": re.compile(
        rf"""(?= .*\d | .*\ (?:{"|".join(AFTER_NAME)})\b ) (?=.*[^\W\d_]{{2}}) (?=.*\ )
        (?!(?:address|option|order|same)\ ) [^@:<{{]{{6,}}\Z""",
        re.DOTALL | re.IGNORECASE | re.VERBOSE,
    ),
}
_KEY = r"[^\W\d][\w.-]{0,40}+"
_PAIR = re.compile(
    rf"""(?<![\w.-]) (?P<key>(?:{_KEY}\ ){{0,2}}?{_KEY}) (?:\]?["']?|\*\*)\ ?
         (?: (?:=>|[:=])(?:\*\*)?[ ]{{0,8}} | > )
      | (?P<close>}})""",
    re.VERBOSE,
)
_VALUE = re.compile(
    r""" "(?P<a>[^"\n]{0,200})" | '(?P<b>[^'\n]{0,200})'
       | (?P<c>(?:(?![ ][\w-]{1,40}[:=]|\.\s+[^\d\s]+\s+[a-z])[^\n\r,;&<>|"{}\[\]]){1,200})""",
    re.VERBOSE,
)
# In source code, a password's variable is set from a call, a look-up or another name.
_CODE = re.compile(
    r"""[a-z_]+ (?:\.[A-Za-z_]+)* (?:[A-Z][a-z]+)* \( (?:["']|[a-z_.]*(?:[),]|\Z)(?![\w!@#$%]))
      | [a-z_]+ (?:\.[a-z_]+)+ \[
      | (?<==\ ) [A-Za-z]+ (?!\S) | [A-Za-z]+ [,;)] (?!\S)
      | (?:self|this|args|options|settings|config|request|req|form|user|process)
        (?:\.[A-Za-z_]+)+ (?![\w!@#$%])""",
    re.VERBOSE,
)
# Matches a field that is named by a sibling, as in {"name": "phone", "value": "..."}.
_NAMED = re.compile(r"""(?:name|key|type|label|system)\W{2,5}([\w ]{1,40})\W+value\W+\Z""", re.I)
_OPENS = re.compile(r"\[?\s{0,40}\{")
_LIST = re.compile(r"\[\s{0,40}|\r?\n {0,40}- (?![\w-]{1,40}:)")
_NEXT_ITEM = re.compile(r",\s{0,40}|\r?\n {0,40}- (?![\w-]{1,40}:)")
_INDENTED = re.compile(r"\r?\n(?P<indent>[ -]{1,40})")
_SEPARATORS = "\t|;,"
_CELLS = {
    each: re.compile(rf'(?:^|(?<=[{each}])) *(?:"([^"]*)"|([^{each}]*))') for each in _SEPARATORS
}
_LINE = re.compile(r"[^\r\n]+")
_HEADING = re.compile(r"[^\W\d][\w .#-]{0,40}|")


def find_in_field(text: str, start: int, end: int, kind: str) -> Iterator[Span]:
    """Check `text[start:end]`, which is the value of a field of this kind."""
    if not kind or end - start > _MAX_VALUE_LENGTH:
        return
    raw = text[start:end]
    value, start = raw.strip(), end - len(raw.lstrip())
    if kind in ("PERSON", ROLE, ANY_NAME):
        if length := name_in_field(value, kind):
            yield Span(start, start + length, "PERSON")
    elif kind in _VALUE_PATTERNS and (found := _VALUE_PATTERNS[kind].match(value)):
        if kind == "CREDIT_CARD":
            kind = type_in_card_field(digits_of(found[0]))
        if kind:
            yield Span(start, start + found.end(), "CREDENTIAL" if kind == SHORT_CODE else kind)


def find_in_pairs(text: str) -> Iterator[Span]:
    objects: list[str] = []  # The keys of the JSON objects that are open.
    block, indent = "", ""  # The key of the YAML block that is open.
    for pair in _PAIR.finditer(text):
        key, at = pair["key"], pair.end()
        if not key:
            del objects[-1:]
            continue
        before = text[max(0, pair.start() - len(indent)) : pair.start()]
        if block and before.replace("-", " ") != " " * len(indent):
            block = ""
        kind = kind_of(f"{objects[-1] if objects else block}.{key}")
        if key.lower() == "value" and (named := _NAMED.search(text, max(0, at - 120), at)):
            kind = kind_of(named[1])
        if _OPENS.match(text, at):
            objects.append(key)
        elif kind:
            yield from _values(text, at, kind)
        if below := _INDENTED.match(text, at):
            block, indent = key, below["indent"]


def _values(text: str, at: int, kind: str) -> Iterator[Span]:
    """Check the value at this offset, or each item if a list starts here."""
    opening = _LIST.match(text, at)
    while value := _VALUE.match(text, opening.end() if opening else at):
        start, end = value.span(value.lastgroup or 0)
        if not (kind == "CREDENTIAL" and value["c"] and _CODE.match(text, start, end + 2)):
            yield from find_in_field(text, start, end, kind)
        if not opening or not (opening := _NEXT_ITEM.match(text, value.end())):
            break


def find_in_tables(text: str) -> Iterator[Span]:
    """Check the cells of CSV, TSV and Markdown tables, by their column headings."""
    separator, kinds = "", list[str]()
    for line in _LINE.finditer(text):
        cells = _cells(line[0], separator) if kinds else []
        if kinds and len(cells) == len(kinds):
            for (start, end), kind in zip(cells, kinds, strict=True):
                yield from find_in_field(text, line.start() + start, line.start() + end, kind)
        else:
            separator, kinds = _headings(line[0]) or (separator, kinds if len(cells) > 1 else [])


def _cells(line: str, separator: str) -> list[tuple[int, int]]:
    return [cell.span(cell.lastindex or 0) for cell in _CELLS[separator].finditer(line)]


def _headings(line: str) -> tuple[str, list[str]] | None:
    separator = next((each for each in _SEPARATORS if each in line), None)
    if not separator:
        return None
    names = [line[start:end].strip() for start, end in _cells(line, separator)]
    if not all(_HEADING.fullmatch(name) and name.count(" ") < 3 for name in names):
        return None
    kinds = list(map(kind_of, names))
    return (separator, kinds) if any(kinds) else None
