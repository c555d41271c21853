"""Adds keys to a YAML text, and leaves every other character as it is."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from sayso.authoring.draft.yaml_text import WIDTH, comment, expression, literal, quoted
from sayso.authoring.learn.output.layout import Edit, NodeSpan, column, edited, next_line, parse


class Additions(dict[str, Any]):
    """The keys that a mapping gains. A value of this type goes into a mapping that is there."""

    remark: str = ""
    """A comment for the new keys."""


def with_additions(text: str, additions: Additions) -> str:
    """A key that already has a value keeps it. The text must end with a line break."""
    return edited(text, _add(text, None, parse(text), additions, in_flow=False))


def _add(
    text: str, key: NodeSpan | None, mapping: NodeSpan, additions: Additions, *, in_flow: bool
) -> Iterator[Edit]:
    # What aliases share must not change, or one tool's contract would become another's too.
    is_shared = mapping.kind == "alias" or mapping.is_shared
    own, values, new = {} if is_shared else mapping.entries, mapping.values, Additions()
    new.remark, in_flow = additions.remark, in_flow or mapping.is_flow
    for name, value in additions.items():
        if isinstance(value, Additions) and name in own:
            yield from _add(text, *own[name], value, in_flow=in_flow)
        elif isinstance(value, Additions):
            new[name] = _copy_with(values[name], value)
        elif name in own and (null := own[name][1]).is_null:
            between = text[own[name][0].end : null.start]
            space = ": " if ":" not in between else " " if between.endswith(":") else ""
            yield Edit(null.start, null.end, space + _flow(value))
        elif name not in values or values[name].is_null:
            new[name] = value
    if not new:
        return
    if in_flow:
        items = _flow(new)[1:-1]
        if is_shared:
            yield Edit(mapping.start, mapping.start, "{<<: ")
            yield Edit(mapping.end, mapping.end, f", {items}}}")
        else:
            end = mapping.parts[-1].end
            yield Edit(end, end, f", {items}")
        return
    end = next_line(text, mapping.end)
    if is_shared and key:
        indent = column(text, key.start) + 2
        yield from _merge(text, mapping, indent, end)
    else:
        indent = column(text, mapping.parts[0].start)
    yield Edit(end, end, "".join(f"{line}\n" for line in _block(new, indent)))


def _merge(text: str, mapping: NodeSpan, indent: int, end: int) -> Iterator[Edit]:
    """Moves a mapping or an alias below a `<<`, so that other keys can stand beside it."""
    start = len(text[: mapping.start].rstrip(" "))
    line_break = "" if text[start - 1] == "\n" else "\n"
    yield Edit(start, mapping.start, f"{line_break}{' ' * indent}<<: ")
    for line in re.compile(r"\n(?=.)").finditer(text, mapping.start, end):
        yield Edit(line.end(), line.end(), "  ")


def _copy_with(inherited: NodeSpan, additions: Additions) -> dict[str, Any]:
    """`<<` merges only one level, so a mapping below it is written out again."""
    copy: dict[str, Any] = dict(inherited.values)
    for name, value in additions.items():
        if isinstance(value, Additions):
            copy[name] = _copy_with(copy[name], value)
        elif name not in copy or copy[name].is_null:
            copy[name] = value
    return copy


def _block(mapping: Mapping[str, Any], indent: int) -> Iterator[str]:
    yield from comment(getattr(mapping, "remark", ""), indent)
    for name, value in mapping.items():
        start = f"{' ' * indent}{quoted(name)}:"
        if isinstance(value, dict) and value:
            yield start
            yield from _block(value, indent + 2)
        elif isinstance(value, list) and len(f"{start} {_flow(value)}") > WIDTH:
            yield start
            yield from (f"{' ' * indent}  - {_rest_of_line(item)}" for item in value)
        else:
            yield f"{start} {_rest_of_line(value)}"


def _rest_of_line(value: Any) -> str:
    return expression(value) if isinstance(value, str) else _flow(value)


def _flow(value: Any) -> str:
    if isinstance(value, NodeSpan):  # The user's own, whose variables stay variables.
        span = value.target
        if span.kind != "scalar":
            return _flow(span.values if span.kind == "mapping" else span.parts)
        is_word = span.is_plain and re.fullmatch(r"[\w.+-]+", span.text)
        return "null" if span.is_null else span.text if is_word else quoted(span.text)
    if isinstance(value, dict):
        return f"{{{', '.join(f'{quoted(key)}: {_flow(item)}' for key, item in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_flow, value))}]"
    return quoted(literal(value)) if isinstance(value, str) else json.dumps(value)
