"""Makes up a scalar that fits a schema."""

import base64
import math
import re
import secrets
import uuid
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import chain, count
from typing import Any

import rstr

from sayso.authoring.conventions.vocabulary import PROSE, singular, word_set
from sayso.contracts.schemas import Schema
from sayso.language.check.types import as_list, resolve_reference
from sayso.planning.prompts.type_signatures import words

Node = dict[str, Any]

KEYS = word_set(
    "id uid uuid key name slug login username number index path filepath filename sku code"
)
_MAX_INDIRECTIONS = 8
_MAX_PATTERN, _MAX_REPEATED_GROUPS, _PATTERN_TRIES = 300, 2, 10
_MAX_TEXT, _MIN_UNIQUE = 500, 6
_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4")
_SCALAR_KEYWORDS = word_set(
    "type enum const pattern minLength maxLength minimum maximum exclusiveMinimum "
    "exclusiveMaximum multipleOf"
)


def last_word(name: str) -> str:
    return singular((words(name) or [""])[-1])


def flattened(root: Node, node: Any, depth: int = 0) -> Node:
    """One schema for a `$ref`, all of an `allOf`, and the first choice that is not null."""
    if not isinstance(node, dict) or depth > _MAX_INDIRECTIONS:
        return {}
    choices = (*as_list(node.get("anyOf")), *as_list(node.get("oneOf")))
    chosen = [each for each in choices if isinstance(each, dict) and each.get("type") != "null"]
    parts = [resolve_reference(root, node.get("$ref")), *as_list(node.get("allOf"))[:4]]
    merged: Node = {"properties": {}, "required": []}
    for part in [*(flattened(root, each, depth + 1) for each in (*parts, *chosen[:1])), node]:
        fields = part.get("properties")
        merged |= part | {
            "properties": merged["properties"] | (fields if isinstance(fields, dict) else {}),
            "required": merged["required"] + as_list(part.get("required")),
        }
    return merged


def type_of(node: Node) -> str:
    named = (each for each in as_list(node.get("type")) if each != "null")
    implied = "object" if node.get("properties") else "array" if "items" in node else "string"
    return str(next(named, implied))


def examples_of(node: Node) -> list[Any]:
    return [each for key in ("examples", "example") for each in as_list(node.get(key))]


def is_base64(name: str, node: Node) -> bool:
    return (
        "base64" in f"{name} {node.get('description')} {node.get('contentEncoding')}".lower()
        or (node.get("format") in ("byte", "base64"))
    )


class Values:
    """No two values are alike, and names hold a random part, so that none names an old record."""

    def __init__(self) -> None:
        self._token, self._serial = secrets.token_hex(2), count(1)
        self.unique: set[object] = set()
        """The values that cannot be an old record's, as an enum member or an example could."""

    def scalar(self, name: str, node: Node, *, is_edit: bool = False) -> Any:
        """None if nothing fits. An edit avoids the value that the record was made with."""
        serial, kind = next(self._serial), type_of(node)
        shown = examples_of(node) + ([] if kind == "boolean" else as_list(node.get("default")))
        shown = [each for each in shown if each != "" and not re.search("://|@", str(each))]
        listed = as_list(node.get("enum")) or as_list(node.get("const"))
        made: Iterator[Any]
        if listed:
            first = next((each for each in shown if each in listed), listed[0])
            made = iter(sorted(listed, key=lambda each: each == first) if is_edit else listed)
        elif kind == "boolean":
            made = iter([is_edit or "init" in words(name) or node.get("default") is True])
        elif kind in ("integer", "number"):
            is_key = last_word(name) in KEYS
            wanted = 900_000 + secrets.randbelow(99_999) if is_key else 2 + serial % 7 + 7 * is_edit
            made = _numbers(node, wanted)
        else:
            made = self._texts(name, node, serial)
        is_shown_first = not is_edit if listed else self._prefers_example(name, kind, is_edit)
        schema = Schema({key: rule for key, rule in node.items() if key in _SCALAR_KEYWORDS})
        fitting = (
            each
            for each in (chain(shown, made) if is_shown_first else chain(made, shown))
            if isinstance(each, str | int | float) and not schema.mismatches(each)
        )
        value = next((each for each in fitting if len(str(each)) <= _MAX_TEXT), None)
        is_random = self._token in str(value) or last_word(name) in KEYS or _UUID.match(str(value))
        if is_random and len(str(value)) >= _MIN_UNIQUE and value not in (*shown, *listed):
            self.unique.add(value)
        return value

    @staticmethod
    def _prefers_example(name: str, kind: str, is_edit: bool) -> bool:
        word = last_word(name)
        is_free = word in PROSE or word in ("color", "colour") or kind != "string"
        return word not in KEYS and word != "title" and not (is_edit and is_free)

    def _texts(self, name: str, node: Node, serial: int) -> Iterator[str]:
        said, form, unique = set(words(name)), node.get("format"), f"{self._token}{serial}"
        word = last_word(name)
        day = datetime.now(UTC).replace(hour=9, minute=0, second=0) + timedelta(days=30 + serial)
        if is_base64(name, node):
            yield base64.b64encode(f"Example text {unique}".encode()).decode()
        elif form == "date-time" or (not form and word in ("at", "datetime", "timestamp")):
            yield f"{day:%Y-%m-%dT%H:%M:%SZ}"
        elif form == "date" or (not form and word == "date"):
            yield f"{day:%Y-%m-%d}"
        elif form in ("time", "duration", "ipv4", "ipv6"):
            samples = {"time": "09:30:00Z", "duration": "PT2H", "ipv4": "192.0.2.1"}
            yield samples.get(form, "2001:db8::1")
        elif form in ("uri", "url"):
            yield f"https://example.com/{unique}"
        elif str(form).startswith("uuid") or word == "uuid":
            yield str(uuid.uuid4())
        elif form == "email" or word == "email":
            yield f"sayso{unique}@example.com"
        elif said & {"color", "colour"}:
            yield f"#{secrets.token_hex(3)}"
        elif form == "password" or "password" in said:
            yield f"Example-{secrets.token_hex(8)}"
        elif form in ("decimal", "double", "float") or word in ("amount", "cost", "price"):
            yield f"{serial % 9 + 1}.50"
        elif word in PROSE:
            yield f"Example {word} {unique}"
        elif "file" in said or word in ("filepath", "filename") or form == "binary":
            yield f"sayso{unique}.txt"
        low, high = _number(node, "minLength", 0), _number(node, "maxLength", _MAX_TEXT)
        text = f"sayso{unique}".ljust(int(min(low, _MAX_TEXT)), "x")[-int(high) :]
        yield from (text, text.upper(), f"{serial % 9 + 1}.50")
        yield from _matches(node.get("pattern"))


def _number(node: Node, key: str, default: float) -> float:
    value = node.get(key)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else default


def _numbers(node: Node, wanted: int) -> Iterator[float]:
    """The wanted number, or else one near a bound."""
    low = _number(node, "minimum", _number(node, "exclusiveMinimum", -math.inf))
    high = _number(node, "maximum", _number(node, "exclusiveMaximum", math.inf))
    step = _number(node, "multipleOf", 1) or 1
    for near in (wanted, low + step, high - step, low, high):
        if math.isfinite(near / step):
            yield round(math.ceil(near / step) * step, 9)
    if math.isfinite(low + high):
        yield (low + high) / 2


def _matches(pattern: object) -> list[str]:
    """Shortest first. Groups that repeat within one another would make enormous texts."""
    if not isinstance(pattern, str) or len(pattern) > _MAX_PATTERN:
        return []
    if len(re.findall(r"\)[*+{]", pattern)) <= _MAX_REPEATED_GROUPS:
        with suppress(re.error, KeyError, ValueError, IndexError, OverflowError):
            found = (rstr.xeger(pattern) for _ in range(_PATTERN_TRIES))
            return sorted((each for each in found if each and each.isprintable()), key=len)
    return []
