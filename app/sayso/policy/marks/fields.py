"""Finds a contract's `untrusted` and `personal` fields where a result does not show them plainly.

A field may lie inside a text, deeper than its dotted path says, in a table's column, or under
another name after `parse`. Whatever may hold the field gets its mark. An absent one marks nothing.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from sayso.contracts.messages import ResultPath
from sayso.contracts.tool import Tool
from sayso.policy.marks.echoes import Leaf, Quotations, is_bare, is_key, looks_like_id
from sayso.privacy.detection.labels import labelled_places

_SEPARATORS = re.compile(r"[_\- ]")
_ESCAPED_LETTER = re.compile(r"(?<!\\)\\+u([0-9a-fA-F]{4})")
_QUOTED = r""""(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?"""
_STRING = re.compile(_QUOTED)
_TOKEN = re.compile(rf"({_QUOTED}|[\w.+@-]+)(\s*[:=])?|[][{{}}]")
_UNQUOTED = re.compile(r"[^\n;&|<]*")
_MAX_QUOTING = 4
"""Values are taken from JSON nested this deep in JSON strings. Deeper text is still marked."""


class MarkedField:
    """One name or dotted path of a contract. Case, `_` and `-` make no difference."""

    def __init__(self, name: str) -> None:
        self.name, self.path = name, _names((name,))

    @cached_property
    def _spelling(self) -> str:
        return r"[_\- ]?".join(map(re.escape, self.path[-1]))

    @cached_property
    def _label(self) -> re.Pattern[str]:
        """Matches the name as a label in JSON, Python, YAML, a query string, Markdown or XML."""
        start = r"(?:(?<![A-Za-z0-9_])|(?<=\\[nt]))"
        labelled = rf"""{start}{self._spelling}(?:\\*["']|\*\*)?\s*[:=\uff1a](?:\*\*)?"""
        return re.compile(rf"(?:{labelled}|<{self._spelling}(?:\s[^<>]*)?>)\s*", re.IGNORECASE)

    @cached_property
    def _column(self) -> re.Pattern[str]:
        cell = rf'(?:^|[,;|\t]) *"?{self._spelling}"? *(?:[,;|\t\r]|$)'
        return re.compile(cell, re.IGNORECASE | re.MULTILINE)

    def is_inside(self, text: str) -> bool:
        if "\\u" in text:
            text = _ESCAPED_LETTER.sub(lambda found: chr(int(found[1], 16)), text)
        return bool(self._label.search(text) or ("\n" in text and self._column.search(text)))

    def values_inside(self, text: str, depth: int = 0) -> Iterator[str]:
        position = 0
        while label := self._label.search(text, position):
            values, position = _values_at(text, label.end())
            yield from values
        if depth < _MAX_QUOTING:
            for quoted in _STRING.findall(text):
                if "\\" in quoted and self.is_inside(quoted):
                    yield from self.values_inside(_unquoted(quoted), depth + 1)

    def paths_among(
        self, paths: Iterable[tuple[str, ...]], *, in_list: bool
    ) -> set[tuple[str, ...]]:
        """Returns the paths inside this field. If none is, allows for added or lost levels."""
        own, paths, size = self.path, list(paths), len(self.path)
        exact = {p for p in paths if any(p[i : i + size] == own for i in range(len(p)))}
        return exact or {
            path
            for path in paths
            if _is_subsequence(own, path) or (in_list and size > 1 and path[: size - 1] == own[1:])
        }


def places_of(
    names: Sequence[str], tool: Tool, result: Any, leaves: list[Leaf], text: str
) -> set[ResultPath]:
    """Returns the parts of a result that may hold these fields. `text` is the input of `parse`."""
    if not names:
        return set()
    groups: dict[tuple[str | None, ...], list[Leaf]] = defaultdict(list)
    for leaf in leaves:
        groups[tuple(part for part in leaf[0] if not isinstance(part, int))].append(leaf)
    texts = [(place, item) for place, item in leaves if isinstance(item, str)]
    everything = "\n".join(item for _, item in texts)
    found = {
        place
        for keys, group in groups.items()
        if len(keys) < 2
        for place, item in group
        if is_bare(place, result) and not (tool.is_write and looks_like_id(item))
    }
    paths = {keys: _names(keys) for keys in groups}
    labelled = _by_label(result, leaves)
    for field in map(MarkedField, names):
        covered = field.paths_among(paths.values(), in_list=isinstance(result, list))
        inside = [
            leaf
            for keys, group in groups.items()
            if (_names(keys[:-2]) if is_key(keys) else paths[keys]) in covered
            for leaf in group
        ]
        named = field.paths_among(labelled, in_list=isinstance(result, list))
        inside += (leaf for path in named for leaf in labelled[path])
        found.update(place for place, _ in inside)
        if field.is_inside(everything):
            found.update(place for place, item in texts if field.is_inside(item))
        if not (parse := tool.contract.parse):
            continue
        if covered or named or _is_absent(field, tool, leaves, text):
            copies = Quotations(str(item) for place, item in inside if not is_key(place))
            found.update(place for place, item in texts if copies.are_in(item))
        else:
            found.update(place for place, item in leaves if not is_key(place) or item not in parse)
    return found


def personal_values(tool: Tool, texts: Iterable[str]) -> Iterator[str]:
    """Yields what to mask, so that neither these texts nor parts cut from them reveal anything."""
    fields = list(map(MarkedField, tool.contract.personal))
    for text in texts:
        values = [value for field in fields for value in field.values_inside(text)]
        yield from (text, *(values or text.splitlines()))


def _by_label(result: Any, leaves: list[Leaf]) -> dict[tuple[str, ...], list[Leaf]]:
    """Groups the values that a heading or a sibling names, by the path that the name gives them."""
    labels: dict[ResultPath, list[str]] = defaultdict(list)
    for at, label in labelled_places(result):
        labels[at].append(label)
    groups: dict[tuple[str, ...], list[Leaf]] = defaultdict(list)
    for leaf in leaves if labels else ():
        place = leaf[0][:-2] if is_key(leaf[0]) else leaf[0]
        for size in range(1, len(place) + 1):
            for label in labels.get(place[:size], ()):
                groups[_names((*place[:size], label, *place[size:]))].append(leaf)
    return groups


def _is_absent(field: MarkedField, tool: Tool, leaves: list[Leaf], text: str) -> bool:
    """Says whether a field that `parse` did not return was absent from its input too."""
    if field.is_inside(text):
        return False
    if field.name.rpartition(".")[2] in tool.output.words or text.lstrip().startswith(("{", "[{")):
        return True
    keys = {item for place, item in leaves if is_key(place)}
    return 0 < len(keys) <= 100 and all(MarkedField(key).is_inside(text) for key in keys)


def _names(place: ResultPath) -> tuple[str, ...]:
    keys = (part for part in place if isinstance(part, str))
    return tuple(name for key in keys for name in _SEPARATORS.sub("", key.casefold()).split("."))


def _is_subsequence(wanted: tuple[str, ...], path: tuple[str, ...]) -> bool:
    rest = iter(path)
    return all(name in rest for name in wanted)


def _values_at(text: str, start: int) -> tuple[list[str], int]:
    """Returns the scalars of the value that starts here, and where that value ends."""
    if not text.startswith(("{", "[", '"', "'"), start):
        rest = _UNQUOTED.match(text, start)
        assert rest
        value = re.split(r"""[}\]]|,\s*["'\\]|\\"|,?\s\w+[:=]""", rest[0], maxsplit=1)[0]
        return [value.strip()] if _has_content(value.strip()) else [], start + len(value)
    values, depth = [], 0
    for token in _TOKEN.finditer(text, start):
        if token[1] is None:
            depth += 1 if token[0] in "{[" else -1
        elif not token[2] and _has_content(token[1]):
            values.append(_unquoted(token[1]))
        if depth <= 0:
            return values, token.end()
    return values, len(text)


def _has_content(token: str) -> bool:
    return token.casefold() not in ("", "null", "none", "true", "false")


def _unquoted(token: str) -> str:
    if token[0] not in "\"'":
        return token
    inside = token[1:].removesuffix(token[0])
    as_json = inside if token[0] == '"' else inside.replace("\\'", "'").replace('"', '\\"')
    try:
        return str(json.loads(f'"{as_json}"', strict=False)).encode(errors="replace").decode()
    except ValueError:
        return inside
