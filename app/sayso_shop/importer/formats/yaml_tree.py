"""Parses YAML from PyYAML's events, keeping each mapping's line number.

PyYAML's loader would turn the id 007 into 7 and the name "No" into false, and has no limits. Its
composer would hold a node and two marks for each value, too much for a large catalogue.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from sayso_shop.importer import limits
from sayso_shop.importer.formats.documents import ParsedObject, Tree, check_nesting, make_object
from sayso_shop.importer.report import ImportRefused, Progress, quoted
from sayso_shop.importer.rows import Numeral

_PARSER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_FRACTION = re.compile(r"-?\d+\.\d+")
_WRONG_SPACES = {
    "it is indented with a tab": re.compile(r"^ *\t"),
    "it has a no-break space where a space belongs": re.compile(r"(^ *-?|:)\xa0"),
}
_NULLS = frozenset({"~", "null", "Null", "NULL"})


def parse_yaml(text: str, progress: Progress) -> list[Tree]:
    """The documents in the text."""
    events = yaml.parse(text, Loader=_PARSER)
    builder = _Builder(events, text.count("\n") + 1, progress)
    try:
        return [builder.build(event, 0) for event in events if isinstance(event, yaml.NodeEvent)]
    except yaml.MarkedYAMLError as error:
        raise ImportRefused(_explain(error, text)) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise ImportRefused(f"Line {line} has a control character, which YAML forbids.") from error


def _explain(error: yaml.MarkedYAMLError, text: str) -> str:
    at = error.problem_mark.line if error.problem_mark else 0
    lines = text.split("\n", at + 1)
    cause = error.problem
    # The parser notices a wrong space on its line or the next, and reports another cause.
    for suspect in range(max(at - 1, 0), at + 1):
        for mistake, pattern in _WRONG_SPACES.items():
            if pattern.search("".join(lines[suspect : suspect + 1])):
                at, cause = suspect, mistake
    return f"Line {at + 1} is not valid YAML: {cause}: {quoted(''.join(lines[at : at + 1]))}"


class _Builder:
    def __init__(self, events: Iterator[Any], line_count: int, progress: Progress) -> None:
        self._events = events
        self._line_count = line_count
        self._progress = progress
        self._anchors: dict[str, Tree] = {}
        self._values = self._characters = 0  # What aliases have repeated so far.

    def build(self, event: Any, depth: int) -> Tree:
        tree: Tree
        if isinstance(event, yaml.ScalarEvent):
            tree = event.value if event.style else _plain(event.value)
        elif isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", _line(event), depth)
        else:
            tree = self._collection(event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = tree
        return tree

    def _collection(self, start: Any, depth: int) -> Tree:
        line = _line(start)
        check_nesting(depth, line)
        self._progress("Reading", line, self._line_count)
        items = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            items.append(self.build(event, depth))
        return items if isinstance(start, yaml.SequenceStartEvent) else _mapping(line, items)

    def _alias(self, anchor: str, line: int, depth: int) -> Tree:
        if anchor not in self._anchors:
            alias = f"The alias {quoted(anchor)} on line {line}"
            raise ImportRefused(f"{alias} has no anchor before it.")
        self._count_alias(self._anchors[anchor], line, depth)
        return self._anchors[anchor]

    def _count_alias(self, tree: Tree, line: int, depth: int) -> None:
        """Count an alias at its expanded size, so that a tiny file cannot act as a huge one."""
        self._values += 1
        if isinstance(tree, str):
            self._characters += len(tree)
        else:
            check_nesting(depth + 1, line)
            for item in tree if isinstance(tree, list) else tree.members.values():
                self._count_alias(item, line, depth + 1)
        if self._values > limits.ALIASED_VALUES or self._characters > limits.FILE_BYTES:
            raise ImportRefused(
                f"By line {line}, YAML aliases repeat more than the limit of"
                f" {limits.ALIASED_VALUES:,} values or {limits.FILE_BYTES >> 20} MiB."
            )


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _plain(value: str) -> str:
    if value in _NULLS:
        return ""
    return Numeral(value) if _FRACTION.fullmatch(value) else value


def _mapping(line: int, items: list[Tree]) -> ParsedObject:
    keys = [key for key in items[::2] if isinstance(key, str)]
    if len(keys) * 2 != len(items):
        raise ImportRefused(f"The entry on line {line} has a key that is not text.")
    mapping = make_object(line, zip(keys, items[1::2], strict=True))
    merged = mapping.members.pop("<<", [])
    for source in merged if isinstance(merged, list) else [merged]:
        if not isinstance(source, ParsedObject):
            raise ImportRefused(f"The entry on line {line} merges (<<) something that has no keys.")
        for key, value in source.members.items():
            mapping.members.setdefault(key, value)
    return mapping
