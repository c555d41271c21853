"""Reads what an operation takes as its body, and what it answers with."""

from dataclasses import dataclass
from typing import Any

from sayso.agents.openapi.document import Node, OpenApiDocument
from sayso.agents.openapi.errors import BadOperation
from sayso.agents.openapi.parameters import encoding_of, schema_of
from sayso.agents.openapi.schemas import SchemaConverter
from sayso.contracts.route import Body, Encoding, is_json
from sayso.language.check.types import as_list

JSON, FORM, MULTIPART = (
    "application/json",
    "application/x-www-form-urlencoded",
    "multipart/form-data",
)

_TEXT = {"type": "string"}
_FILE: Node = {
    "description": "A file: its text, or an object with `text` or `base64`.",
    "type": ["string", "object"],
    "properties": dict.fromkeys(("filename", "content_type", "text", "base64"), _TEXT),
    "additionalProperties": False,
}


@dataclass(frozen=True, slots=True)
class RequestBody:
    body: Body
    schema: Node
    is_required: bool
    fields: dict[str, Node] | None
    """Its top-level fields, if those describe it."""


def request_body(
    document: OpenApiDocument, converter: SchemaConverter, node: Node, parameters: list[Node]
) -> RequestBody | None:
    stated = _from_swagger(document, node, parameters) or node.get("requestBody")
    if stated is None:
        return None
    stated = document.resolve(stated, "`requestBody`")
    if not isinstance(content := stated.get("content"), dict) or not content:
        return None
    chosen = min(content, key=_preference)
    media = content[chosen] if isinstance(content[chosen], dict) else {}
    media_type = _concrete(chosen)
    schema, is_nullable = _without_null(converter.convert(media.get("schema")))
    encodings: dict[str, Encoding] = {}
    if media_type in (FORM, MULTIPART):
        schema, encodings = _form(schema, media, has_files=media_type == MULTIPART)
    elif not is_json(media_type):
        is_text = media_type.startswith("text/") or media_type.endswith(("xml", "yaml", "json"))
        schema = {"type": "string", "description": f"As {media_type}."} if is_text else _FILE
    is_required = stated.get("required") is True
    # Many documents leave `required` out for a body that the service needs.
    is_optional = not is_required and (is_nullable or stated.get("required") is False)
    body = Body(media_type=media_type, optional=is_optional, encodings=encodings)
    return RequestBody(body, schema, is_required, None if schema is _FILE else _fields(schema))


def _from_swagger(document: OpenApiDocument, node: Node, parameters: list[Node]) -> Node | None:
    """Swagger's `body` and `formData` parameters, as a later version would write them."""
    consumes = [str(each) for each in as_list(node.get("consumes", document.root.get("consumes")))]
    for whole in (each for each in parameters if each["in"] == "body"):
        content = {each: {"schema": whole.get("schema")} for each in consumes or [JSON]}
        return {"content": content, "required": whole.get("required")}
    if not (fields := {each["name"]: each for each in parameters if each["in"] == "formData"}):
        return None
    has_file = any(each.get("type") == "file" for each in fields.values())
    is_multipart = has_file or (MULTIPART in consumes and FORM not in consumes)
    schema = {
        "type": "object",
        "properties": {name: schema_of(each) for name, each in fields.items()},
        "required": [name for name, each in fields.items() if each.get("required") is True],
    }
    encoding = {
        name: encoding_of(each, is_swagger=True).model_dump() for name, each in fields.items()
    }
    media = {"schema": schema, "encoding": encoding}
    return {"content": {MULTIPART if is_multipart else FORM: media}}


def _preference(media_type: str) -> tuple[bool, ...]:
    plain = _concrete(media_type)
    return plain != JSON, not is_json(plain), plain != FORM, plain != MULTIPART


def _concrete(media_type: str) -> str:
    plain = media_type.partition(";")[0].strip().lower()
    if not (plain.isascii() and plain.isprintable()):
        raise BadOperation("a media type cannot be sent in a header")
    if "*" not in plain:
        return plain
    return JSON if plain == "*/*" or is_json(plain) else "application/octet-stream"


def _without_null(schema: Node) -> tuple[Node, bool]:
    """Also says whether it allowed null, which is how some generators mark an optional body."""
    options = schema.get("anyOf", [])
    others = [each for each in options if each.get("type") != "null"]
    is_nullable = len(others) < len(options) or "null" in as_list(schema.get("type"))
    if len(others) == 1 and "properties" not in schema:
        return others[0], is_nullable
    return schema, is_nullable


def _fields(schema: Node) -> dict[str, Node] | None:
    fields: dict[str, Node] = schema.get("properties", {})
    if not fields or "object" not in as_list(schema.get("type", "object")):
        return None
    options = schema.get("anyOf", ())
    has_others = any(each.get("properties", {}).keys() - fields.keys() for each in options)
    return None if has_others else fields


def _form(schema: Node, media: Node, *, has_files: bool) -> tuple[Node, dict[str, Encoding]]:
    stated = media["encoding"] if isinstance(media.get("encoding"), dict) else {}
    fields, encodings = dict(schema.get("properties", {})), {}
    for name, field in fields.items():
        own = stated[name] if isinstance(stated.get(name), dict) else {}
        inner, _ = _without_null(field)
        is_list = inner.get("items", {}).get("format") == "binary"
        if has_files and (is_list or inner.get("format") == "binary"):
            fields[name] = {"type": "array", "items": _FILE} if is_list else _FILE
            encodings[name] = Encoding(style="file")
        elif is_json(str(own.get("contentType"))):
            encodings[name] = Encoding(style="json")
        elif "style" in own or "explode" in own:
            encodings[name] = encoding_of(own | {"in": "query"}, is_swagger=False)
    return schema | {"type": "object", "properties": fields}, encodings


@dataclass(frozen=True, slots=True)
class Responses:
    """What the document says of an operation's successes."""

    statuses: tuple[int, ...]
    accept: str | None
    schema: Node | None


def responses(document: OpenApiDocument, converter: SchemaConverter, node: Node) -> Responses:
    stated = node["responses"] if isinstance(node.get("responses"), dict) else {}
    codes = sorted(code for code in stated if code.startswith("2"))
    produces = as_list(node.get("produces", document.root.get("produces"))) or [JSON]
    offered: dict[str, list[Any]] = {}
    for code in codes:
        response = document.resolve(stated[code] or {}, f"the response {code[:10]}")
        content = response.get("content")
        if "schema" in response:
            content = dict.fromkeys(map(str, produces), response)
        for media_type, media in content.items() if isinstance(content, dict) else ():
            schema = media.get("schema") if isinstance(media, dict) else None
            offered.setdefault(media_type, []).append(schema)
    statuses = tuple(int(code) for code in codes if len(code) == 3 and code.isdecimal())
    chosen = min(offered, key=_preference, default=None)
    if chosen is None or not is_json(_concrete(chosen)):
        return Responses(statuses, None, None)
    schemas = offered[chosen]
    is_one = all(each == schemas[0] for each in schemas)
    schema = converter.convert(schemas[0] if is_one else {"anyOf": [s for s in schemas if s]})
    is_file = schema.get("format") == "binary"
    return Responses(
        statuses, None if is_file else _concrete(chosen), None if is_file else schema or None
    )
