"""Finds values whose field name is data and not a key: a table's cells, and name-value records."""

from collections.abc import Iterator, Sequence
from typing import Any

_LABEL_KEYS = frozenset({"name", "key", "type", "label", "system", "field"})
_HEADING_KEYS = frozenset(
    {"columns", "cols", "columnnames", "column_names", "header", "headers", "headings", "fields"}
)

Place = tuple[str | int, ...]


def is_value_key(key: object) -> bool:
    return isinstance(key, str) and key.endswith(("value", "Value", "values", "Values"))


def labels_in(record: dict[Any, Any]) -> list[str]:
    """The names that a record such as `{"name": "phone", "value": ...}` may give its value."""
    named = (text for key, text in record.items() if str(key).lower() in _LABEL_KEYS)
    return [text for text in named if isinstance(text, str)]


def headings_in(record: dict[Any, Any]) -> list[str]:
    """The headings of a table such as `{"columns": [...], "rows": [[...], ...]}`, if it is one."""
    for key, columns in record.items():
        if isinstance(columns, list) and str(key).lower() in _HEADING_KEYS:
            names = [each.get("name") if isinstance(each, dict) else each for each in columns]
            if names and all(isinstance(name, str) for name in names):
                return list(map(str, names))
    return []


def cell_headings(rows: Sequence[Any], headings: Sequence[str]) -> dict[tuple[int, int], str]:
    """Each cell's heading, by row and column. Without `headings`, the first row may hold them."""
    if not (rows and isinstance(rows[0], list)):
        return {}
    first = 0 if headings else 1
    names = headings or rows[0]
    return {
        (number, column): name
        for number, row in enumerate(rows[first:], first)
        if isinstance(row, list)
        for column, name in enumerate(names[: len(row)])
        if isinstance(name, str)
    }


def labelled_places(
    data: Any, place: Place = (), headings: Sequence[str] = ()
) -> Iterator[tuple[Place, str]]:
    """The place of each such value in JSON data, with its name."""
    if isinstance(data, dict):
        headings, labels = headings_in(data), labels_in(data)
        for key, item in data.items():
            if is_value_key(key):
                yield from (((*place, key), label) for label in labels)
            yield from labelled_places(item, (*place, key), headings)
    elif isinstance(data, list):
        yield from (((*place, *cell), name) for cell, name in cell_headings(data, headings).items())
        for index, item in enumerate(data):
            yield from labelled_places(item, (*place, index))
