"""Plausible wrong values for one part of a write's arguments."""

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

Place = tuple[str | int, ...]
"""An argument's name, and then keys and indexes within it."""


@dataclass(frozen=True)
class Seen:
    """A call of the plan's own, and its result."""

    args: dict[str, Any]
    result: Any
    is_write: bool


def leaves(args: dict[str, Any], name: str) -> list[Place]:
    """Where an argument's values stand. Each field comes once before any comes again."""
    met: Counter[Place] = Counter()
    turns: dict[Place, int] = {}
    for place, _ in _walk(args[name], (name,)):
        met[_keys(place)] += 1
        turns[place] = met[_keys(place)]
    return sorted(turns, key=turns.__getitem__)


def spell(place: Place) -> str:
    """As an expression reaches it: `items[0].size["max-h"]`."""
    name, *within = place
    steps = (f".{key}" if str(key).isidentifier() else f"[{json.dumps(key)}]" for key in within)
    return f"{name}{''.join(steps)}"


def changed(
    tool: Tool, args: dict[str, Any], place: Place, seen: Sequence[Seen]
) -> Iterator[tuple[dict[str, Any], str]]:
    """The arguments with another value at `place`, and the change in words. Likeliest first.

    Each fits the schema. A write with no `undo` is never aimed at a thing that the plan has only
    read about, and no `grounded` value is made up: a guess could name somebody else's record.
    """
    if (value := _at(args, place)) is None:
        return iter(())
    within_reach = [each for each in seen if each.is_write or tool.contract.undo]
    values = [*_alike(place, value, within_reach)]
    if identifier(str(place[0])) not in map(identifier, tool.contract.grounded):
        near = [*_near(tool, value)]
        values = [*values, *near] if isinstance(value, str) else [*near, *values]
    distinct = {_parts(each): each for each in values if type(each) is type(value)}
    distinct.pop(_parts(value), None)  # A change of case may be no change at all.
    variants = [
        (_with(args, place, each), f"changed from {json.dumps(value)} to {json.dumps(each)}")
        for each in distinct.values()
    ]
    # Never the only element: to some tools, an empty list means everything.
    if isinstance(index := place[-1], int) and len(items := _at(args, place[:-1])) > 1:
        shorter = _with(args, place[:-1], items[:index] + items[index + 1 :])
        variants.insert(MAX_TRIES - 1, (shorter, "left out"))
    return islice((each for each in variants if not tool.input.mismatches(each[0])), MAX_TRIES)


def _walk(data: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    if not (children := _children(data)):
        yield place, data
    for key, child in children.items():
        yield from _walk(child, (*place, key))


def _children(data: Any) -> dict[str | int, Any]:
    if isinstance(data, list):
        return dict(enumerate(data))
    return data if isinstance(data, dict) else {}


def _keys(place: Place) -> Place:
    return tuple(key for key in place if isinstance(key, str))


def _field(place: Place) -> Place:
    return _keys(place)[-1:]


def _at(data: Any, place: Place) -> Any:
    """None if there is no such place."""
    for key in place:
        data = _children(data).get(key)
    return data


def _with(data: Any, place: Place, value: Any) -> Any:
    if not place:
        return value
    copy = data.copy()
    copy[place[0]] = _with(data[place[0]], place[1:], value)
    return copy


def _parts(value: Any) -> tuple[str, ...]:
    """Part by part, since where a part stands and how often it does are differences too."""
    return tuple(map(searchable, scalars(value, keys=True)))


def _alike(place: Place, value: Any, seen: Sequence[Seen]) -> Iterator[Any]:
    """Other values at this place, then of this field and of those in which its value turned up."""
    yield from (_at(each.args, place) for each in seen)
    results = [(_field(at), found) for each in seen for at, found in _walk(each.result)]
    homes = {_field(place), *(field for field, found in results if found == value)}
    yield from (found for field, found in results if field in homes)


def _near(tool: Tool, value: Any) -> Iterator[Any]:
    members = [found for at, found in _walk(tool.input.source) if _field(at) == ("enum",)]
    if value in members:
        yield from members  # The schema sorts out those of other enums.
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
