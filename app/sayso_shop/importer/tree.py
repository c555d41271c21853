"""The tree that JSON and YAML are parsed into: text, lists, and objects with line numbers."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from sayso_shop.importer import limits
from sayso_shop.importer.report import ImportRefused, quoted

Tree: TypeAlias = "str | list[Tree] | ParsedObject"


@dataclass(frozen=True, slots=True)
class ParsedObject:
    line: int
    members: dict[str, Tree]


def record(line: int, pairs: Iterable[tuple[str, Tree]]) -> ParsedObject:
    members: dict[str, Tree] = {}
    for key, value in pairs:
        # In YAML this is usually a forgotten dash, which would merge two products into one.
        if key in members:
            raise ImportRefused(f"The entry on line {line} has the key {quoted(key)} twice.")
        members[key] = value
    return ParsedObject(line, members)


def check_nesting(depth: int, line: int) -> None:
    if depth > limits.NESTING:
        raise ImportRefused(
            f"Line {line} is nested deeper than the limit of {limits.NESTING} levels."
        )
