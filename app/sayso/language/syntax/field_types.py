"""The field types that `extract` and `delegate` may ask for, such as `int | None`."""

import ast
import re
from typing import Any

from sayso.language.check.types import Type, anything, collection_of, dict_of, scalar, union
from sayso.language.limits import EvaluationError

_NAMES = {
    "str": "string", "int": "integer", "float": "number", "bool": "boolean",
    "list": "array", "dict": "object",
}  # fmt: skip
_KINDS = {name: kind for kind, name in _NAMES.items()} | {"number": "int float", "null": "None"}
_TYPE_TEXT = re.compile(r"[A-Za-z\[\]| ]{1,100}")


def field_schema(type_text: str) -> dict[str, Any]:
    """The JSON Schema of a field's type. Raises `EvaluationError` if the type is not supported."""
    if not _TYPE_TEXT.fullmatch(type_text):
        raise _unsupported_type()
    try:
        return _schema(ast.parse(type_text.strip(), mode="eval").body)
    except SyntaxError:
        raise _unsupported_type() from None


def field_type(type_text: str, untrusted: bool) -> Type:
    """The checker's type for a field. A model picks numbers and booleans too, so all are marked."""

    def read(schema: dict[str, Any]) -> Type:
        match schema:
            case {"anyOf": options}:
                return union(map(read, options))
            case {"items": items}:
                return collection_of(read(items))
            case {"type": "array"}:
                return collection_of(anything(untrusted))
            case {"type": "object"}:
                return dict_of({}, rest=anything(untrusted))
        return scalar(_KINDS[schema["type"]], untrusted)

    return read(field_schema(type_text))


def _schema(node: ast.expr) -> dict[str, Any]:
    match node:
        case ast.Name(id=name) if name in _NAMES or name in _NAMES.values():
            return {"type": _NAMES.get(name, name)}
        case ast.Subscript(value=ast.Name(id="list"), slice=item):
            return {"type": "array", "items": _schema(item)}
        case (
            ast.BinOp(left=other, right=ast.Constant(value=None))
            | ast.BinOp(left=ast.Constant(value=None), right=other)
        ):
            return {"anyOf": [_schema(other), {"type": "null"}]}
    raise _unsupported_type()


def _unsupported_type() -> EvaluationError:
    hint = 'Use "str", "int", "float", "bool", "list", "dict", "list[str]" or "int | None".'
    return EvaluationError("This is not a type that a field may have.", "bad_arguments", hint)
