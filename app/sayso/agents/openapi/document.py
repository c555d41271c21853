"""An OpenAPI document: checks it as a whole, follows its `$ref`s, and names its operations."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from sayso.agents.openapi import parsing
from sayso.agents.openapi.errors import BadDocument, BadOperation
from sayso.language.syntax.parser import identifier

MAX_OPERATIONS = 20_000
METHODS = ("get", "put", "post", "delete", "options", "head", "patch")

_OTHER_HOST = re.compile(r"\s*([a-z][a-z0-9+.-]*:)?//", re.IGNORECASE)
_SAMPLES = ("example", "examples", "enum", "const")
_NAMED_PARTS = ("properties", "definitions", "schemas", "parameters", "responses", "headers")

Node = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Operation:
    method: str
    path: str
    node: Any
    path_item: Node

    def __str__(self) -> str:
        return f"{self.method} {self.path[:200]}"


class OpenApiDocument:
    def __init__(self, content: bytes) -> None:
        root = parsing.parse(content)
        if not isinstance(root, dict) or not (version := root.get("openapi", root.get("swagger"))):
            raise BadDocument("it has no `openapi` or `swagger` key, so it is no OpenAPI document")
        if not re.match(r"[23](\.|$)", str(version)):
            raise BadDocument(f"its version is {str(version)[:20]}. Sayso reads 2.0, 3.0 and 3.1")
        if not isinstance(root.get("paths"), dict):
            raise BadDocument("#/paths: this must be a mapping of paths to their operations")
        _Inspection().visit(root, (), is_sample=False)
        self.root: Node = root
        self.is_swagger = str(version).startswith("2")
        self.unreadable: dict[str, str] = {}
        """Why a path has no operations, by that path."""
        found = list(self._operations())
        if len(found) > MAX_OPERATIONS:
            raise BadDocument(f"#/paths: it has more than {MAX_OPERATIONS:,} operations")
        self.operations = _by_name(found)

    def target(self, reference: str) -> Any:
        """What a `$ref` names."""
        if not reference.startswith("#/"):
            cause = "is outside the document. Bundle the files into one"
            raise BadOperation(f"the $ref {reference[:200]} {cause}")
        node: Any = self.root
        for token in unquote(reference).split("/")[1:]:
            key = token.replace("~1", "/").replace("~0", "~")
            try:
                node = node[int(key)] if isinstance(node, list) else node[key]
            except (LookupError, TypeError, ValueError):
                raise BadOperation(f"the $ref {reference[:200]} names nothing") from None
        return node

    def resolve(self, node: Any, what: str) -> Node:
        """The mapping that `node` is, or refers to."""
        for _ in range(parsing.MAX_DEPTH):
            if not isinstance(node, dict):
                raise BadOperation(f"{what} must be a mapping")
            if not isinstance(reference := node.get("$ref"), str):
                return node
            node = self.target(reference)
        raise BadOperation(f"{what} refers to itself")

    def _operations(self) -> Iterator[Operation]:
        for path, node in self.root["paths"].items():
            if path.startswith("x-"):
                continue
            try:
                item = self.resolve(node, "a path's value")
            except BadOperation as error:
                self.unreadable[path] = str(error)
            else:
                yield from (Operation(m.upper(), path, item[m], item) for m in item if m in METHODS)


class _Inspection:
    """Checks the limits, and that no `$ref` names another host."""

    def __init__(self) -> None:
        self._values = 0

    def visit(self, node: Node | list[Any], place: tuple[Any, ...], *, is_sample: bool) -> None:
        self._values += len(node)
        if self._values > parsing.MAX_VALUES:
            raise BadDocument(parsing.TOO_MANY)
        if len(place) > parsing.MAX_DEPTH:
            raise BadDocument(f"{_pointer(place[:8])}: {parsing.TOO_DEEP}")
        holds_names = bool(place) and place[-1] in _NAMED_PARTS
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            if isinstance(value, dict | list):
                is_data = not holds_names and (key in _SAMPLES or str(key).startswith("x-"))
                self.visit(value, (*place, key), is_sample=is_sample or is_data)
            elif key == "$ref" and not is_sample and _OTHER_HOST.match(str(value)):
                cause = f"the $ref {value[:200]} is on another host, which Sayso does not fetch"
                raise BadDocument(f"{_pointer(place)}: {cause}. Bundle the files into one")


def _pointer(place: tuple[Any, ...]) -> str:
    return "#/" + "/".join(str(key)[:80].replace("~", "~0").replace("/", "~1") for key in place)


def _by_name(operations: list[Operation]) -> dict[str, Operation]:
    """An id that two operations share names neither, so their order never decides a call."""
    ids = [_stated_id(each) for each in operations]
    uses = Counter(identifier(each) for each in ids if each)
    unique = [each if each and uses[identifier(each)] == 1 else None for each in ids]
    taken = {identifier(each) for each in unique if each}
    numbers = Counter[str]()
    named = {}
    for name, operation in zip(unique, operations, strict=True):
        if name is None:
            name = stem = _name_from_path(operation)
            while identifier(name) in taken:
                numbers[stem] += 1
                name = f"{stem}_{numbers[stem] + 1}"
            taken.add(identifier(name))
        named[name] = operation
    return named


def _stated_id(operation: Operation) -> str | None:
    stated = operation.node.get("operationId") if isinstance(operation.node, dict) else None
    return stated.strip() or None if isinstance(stated, str) else None


def _name_from_path(operation: Operation) -> str:
    words = re.findall(r"[^\W_]+", operation.path.replace("{", " by "))
    return "_".join([operation.method.lower(), *words])
