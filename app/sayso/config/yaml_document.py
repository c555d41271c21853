"""A YAML file as plain data that remembers its lines.

Scalars stay text, because only the key knows what `no`, `1.10` or `007` is meant to be.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from sayso.config.decoding import decode
from sayso.config.problem import ConfigProblem, Place, UnreadableFile

MAX_BYTES = 2_000_000
MAX_DEPTH = 40
MAX_VALUES = 200_000
"""With every alias written out."""

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)(?::-([^{}]*))?\}")
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_CURLY_QUOTES = tuple("\u2018\u2019\u201c\u201d\u201e")
_ODD_SPACE = re.compile(r"^ *(?:- *|[\w-]+:)?[\u00a0\u2002-\u200b\u202f\u3000]", re.MULTILINE)
_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Bare(str):
    """A scalar written without quotes, which may stand for a number or a boolean."""


@dataclass(frozen=True, slots=True)
class _YamlNode:
    value: "str | list[_YamlNode] | dict[str, _YamlNode] | None"
    line: int
    """Of its key, if it has one."""
    text_line: int = 0
    """Where a `|` block starts, whose lines are the file's own."""
    size: int = 1
    depth: int = 0

    def plain(self) -> Any:
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        return self.value


class Document:
    """Raises `UnreadableFile` if it cannot go on; what it can read past is in `problems`."""

    def __init__(self, content: bytes, environment: Mapping[str, str]) -> None:
        self.problems: list[ConfigProblem] = []
        self._environment = environment
        self._anchors: dict[str, _YamlNode] = {}
        text = tidied(content)
        try:
            self._root = self._read(yaml.parse(text, _Parser))
        except yaml.YAMLError as error:
            raise _explain(error, text) from None
        self.data: Any = self._root.plain()

    def has(self, place: Place) -> bool:
        return self._find(place)[1]

    def line(self, place: Place, within: int = 0) -> int:
        """The line of a place, or of the nearest one above it that the file spells out."""
        node, found = self._find(place)
        return _line_within(node, within) if within and found else node.line

    def _find(self, place: Place) -> tuple[_YamlNode, bool]:
        node = self._root
        for key in place:
            if isinstance(node.value, dict) and key in node.value:
                node = node.value[str(key)]
            elif isinstance(node.value, list) and isinstance(key, int) and key < len(node.value):
                node = node.value[key]
            elif key != 0:  # A lone value stands for a list of one.
                return node, False
        return node, True

    def _read(self, events: Iterator[yaml.Event]) -> _YamlNode:
        root = None
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self._node(next(events), events, 0)
                if root and node.value is not None:
                    raise UnreadableFile(
                        _line(event), "a second document starts", "Remove the `---`."
                    )
                root = root or node
        return root or _YamlNode(None, 1)

    def _node(self, event: Any, events: Iterator[yaml.Event], depth: int) -> _YamlNode:
        line = _line(event)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise UnreadableFile(
                    line,
                    f"no anchor &{event.anchor} ends above this alias",
                    "Define it first, or quote a value that starts with `*`.",
                )
            node = self._anchors[event.anchor]
            _within_limits(line, node.size, depth + node.depth)
            return node
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise UnreadableFile(
                line, "tags are not supported", "Quote a value that starts with `!`."
            )
        _within_limits(line, 1, depth)
        if isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event)
        else:
            is_list = isinstance(event, yaml.SequenceStartEvent)
            value = self._list(events, depth + 1) if is_list else self._mapping(events, depth + 1)
            children = list(value.values()) if isinstance(value, dict) else value
            size = 1 + sum(child.size for child in children)
            _within_limits(line, size, depth)
            node = _YamlNode(value, line, 0, size, 1 + max((c.depth for c in children), default=0))
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _list(self, events: Iterator[yaml.Event], depth: int) -> list[_YamlNode]:
        items = []
        while not isinstance(event := next(events), yaml.SequenceEndEvent):
            items.append(self._node(event, events, depth))
        return items

    def _mapping(self, events: Iterator[yaml.Event], depth: int) -> dict[str, _YamlNode]:
        own: dict[str, _YamlNode] = {}
        while not isinstance(event := next(events), yaml.MappingEndEvent):
            line = _line(event)
            if not isinstance(event, yaml.ScalarEvent):
                raise UnreadableFile(
                    line, "a key must be text", "Quote a value that starts with `{`."
                )
            self._check_quotes(event)
            key, node = event.value, self._node(next(events), events, depth)
            if key in own:
                cause = f"`{key}` is already set on line {own[key].line}"
                self._report(line, cause, "Keep one of the two.")
            own[key] = _YamlNode(node.value, line, node.text_line, node.size, node.depth)
        if merge := own.pop("<<", None):
            for source in merge.value if isinstance(merge.value, list) else [merge]:
                if not isinstance(source.value, dict):
                    raise UnreadableFile(
                        merge.line, "`<<` merges only mappings", "Write `<<: *name`."
                    )
                own = source.value | own
        return own

    def _scalar(self, event: yaml.ScalarEvent) -> _YamlNode:
        line = _line(event)
        self._check_quotes(event)
        text_line = line + 1 if event.style == "|" else 0
        text = _VARIABLE.sub(lambda found: self._variable(found, line, text_line), event.value)
        size = 1 + len(text) // 20  # Or aliases could multiply a long text for nothing.
        if event.style or event.tag:
            return _YamlNode(text, line, text_line, size)
        return _YamlNode(None if not text or event.value in _NULLS else Bare(text), line, 0, size)

    def _variable(self, found: re.Match[str], line: int, text_line: int) -> str:
        escaped, name, default = found.groups()
        if escaped:
            return found[0][1:]
        value = self._environment.get(name) or default
        if value is None:
            self._report(
                text_line + found.string.count("\n", 0, found.start()) if text_line else line,
                f"the environment variable {name} is not set",
                f"Set it, give a default as ${{{name}:-value}}, "
                f"or write $${{{name}}} for the text itself.",
            )
            return found[0]
        return value

    def _check_quotes(self, event: yaml.ScalarEvent) -> None:
        if not event.style and event.value.startswith(_CURLY_QUOTES):
            self._report(_line(event), "curly quotes do not quote", "Use straight ones: \" or '.")

    def _report(self, line: int, cause: str, hint: str) -> None:
        self.problems.append(ConfigProblem((), cause, hint, line=line))


def _line(event: yaml.Event) -> int:
    return int(event.start_mark.line) + 1 if event.start_mark else 1


def _line_within(node: _YamlNode, within: int) -> int:
    """Where a text's nth line is in the file. A list of texts counts as those texts joined."""
    for part in node.value if isinstance(node.value, list) else [node]:
        length = len(str(part.value).rstrip("\n").split("\n"))
        if within <= length:
            return part.text_line + within - 1 if part.text_line else part.line
        within -= length
    return node.line


def _within_limits(line: int, size: int, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise UnreadableFile(line, f"values nest more than {MAX_DEPTH} deep", "Flatten them.")
    if size > MAX_VALUES:
        cause = f"with its aliases written out, this holds more than {MAX_VALUES:,} values"
        raise UnreadableFile(line, cause, "Repeat less.")


def tidied(content: bytes) -> str:
    """The text of a file whose layout matters."""
    if len(content) > MAX_BYTES:
        cause = f"the file is larger than {MAX_BYTES:,} bytes"
        raise UnreadableFile(1, cause, "Is it the configuration?")
    text = decode(content)
    if found := _ODD_SPACE.search(text):
        cause = f"U+{ord(found[0][-1]):04X}, a no-break or other special space, is used for layout"
        raise UnreadableFile(text.count("\n", 0, found.end()) + 1, cause, "Use plain spaces.")
    return re.sub(r"(?m)^[ \t]+$", "", text)


def _explain(error: yaml.YAMLError, text: str) -> UnreadableFile:
    """YAML's own messages describe its parser. Name the slip that usually lies behind them."""
    if isinstance(error, yaml.reader.ReaderError):
        code = error.character if isinstance(error.character, int) else ord(error.character)
        line = text.count("\n", 0, max(text.find(chr(code)), 0)) + 1
        return UnreadableFile(
            line, f"the control character U+{code:04X} is not allowed", "Remove it."
        )
    assert isinstance(error, yaml.MarkedYAMLError)
    mark = error.problem_mark
    if error.context_mark and "scanning" in (error.context or "") and "tab" not in str(error):
        mark = error.context_mark
    lines = text.split("\n")
    index = min(mark.line if mark else 0, len(lines) - 1)
    if re.match(r"[ -]*\t", lines[index]):
        return UnreadableFile(
            index + 1, "a tab is used to indent", "YAML indents with spaces only."
        )
    if lines[index].startswith("```"):
        return UnreadableFile(index + 1, "this is a Markdown fence", "Remove it, and its twin.")
    if any(quote in lines[index] for quote in _CURLY_QUOTES):
        return UnreadableFile(index + 1, "curly quotes do not quote", "Use straight ones: \" or '.")
    return UnreadableFile(
        index + 1,
        f"this is not valid YAML: {error.problem} {error.context or ''}".strip(),
        "Check the indentation and brackets. Put single quotes around a value that holds `: ` "
        "or ` #`, starts with a quote or bracket, or has `${...}` inside `[...]` or `{...}`.",
    )
