"""Parses the arguments of `extract` and `delegate`, the steps that a model carries out."""

import ast
import re
from collections.abc import Collection, Mapping
from typing import Any

from sayso.language.check.types import Type, anything, collection_of, dict_of, scalar, union
from sayso.language.limits import EvaluationError
from sayso.language.syntax import tree
from sayso.language.values import Value, record

_MAX_FIELDS = 30
_MAX_CALLS = 20
_DEFAULT_CALLS = 5
_LEADING = {tree.EXTRACT: ("data", "instruction"), tree.DELEGATE: ("agent", "objective")}
_USAGE = {
    tree.EXTRACT: 'extract(data, "instruction", field="type", ...)',
    tree.DELEGATE: 'delegate("agent", "objective", max_calls=5, field="type", ...)',
}


def model_step_arguments(
    tool: str, call: ast.Call, agents: Collection[str]
) -> dict[str, ast.expr | Value]:
    """Each argument, as an expression or a fixed value. Raises `EvaluationError` on misuse."""
    leading = _LEADING[tool]
    named = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    given = [*call.args, *(named[name] for name in leading[len(call.args) :] if name in named)]
    spread = any(isinstance(arg, ast.Starred) for arg in call.args)
    if spread or len(given) != len(leading) or len(named) != len(call.keywords):
        raise _misused(tool, "does not take these arguments")
    args: dict[str, ast.expr | Value] = dict(zip(leading, given, strict=True))
    fields = {name: node for name, node in named.items() if node not in given}
    if tool == tree.DELEGATE:
        args["agent"] = _agent(given[0], agents)
        args["max_calls"] = _max_calls(fields.pop("max_calls", ast.Constant(_DEFAULT_CALLS)))
    return args | {"fields": _fields(tool, fields)}


def _agent(node: ast.expr, agents: Collection[str]) -> Value:
    match node:
        case ast.Constant(value=str(name)) if name.isidentifier():
            return Value(name)
        case ast.Name(id=name) if name in agents:
            return Value(name)
    raise _misused(tree.DELEGATE, "needs the agent's name written out, as in a tool call")


def _max_calls(node: ast.expr) -> Value:
    count = node.value if isinstance(node, ast.Constant) else None
    if type(count) is int and 1 <= count <= _MAX_CALLS:
        return Value(count)
    raise _misused(tree.DELEGATE, f"needs max_calls written out, from 1 to {_MAX_CALLS}")


def _fields(tool: str, fields: Mapping[str, ast.expr]) -> Value:
    if not 1 <= len(fields) <= _MAX_FIELDS:
        raise _misused(tool, f"needs from 1 to {_MAX_FIELDS} fields to return")
    return record({name: Value(_type_text(name, node)) for name, node in fields.items()})


def _type_text(name: str, node: ast.expr) -> str:
    try:
        quoted = node.value if isinstance(node, ast.Constant) else None
        text = quoted if isinstance(quoted, str) else _unparse(node)
        field_schema(text)
    except EvaluationError as error:
        message = f"The field {name} is not given a type that it may have."
        raise EvaluationError(message, error.code, error.hint) from None
    return text


def _unparse(node: ast.expr) -> str:
    try:
        return ast.unparse(node)
    except (ValueError, RecursionError):  # far too long to be a type
        return ""


def _misused(tool: str, what: str) -> EvaluationError:
    return EvaluationError(f"{tool}() {what}.", "bad_arguments", f"Write {_USAGE[tool]}.")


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
