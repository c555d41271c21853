"""Parses a YAML file into plain data, and remembers the line of each value.

Scalars stay text, because only the key decides what `no`, `1.10` or `007` means.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

import yaml

from sayso.config.decoding import decode
from sayso.config.problem import ConfigProblem, Place, UnreadableFile

MAX_BYTES = 2_000_000
MAX_DEPTH = 40
MAX_VALUES = 200_000
"""Counted with every alias expanded."""

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)(?::-([^{}]*))?\}")
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_CURLY_QUOTES = tuple("\u2018\u2019\u201c\u201d\u201e")
_ODD_SPACE = re.compile(r"^ *(?:- *|[\w-]+:)?[\u00a0\u2002-\u200b\u202f\u3000]", re.MULTILINE)
_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

Skipped = Callable[[Place], bool]


class Bare(str):
    """A scalar written without quotes, which may stand for a number or a boolean."""


class _Composer(yaml.composer.Composer, yaml.resolver.BaseResolver):
    """PyYAML's composer, run in Python so that it can stop before deep nesting overflows the stack.

    It also refuses tags and recursive aliases. A scalar with an empty tag had none in the file.
    """

    DEFAULT_SCALAR_TAG = ""  # type: ignore[misc]

    def __init__(self, text: str) -> None:
        super().__init__()
        yaml.resolver.BaseResolver.__init__(self)
        parser = _Parser(text)
        self.check_event, self.peek_event = parser.check_event, parser.peek_event
        self.get_event, self._depth = parser.get_event, 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()
        line = _line(event)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors or not self.anchors[event.anchor].end_mark:
                hint = "Define it first, or quote a value that starts with `*`."
                raise UnreadableFile(line, f"no anchor &{event.anchor} ends above this alias", hint)
        elif event.tag not in (None, "tag:yaml.org,2002:str"):
            hint = "Quote a value that starts with `!`."
            raise UnreadableFile(line, "tags are not supported", hint)
        else:
            self.anchors.pop(event.anchor, None)  # YAML lets a file reuse a name; PyYAML does not.
        _check_limits(line, 1, self._depth)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


class Document:
    """A parsed file. A fatal error raises `UnreadableFile`, and the others are in `problems`.

    The values at `skipped` places are None, so their variables need not be set.
    """

    def __init__(
        self, content: bytes, environment: Mapping[str, str], skipped: Skipped | None = None
    ) -> None:
        self._skipped = skipped
        self.problems: list[ConfigProblem] = []
        self._environment = environment
        self._nodes: dict[Place, tuple[int, yaml.Node]] = {}  # Each with its line.
        self._size = 0
        text = yaml_text(content)
        try:
            root = _compose(text)
        except yaml.YAMLError as error:
            raise _explain(error, text) from None
        self.data: Any = self._value(root, (), _line(root))

    def has(self, place: Place) -> bool:
        return place in self._nodes

    def line(self, place: Place, within: int = 0) -> int:
        """The line of a place, or of its nearest parent that is in the file."""
        found: Place = ()
        for key in place:
            if self.has((*found, key)):
                found = (*found, key)
            elif key != 0:  # A lone value stands for a list of one.
                return self._nodes[found][0]
        line, node = self._nodes[found]
        return _line_within(node, within, line) if within else line

    def _value(self, node: yaml.Node, place: Place, line: int) -> Any:
        """Convert a node, expanding its aliases. `line` is its key's line, if it has a key."""
        self._nodes[place] = line, node
        self._count(1, line, len(place))
        if self._skipped and self._skipped(place):
            return None
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node)
        if isinstance(node, yaml.SequenceNode):
            return [self._value(n, (*place, i), _line(n)) for i, n in enumerate(node.value)]
        entries = self._entries(node, len(place))
        return {key: self._value(n, (*place, key), at) for key, (at, n) in entries.items()}

    def _entries(self, node: yaml.Node, depth: int) -> dict[str, tuple[int, yaml.Node]]:
        """The line and node of each key in a mapping, including those merged in with `<<`."""
        entries: dict[str, tuple[int, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                hint = "Quote a value that starts with `{`."
                raise UnreadableFile(_line(key), "a key must be text", hint)
            self._check_quotes(key)
            if key.value in entries:
                cause = f"`{key.value}` is already set on line {entries[key.value][0]}"
                self._report(_line(key), cause, "Keep one of the two.")
                self._count(len(cause) // 20, _line(key), depth)  # Aliases repeat problems too.
            entries[key.value] = _line(key), value
        if "<<" in entries:
            line, merged = entries.pop("<<")
            for source in merged.value if isinstance(merged, yaml.SequenceNode) else [merged]:
                if not isinstance(source, yaml.MappingNode):
                    raise UnreadableFile(line, "`<<` merges only mappings", "Write `<<: *name`.")
                self._count(1 + len(source.value), line, depth)
                entries = self._entries(source, depth + 1) | entries
        return entries

    def _scalar(self, node: yaml.ScalarNode) -> str | None:
        self._check_quotes(node)
        text = _VARIABLE.sub(lambda found: self._variable(found, node), node.value)
        # A long text counts as several values, or aliases could multiply it without limit.
        self._count(max(len(text), len(node.value)) // 20, _line(node), 0)
        if node.style or node.tag:
            return text
        return None if not text or node.value in _NULLS else Bare(text)

    def _count(self, values: int, line: int, depth: int) -> None:
        self._size += values
        _check_limits(line, self._size, depth)

    def _variable(self, found: re.Match[str], node: yaml.ScalarNode) -> str:
        escaped, name, default = found.groups()
        if escaped:
            return found[0][1:]
        value = self._environment.get(name) or default
        if value is None:
            self._report(
                _line_within(node, found.string.count("\n", 0, found.start()) + 1, _line(node)),
                f"the environment variable {name} is not set",
                f"Set it, give a default as ${{{name}:-value}}, "
                f"or write $${{{name}}} for the text itself.",
            )
            return found[0]
        return value

    def _check_quotes(self, node: yaml.ScalarNode) -> None:
        if not node.style and node.value.startswith(_CURLY_QUOTES):
            self._report(_line(node), "curly quotes do not quote", "Use straight ones: \" or '.")

    def _report(self, line: int, cause: str, hint: str) -> None:
        self.problems.append(ConfigProblem((), cause, hint, line=line))


def _compose(text: str) -> yaml.Node:
    composer = _Composer(text)
    root = composer.get_node() if composer.check_node() else None
    while root and composer.check_node():
        line, extra = _line(composer.peek_event()), composer.get_node()
        if extra and not (isinstance(extra.value, str) and extra.value in _NULLS):
            raise UnreadableFile(line, "a second document starts", "Remove the `---`.")
    return root or yaml.ScalarNode("", "")


def _line(item: Any) -> int:
    """The line on which an event or a node starts."""
    return int(item.start_mark.line) + 1 if item.start_mark else 1


def _line_within(node: yaml.Node, within: int, line: int) -> int:
    """The file's line for line `within` of a text, or of a list of texts joined together.

    Only a `|` block keeps the file's line breaks. Any other text gives its own `line`.
    """
    for part in node.value if isinstance(node, yaml.SequenceNode) else [node]:
        length = part.value.rstrip("\n").count("\n") + 1 if isinstance(part.value, str) else 1
        if within <= length:
            is_block = getattr(part, "style", None) == "|"
            return _line(part) + within if is_block else line if part is node else _line(part)
        within -= length
    return line


def _check_limits(line: int, size: int, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise UnreadableFile(line, f"values nest more than {MAX_DEPTH} deep", "Flatten them.")
    if size > MAX_VALUES:
        cause = f"with its aliases written out, this holds more than {MAX_VALUES:,} values"
        raise UnreadableFile(line, cause, "Repeat less.")


def yaml_text(content: bytes) -> str:
    """Decode a file, refusing one that is too large or is indented with special spaces."""
    if len(content) > MAX_BYTES:
        cause = f"the file is larger than {MAX_BYTES:,} bytes"
        raise UnreadableFile(1, cause, "Is it the configuration?")
    text = decode(content)
    if found := _ODD_SPACE.search(text):
        cause = f"U+{ord(found[0][-1]):04X}, a no-break or other special space, is used for layout"
        raise UnreadableFile(text.count("\n", 0, found.end()) + 1, cause, "Use plain spaces.")
    return re.sub(r"(?m)^[ \t]+$", "", text)


def _explain(error: yaml.YAMLError, text: str) -> UnreadableFile:
    """PyYAML's messages describe its parser, so name the likely mistake instead."""
    if isinstance(error, yaml.reader.ReaderError):
        code = error.character if isinstance(error.character, int) else ord(error.character)
        line = text.count("\n", 0, max(text.find(chr(code)), 0)) + 1
        cause = f"the control character U+{code:04X} is not allowed"
        return UnreadableFile(line, cause, "Remove it.")
    assert isinstance(error, yaml.MarkedYAMLError)
    mark = error.problem_mark
    if error.context_mark and "scanning" in (error.context or "") and "tab" not in str(error):
        mark = error.context_mark
    lines = text.split("\n")
    line = min(mark.line + 1 if mark else 1, len(lines))
    if re.match(r"[ -]*\t", lines[line - 1]):
        return UnreadableFile(line, "a tab is used to indent", "YAML indents with spaces only.")
    if lines[line - 1].startswith("```"):
        return UnreadableFile(line, "this is a Markdown fence", "Remove it, and its twin.")
    if any(quote in lines[line - 1] for quote in _CURLY_QUOTES):
        return UnreadableFile(line, "curly quotes do not quote", "Use straight ones: \" or '.")
    return UnreadableFile(
        line,
        f"this is not valid YAML: {error.problem} {error.context or ''}".strip(),
        "Check the indentation and brackets. Put single quotes around a value that holds `: ` "
        "or ` #`, starts with a quote or bracket, or has `${...}` inside `[...]` or `{...}`.",
    )
