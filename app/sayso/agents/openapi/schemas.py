"""Turns a document's schemas into JSON Schemas of a bounded size, with no `$ref`.

Where a schema refers to itself, or is too large, its deeper parts may be anything.
"""

import json
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from sayso.agents.openapi.document import Node, OpenApiDocument
from sayso.agents.openapi.errors import BadOperation
from sayso.language.check.types import as_list

MAX_SIZE = 60_000
"""Of one schema, in characters, as `_size_of` estimates them."""
MAX_DESCRIPTION = 300

_MAX_DEPTH = 12
_MAX_STEPS = 60
_MAX_SAMPLE = 200
_MAX_ENUM = 10_000
_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")

Direction = Literal["request", "response"]


class _TooLarge(Exception):
    pass


class _Expansion(NamedTuple):
    """A `$ref`, converted to some depth. It serves wherever nothing on the trail would cut it."""

    schema: Node
    size: int
    references: set[str]
    steps: int


class SchemaConverter:
    """The schemas that it returns share their parts, so they must not be changed."""

    def __init__(self, document: OpenApiDocument, direction: Direction) -> None:
        self._document, self._is_request = document, direction == "request"
        self._left_out = "readOnly" if self._is_request else "writeOnly"
        self._converted: dict[tuple[str, int], Node] = {}
        self._expansions: dict[tuple[str, int], _Expansion] = {}
        self._left = 0
        # The references met, and the longest trail, within the `$ref` that is being followed.
        self._met: set[str] = set()
        self._longest = 0

    def convert(self, schema: Any, limit: int = MAX_SIZE) -> Node:
        """Goes as deep as the limit allows."""
        key = json.dumps(schema), limit
        if key not in self._converted:
            found: Node = {}
            for depth in range(_MAX_DEPTH + 1):
                deeper = self._to_depth(schema, depth, limit)
                if deeper is None or (depth and deeper == found):
                    break
                found = deeper
            self._converted[key] = found
        return self._converted[key]

    def _to_depth(self, schema: Any, depth: int, limit: int) -> Node | None:
        self._left, self._met, self._longest = limit, set(), 0
        try:
            return self._convert(schema, depth, ())
        except _TooLarge:
            return None

    def _convert(self, node: Any, depth: int, trail: tuple[str, ...]) -> Node:
        """`depth` counts the levels of data that are left, and `trail` the steps taken so far."""
        self._spend(20)
        self._longest = max(self._longest, len(trail))
        if not isinstance(node, dict) or len(trail) > _MAX_STEPS:
            return {}
        trail = (*trail, "")
        parts = [self._convert(each, depth, trail) for each in as_list(node.get("allOf"))]
        if isinstance(reference := node.get("$ref"), str):
            parts.append(self._follow(reference, depth, trail))
        own = self._keywords(node)
        self._spend(_size_of(own))
        options = [*as_list(node.get("oneOf")), *as_list(node.get("anyOf"))]
        # The alternatives of a real `oneOf` often overlap, so one that fits is enough.
        if converted := [self._convert(each, depth, trail) for each in options]:
            own["anyOf"] = converted
        if depth:
            own |= self._children(node, depth - 1, trail)
        schema = own
        for part in parts:
            schema = _merge(part, schema)
        if "required" in schema and (hidden := self._hidden_fields(node)):
            schema = schema | {"required": [n for n in schema["required"] if n not in hidden]}
        if self._is_request and "array" in as_list(schema.get("type")):
            schema = {"items": {}} | schema  # Some model APIs insist on it.
        is_nullable = node.get("nullable") is True or node.get("x-nullable") is True
        return or_null(schema) if is_nullable else schema

    def _spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise _TooLarge

    def _follow(self, reference: str, depth: int, trail: tuple[str, ...]) -> Node:
        if reference in trail:
            self._met.add(reference)
            target = self._document.target(reference)
            is_object = isinstance(target, dict) and target.get("type") == "object"
            return {"type": "object"} if is_object else {}
        found = self._expansions.get((reference, depth))
        if found and _is_uncut(found, trail):
            self._spend(found.size)
        elif _is_uncut(found := self._expand(reference, depth, trail), trail):
            self._expansions[reference, depth] = found
        self._met |= found.references
        self._longest = max(self._longest, len(trail) + found.steps)
        return found.schema

    def _expand(self, reference: str, depth: int, trail: tuple[str, ...]) -> _Expansion:
        outer, left = (self._met, self._longest), self._left
        self._met, self._longest = {reference}, 0
        schema = self._convert(self._document.target(reference), depth, (*trail, reference))
        found = _Expansion(schema, left - self._left, self._met, self._longest - len(trail))
        self._met, self._longest = outer
        return found

    def _children(self, node: Node, depth: int, trail: tuple[str, ...]) -> Node:
        found: Node = {}
        if isinstance(properties := node.get("properties"), dict):
            self._spend(sum(map(len, properties)))
            found["properties"] = {
                name: self._convert(each, depth, trail)
                for name, each in properties.items()
                if not self._is_left_out(each)
            }
        if isinstance(node.get("items"), dict) and "prefixItems" not in node:
            found["items"] = self._convert(node["items"], depth, trail)
        others = node.get("additionalProperties")
        if others is True or isinstance(others, dict) or "patternProperties" in node:
            found["additionalProperties"] = self._convert(others, depth, trail) or True
        elif others is False and self._is_request and "allOf" not in node:
            found["additionalProperties"] = False
        return found

    def _is_left_out(self, node: Any) -> bool:
        if not isinstance(node, dict):
            return False
        with suppress(BadOperation):  # It is reported when the field is converted.
            node = self._document.resolve(node, "a schema") | node
        return node.get(self._left_out) is True

    def _hidden_fields(self, node: Node) -> set[str]:
        """A field that is required but read-only is required only in answers."""
        found: set[str] = set()
        for part in (node, *as_list(node.get("allOf"))):
            with suppress(BadOperation):
                properties = self._document.resolve(part, "a schema").get("properties")
                if isinstance(properties, dict):
                    found.update(n for n, each in properties.items() if self._is_left_out(each))
        return found

    def _keywords(self, node: Node) -> Node:
        """Keeps only well-formed keywords, since one bad one would void the whole schema."""
        found: Node = {}
        stated = as_list(node.get("type"))
        if types := [each for each in _TYPES if each in stated]:
            found["type"] = types[0] if len(types) == 1 else types
        if isinstance(node.get("format"), str):
            found["format"] = node["format"][:_MAX_SAMPLE]
        if "file" in stated or node.get("contentMediaType") == "application/octet-stream":
            found |= {"type": "string", "format": "binary"}
        members = [node["const"]] if "const" in node else node.get("enum")
        if isinstance(members, list) and 0 < _size_of(members) <= _MAX_ENUM:
            found |= _enum(members, types)
        if isinstance(required := node.get("required"), list):
            found["required"] = list(dict.fromkeys(n for n in required if isinstance(n, str)))
        return found | _request_keywords(node) if self._is_request else found


def _is_uncut(expansion: _Expansion, trail: tuple[str, ...]) -> bool:
    return len(trail) + expansion.steps <= _MAX_STEPS and expansion.references.isdisjoint(trail)


def _request_keywords(node: Node) -> Node:
    found: Node = {
        key: node[key] for key in _COUNTS if type(node.get(key)) is int and node[key] >= 0
    }
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if type(node.get(bound)) in (int, float):
            found[exclusive if node.get(exclusive) is True else bound] = node[bound]
        if type(node.get(exclusive)) in (int, float):
            found[exclusive] = node[exclusive]
    # A fraction is left to the server, since 0.3 is no multiple of 0.1 as a float.
    if type(step := node.get("multipleOf")) in (int, float) and step and step >= 1 and not step % 1:
        found["multipleOf"] = int(step)
    if isinstance(node.get("pattern"), str):
        found["pattern"] = node["pattern"]
    if description := clipped(node.get("description"), MAX_DESCRIPTION):
        found["description"] = description
    if "default" in node and _size_of(node["default"]) <= _MAX_SAMPLE:
        found["default"] = node["default"]
    samples = [node["example"]] if "example" in node else node.get("examples")
    if isinstance(samples, list) and samples and _size_of(samples[0]) <= _MAX_SAMPLE:
        found["examples"] = samples[:1]
    return found


def _enum(members: list[Any], types: list[str]) -> Node:
    """Generators put an item's members on its list, and leave a text's members unquoted."""
    if types == ["array"] and not any(isinstance(each, list) for each in members):
        return {}
    if types == ["string"]:
        members = [m if m is None or isinstance(m, str) else json.dumps(m) for m in members]
    return {"enum": members}


def _size_of(data: Any) -> int:
    if isinstance(data, dict):
        return sum(len(key) + 4 + _size_of(item) for key, item in data.items())
    if isinstance(data, list):
        return sum(2 + _size_of(item) for item in data)
    return len(data) + 2 if isinstance(data, str) else 8


def clipped(text: Any, length: int) -> str | None:
    if not isinstance(text, str) or not (text := text[: 2 * length].strip()):
        return None
    return text if len(text) <= length else text[: length - 1] + "…"


def or_null(schema: Node) -> Node:
    schema = dict(schema)
    if "type" in schema and "null" not in as_list(schema["type"]):
        schema["type"] = [*as_list(schema["type"]), "null"]
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    if "anyOf" in schema:
        schema["anyOf"] = [*schema["anyOf"], {"type": "null"}]
    return schema


def _merge(base: Node, more: Node) -> Node:
    """One schema for an `allOf`. Where both have a keyword, `more` wins, which allows no less."""
    if not more:
        return base
    merged = base | more
    if "properties" in base and "properties" in more:
        fields = base["properties"]
        merged["properties"] = fields | {
            name: _merge(fields.get(name, {}), each) for name, each in more["properties"].items()
        }
    if "required" in base and "required" in more:
        merged["required"] = list(dict.fromkeys(base["required"] + more["required"]))
    if merged.get("additionalProperties") is False and "anyOf" in merged:
        del merged["additionalProperties"]  # It would refuse the fields of the alternatives.
    return merged
