"""Parses JSON and JSON Lines, keeping each object's line number."""

import json
import re
from collections.abc import Iterator

from sayso_shop.importer.formats.documents import ParsedObject, Tree, check_nesting, make_object
from sayso_shop.importer.report import ImportRefused, Progress, quoted
from sayso_shop.importer.rows import Numeral

_UP_TO_A_BRACKET = re.compile(r'(?:[^"{}\[\]]++|"(?:[^"\\]++|\\.)*+")*+([{}\[\]])', re.DOTALL)
_VALUE_START = re.compile(r"\S")


def parse_json(text: str, progress: Progress) -> list[Tree]:
    """The values in the text: one for JSON, many for JSON Lines."""
    lines = iter(list(_object_lines(text, progress)))

    def to_object(pairs: list[tuple[str, object]]) -> ParsedObject:
        return make_object(next(lines), [(key, _tree(value)) for key, value in pairs])

    decoder = json.JSONDecoder(
        object_pairs_hook=to_object,
        parse_int=Numeral,
        parse_float=Numeral,
        parse_constant=str,
        strict=False,
    )
    values, position = [], 0
    while start := _VALUE_START.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise ImportRefused(
                f"Line {error.lineno}, column {error.colno} is not valid JSON: {_cause(error)}."
            ) from error
        values.append(_tree(value))
    return values


def _object_lines(text: str, progress: Progress) -> Iterator[int]:
    """The line on which each object opens, in the order that the decoder finishes them."""
    opened: list[int] = []
    line, position = 1, 0
    while match := _UP_TO_A_BRACKET.match(text, position):
        line += text.count("\n", position, match.end())
        position = match.end()
        progress("Reading", position, len(text))
        if match[1] in "{[":
            opened.append(line)
            check_nesting(len(opened), line)
        elif opened:
            opening_line = opened.pop()
            if match[1] == "}":
                yield opening_line


def _tree(value: object) -> Tree:
    if isinstance(value, str | ParsedObject):
        return value
    if isinstance(value, list):
        return [_tree(item) for item in value]
    return "" if value is None else json.dumps(value)


def _cause(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos : error.pos + 40].partition("\n")[0]
    if not rest:
        return "the file ends in the middle of a value, so it may be cut off"
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if rest.startswith(("]", "}")) and error.doc[: error.pos].rstrip().endswith(","):
        return "the last item must have no comma after it"
    return f"{error.msg.removesuffix(' at').lower()} at {quoted(rest)}"
