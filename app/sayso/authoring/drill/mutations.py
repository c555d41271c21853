"""Generates plausible wrong values for one part of a write's arguments."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import islice
from typing import Any

from sayso.contracts.tool import Tool
from sayso.language.syntax.parser import identifier
from sayso.policy.past_calls import scalars, searchable

MAX_TRIES = 4

ValuePath = tuple[str | int, ...]
"""An argument's name, followed by the keys and indexes inside it."""


@dataclass(frozen=True)
class SeenCall:
    """A call that the plan itself made, and its result."""

    args: dict[str, Any]
    result: Any
    is_write: bool


def leaf_paths(args: dict[str, Any], name: str) -> list[ValuePath]:
    """The path of each value in an argument, ordered so that no field repeats before all appear."""
    counts: Counter[ValuePath] = Counter()
    occurrence: dict[ValuePath, int] = {}
    for path, _ in walk(args[name], (name,)):
        counts[keys_of(path)] += 1
        occurrence[path] = counts[keys_of(path)]
    return sorted(occurrence, key=occurrence.__getitem__)


def format_path(path: ValuePath) -> str:
    """Formats a path as an expression: `items[0].size["max-h"]`."""
    name, *within = path
    steps = (f".{key}" if str(key).isidentifier() else f"[{json.dumps(key)}]" for key in within)
    return f"{name}{''.join(steps)}"


def mutations(
    tool: Tool, args: dict[str, Any], path: ValuePath, seen: Sequence[SeenCall]
) -> Iterator[tuple[dict[str, Any], str]]:
    """Yields the arguments with another value at `path`, and a description, likeliest first.

    Each fits the schema. A write with no `undo` is never pointed at something that the plan has
    only read, and no `grounded` value is invented, because a guess could name someone else's
    record.
    """
    if (value := value_at(args, path)) is None:
        return iter(())
    usable = [each for each in seen if each.is_write or tool.contract.undo]
    values = [*_seen_values(path, value, usable)]
    if identifier(str(path[0])) not in map(identifier, tool.contract.grounded):
        near = [*_nearby_values(tool, value)]
        values = [*values, *near] if isinstance(value, str) else [*near, *values]
    distinct = {_comparison_key(each): each for each in values if type(each) is type(value)}
    distinct.pop(_comparison_key(value), None)  # A server may ignore a change of letter case.
    variants = [
        (replace_at(args, path, each), f"changed from {json.dumps(value)} to {json.dumps(each)}")
        for each in distinct.values()
    ]
    # Never drop the only element: some tools read an empty list as "everything".
    if isinstance(index := path[-1], int) and len(items := value_at(args, path[:-1])) > 1:
        shorter = replace_at(args, path[:-1], items[:index] + items[index + 1 :])
        variants.insert(MAX_TRIES - 1, (shorter, "left out"))
    return islice((each for each in variants if not tool.input.mismatches(each[0])), MAX_TRIES)


def walk(data: Any, path: ValuePath = ()) -> Iterator[tuple[ValuePath, Any]]:
    if not (children := _children(data)):
        yield path, data
    for key, child in children.items():
        yield from walk(child, (*path, key))


def _children(data: Any) -> dict[str | int, Any]:
    if isinstance(data, list):
        return dict(enumerate(data))
    return data if isinstance(data, dict) else {}


def keys_of(path: ValuePath) -> tuple[str, ...]:
    return tuple(key for key in path if isinstance(key, str))


def _field(path: ValuePath) -> ValuePath:
    return keys_of(path)[-1:]


def value_at(data: Any, path: ValuePath) -> Any:
    """Returns None if the path does not exist."""
    for key in path:
        data = _children(data).get(key)
    return data


def replace_at(data: Any, path: ValuePath, value: Any) -> Any:
    if not path:
        return value
    copy = data.copy()
    copy[path[0]] = replace_at(data[path[0]], path[1:], value)
    return copy


def _comparison_key(value: Any) -> tuple[str, ...]:
    """The value's scalars, case-folded. Their order and number still count as differences."""
    return tuple(map(searchable, scalars(value, keys=True)))


def _seen_values(path: ValuePath, value: Any, seen: Sequence[SeenCall]) -> Iterator[Any]:
    """Values seen at this path, then in results: under this field, or one that held `value`."""
    yield from (value_at(each.args, path) for each in seen)
    results = [(_field(at), found) for each in seen for at, found in walk(each.result)]
    fields = {_field(path), *(field for field, found in results if found == value)}
    yield from (found for field, found in results if field in fields)


def _nearby_values(tool: Tool, value: Any) -> Iterator[Any]:
    members = [found for at, found in walk(tool.input.source) if _field(at) == ("enum",)]
    if value in members:
        yield from members  # The schema check later drops members of other enums.
    match value:
        case bool():
            yield not value
        case int() | float():
            yield from (value + 1, value - 1, value * 2)
        case str():
            with suppress(ValueError, OverflowError):
                day = date.fromisoformat(value[:10]) + timedelta(days=1)
                yield day.isoformat() + value[10:]
            yield from (value + "x", value[:-1] + ("y" if value.endswith("x") else "x"))
