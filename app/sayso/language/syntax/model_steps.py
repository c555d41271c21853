"""Parses the arguments of `extract` and `delegate`, the steps that a model carries out."""

import ast
from collections.abc import Collection, Mapping

from sayso.language.limits import EvaluationError
from sayso.language.syntax import tree
from sayso.language.syntax.field_types import field_schema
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
