"""Reads an operation's parameters: where each goes, how it is written, and its schema."""

import re
from typing import Any

from sayso.agents.openapi.document import Node, OpenApiDocument, Operation
from sayso.agents.openapi.errors import BadOperation
from sayso.contracts.route import Encoding, is_json

PLACEHOLDER = re.compile(r"\{([^{}/]+)\}")
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)

_LOCATIONS = ("path", "query", "header", "cookie", "body", "formData")
_COLLECTION_FORMATS = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_STYLES = ("simple", "label", "matrix", "form", "deepObject", *_COLLECTION_FORMATS.values())


def parameters_of(document: OpenApiDocument, operation: Operation) -> list[Node]:
    """Those of the path and of the operation, which wins. Each placeholder has exactly one."""
    placeholders = PLACEHOLDER.findall(operation.path)
    found: dict[tuple[str, str], Node] = {
        ("path", name): {"in": "path", "name": name} for name in placeholders
    }
    for owner in (operation.path_item, operation.node):
        if not isinstance(listed := owner.get("parameters") or [], list):
            raise BadOperation("`parameters` must be a list")
        for each in listed:
            parameter = document.resolve(each, "a parameter")
            location, name = parameter.get("in"), parameter.get("name")
            if not (name and isinstance(name, str)) or location not in _LOCATIONS:
                raise BadOperation("a parameter has no `name`, or an `in` that Sayso does not know")
            if location in ("header", "cookie") and not HEADER_NAME.fullmatch(name):
                raise BadOperation(f"{name[:80]!r} cannot be the name of a {location}")
            if location != "path" or name in placeholders:
                found[location, name.lower() if location == "header" else name] = parameter
    return list(found.values())


def schema_of(parameter: Node) -> Node:
    """Swagger has a schema's keywords in the parameter itself."""
    schema: Any = parameter.get("schema", parameter)
    if isinstance(content := parameter.get("content"), dict):
        schema = next(
            (each.get("schema") for each in content.values() if isinstance(each, dict)), {}
        )
    about = {key: parameter[key] for key in ("description", "example") if key in parameter}
    return (schema if isinstance(schema, dict) else {}) | about


def encoding_of(parameter: Node, *, is_swagger: bool) -> Encoding:
    usual = "simple" if parameter["in"] in ("path", "header") else "form"
    if isinstance(content := parameter.get("content"), dict) and any(map(is_json, content)):
        return Encoding(style="json")
    if is_swagger:
        stated = str(parameter.get("collectionFormat"))
        return Encoding(style=_COLLECTION_FORMATS.get(stated, usual), explode=stated == "multi")
    if (style := parameter.get("style", usual)) not in _STYLES:
        raise BadOperation(f"the style {str(style)[:40]} is not one of OpenAPI's")
    return Encoding(style=style, explode=parameter.get("explode", style == "form") is True)
