"""Where each value stands in a YAML text. Unlike PyYAML's nodes, these also locate the aliases."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import yaml

_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")
_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass(eq=False)
class NodeSpan:
    kind: Literal["scalar", "sequence", "mapping", "alias"]
    start: int  # At its anchor, if it has one.
    end: int
    text: str = ""
    is_plain: bool = False
    is_flow: bool = False
    is_shared: bool = False  # Whether an alias refers to it.
    parts: list["NodeSpan"] = field(default_factory=list)
    """Items, keys and values, or what is aliased."""

    @property
    def target(self) -> "NodeSpan":
        return self.parts[0] if self.kind == "alias" else self

    @property
    def is_null(self) -> bool:
        return self.target.is_plain and self.target.text in _NULLS

    @property
    def entries(self) -> dict[str, tuple["NodeSpan", "NodeSpan"]]:
        """The keys that are written in this mapping itself, each with its value."""
        parts = self.parts if self.kind == "mapping" else []
        pairs = zip(parts[::2], parts[1::2], strict=True)
        return {key.target.text: (key, value) for key, value in pairs}

    @property
    def values(self) -> dict[str, "NodeSpan"]:
        """All of its values, through aliases and `<<`."""
        found = {name: value for name, (_, value) in self.target.entries.items()}
        if merged := found.pop("<<", None):
            for source in merged.target.parts if merged.target.kind == "sequence" else [merged]:
                found = source.values | found
        return found

    def entries_at(self, *keys: str) -> dict[str, tuple["NodeSpan", "NodeSpan"]]:
        """The entries of a nested mapping, if it is written in its place."""
        if not keys:
            return self.entries
        return self.entries[keys[0]][1].entries_at(*keys[1:]) if keys[0] in self.entries else {}


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def parse(text: str) -> NodeSpan:
    """For a text that the loader has accepted."""
    starts = [0, *(found.end() for found in _LINE_BREAK.finditer(text)), len(text)]
    events: Iterator[Any] = yaml.parse(re.sub(r"(?m)^[ \t]+$", "", text), _Parser)
    anchors: dict[str | None, NodeSpan] = {}

    def at(mark: Any) -> int:
        return int(starts[mark.line] + mark.column)

    def read(event: Any) -> NodeSpan:
        start, end = at(event.start_mark), at(event.end_mark)
        if isinstance(event, yaml.AliasEvent):
            anchors[event.anchor].is_shared = True
            return NodeSpan("alias", start, end, parts=[anchors[event.anchor]])
        if isinstance(event, yaml.ScalarEvent):
            span = NodeSpan("scalar", start, end, event.value, not (event.style or event.tag))
        else:
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            span = NodeSpan("mapping" if is_mapping else "sequence", start, end)
            while not isinstance(inner := next(events), yaml.CollectionEndEvent):
                span.parts.append(read(inner))
            span.is_flow = bool(event.flow_style)
            span.end = at(inner.end_mark) if span.is_flow else span.parts[-1].end
        anchors[event.anchor] = span
        return span

    return read(next(event for event in events if isinstance(event, yaml.NodeEvent)))


def line_start(text: str, at: int) -> int:
    return text.rfind("\n", 0, at) + 1


def column(text: str, at: int) -> int:
    return at - line_start(text, at)


def next_line(text: str, at: int) -> int:
    """The first start of a line from here on. A block of text already ends at one."""
    return text.find("\n", at - 1) + 1


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Edits that start at the same place apply in the order given."""
    pieces, at = list[str](), 0
    for edit in sorted(edits, key=lambda each: each.start):
        pieces += text[at : edit.start], edit.text
        at = max(at, edit.end)
    return "".join([*pieces, text[at:]])
