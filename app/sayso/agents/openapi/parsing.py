"""Parses a document's bytes, as JSON or YAML, into plain data of a limited size."""

import json
import math
import re
from dataclasses import dataclass
from typing import Any

import yaml

from sayso.agents.openapi.errors import BadDocument

MAX_BYTES = 32 * 1024 * 1024
MAX_DEPTH = 100
MAX_VALUES = 2_000_000
"""Counted with every YAML alias expanded."""

TOO_LARGE = "it is larger than the limit of 32 MiB"
TOO_DEEP = f"values nest more than {MAX_DEPTH} deep"
TOO_MANY = f"it holds more than {MAX_VALUES:,} values"

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_WORDS = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
_MISTAKES = {
    r"\s*\Z": "it is empty",
    r"\s*<": "this is a web page or XML, not the JSON or YAML of a document",
    r"\s*```": "it starts with a Markdown fence. Remove that, and its twin",
    r"\s*/[/*]": "it starts with a comment, which JSON does not allow",
}
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def parse(content: bytes) -> Any:
    if len(content) > MAX_BYTES:
        raise BadDocument(TOO_LARGE)
    text = _decode(content)
    for pattern, cause in _MISTAKES.items():
        if re.match(pattern, text):
            raise BadDocument(cause)
    if not re.match(r"\s*\{", text):
        return _parse_yaml(text)
    try:
        return _parse_json(text)
    except json.JSONDecodeError as error:
        if not re.match(r'\s*\{\s*"', text):  # YAML may be in braces too.
            return _parse_yaml(text)
        place = f"line {error.lineno}, column {error.colno}"
        raise BadDocument(f"{place}: this is not valid JSON: {error.msg}") from None


def _decode(content: bytes) -> str:
    encoding = json.detect_encoding(content)
    try:
        return content.decode(encoding).lstrip("\ufeff").rstrip("\x1a")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadDocument(f"line {line}: this is not UTF-8. Save it as UTF-8") from None


def _parse_json(text: str) -> Any:
    if text.count(",") + text.count("[") + text.count("{") > 2 * MAX_VALUES:
        raise BadDocument(TOO_MANY)  # Before they take up memory.
    try:
        # A hook written in Python lets other threads run while a large document is parsed.
        data = json.loads(
            text, object_hook=lambda each: each, parse_float=_finite, parse_constant=_finite
        )
        if _SURROGATE.search(text):  # Half of a pair could be neither stored nor sent.
            return json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace"))
    except RecursionError:
        raise BadDocument(TOO_DEEP) from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise BadDocument("a number has too many digits") from None
    return data


def _finite(text: str) -> float | None:
    return number if math.isfinite(number := float(text)) else None


def _parse_yaml(text: str) -> Any:
    try:
        return _YamlReader(text).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        is_tab = re.match(r" *\t", "".join(text.splitlines()[line - 1 : line]))
        cause = "a tab is used to indent" if is_tab else error.problem
        raise BadDocument(f"line {line}: this is not valid YAML: {cause}") from None
    except yaml.YAMLError:
        raise BadDocument("it holds a control character, so it is not JSON or YAML") from None


@dataclass(frozen=True, slots=True)
class _Anchored:
    value: Any
    size: int


class _YamlReader:
    """Reads YAML 1.2, as OpenAPI asks: `no`, `12:30` and dates stay text, and so do all keys.

    PyYAML's own loader reads YAML 1.1, and limits neither nesting nor aliases.
    """

    def __init__(self, text: str) -> None:
        self._parser: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(text)
        self._anchors: dict[str, _Anchored] = {}
        self._size = 0

    def document(self) -> Any:
        while isinstance(
            event := self._parser.get_event(), yaml.StreamStartEvent | yaml.DocumentStartEvent
        ):
            pass
        return None if isinstance(event, yaml.StreamEndEvent) else self._value(event, 0)

    def _value(self, event: Any, depth: int) -> Any:
        began, self._size = self._size, self._size + 1
        if depth > MAX_DEPTH:
            raise _at(event, TOO_DEEP)
        value: Any
        if isinstance(event, yaml.AliasEvent):
            if (anchored := self._anchors.get(event.anchor or "")) is None:
                raise _at(event, "no anchor of this name ends above this alias")
            value, self._size = anchored.value, self._size + anchored.size
        elif isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := self._parser.get_event(), yaml.SequenceEndEvent):
                value.append(self._value(item, depth + 1))
        else:
            value = self._mapping(depth)
        if self._size > MAX_VALUES:
            raise _at(event, f"with its aliases written out, {TOO_MANY}")
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self._anchors[event.anchor] = _Anchored(value, self._size - began)
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        found: dict[str, Any] = {}
        while not isinstance(key := self._parser.get_event(), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise _at(key, "a key must be text")
            found[key.value] = self._value(self._parser.get_event(), depth + 1)
        merged = found.pop("<<", [])
        for source in merged if isinstance(merged, list) else [merged]:
            for name, value in source.items() if isinstance(source, dict) else ():
                found.setdefault(name, value)
        return found


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if event.style or event.tag == "tag:yaml.org,2002:str":
        return text
    return json.loads(text) if _NUMBER.fullmatch(text) else _WORDS.get(text, text)


def _at(event: Any, cause: str) -> BadDocument:
    return BadDocument(f"line {event.start_mark.line + 1}: {cause}")
