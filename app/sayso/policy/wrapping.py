"""What a server gets for a call. For a typed tool, that is the call that `send` builds."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from sayso.contracts.tool import Tool
from sayso.language.eval.evaluator import CallFailure
from sayso.language.values import Origin, Value, fields, lift, lower, record
from sayso.policy.context import PolicyContext


def built_arguments(
    policy: PolicyContext, tool: Tool, args: Value
) -> dict[str, Value] | CallFailure:
    """Evaluates the contract's `send`. A value is unknown while an argument that it uses is."""
    built, args = {}, _with_integers(tool, args)
    for name, source in tool.contract.send.items():
        if isinstance(value := policy.value(source, {"args": args}), CallFailure):
            message = f"The contract of {tool.name} cannot work out {name}: {value.message}"
            return CallFailure(message, answered=False)
        built[name] = value
    return built


def _with_integers(tool: Tool, args: Value) -> Value:
    """JSON Schema counts 100.0 as an integer, but in a text it would not read as one."""
    if not isinstance(args.data, dict):
        return args
    given = fields(args)
    for name, type_ in tool.signature.parameters.items():
        number = given[name].data if name in given else None
        if isinstance(number, Decimal) and number == int(number) and "float" not in type_.kinds:
            given[name] = Value(int(number), given[name].origin)
    return record(given)


def sent_arguments(
    policy: PolicyContext, tool: Tool, args: Mapping[str, Any]
) -> dict[str, Any] | CallFailure:
    """The arguments for `tool.server_tool`, from those of the call as it is journaled."""
    if not tool.contract.wraps:
        return dict(args)
    marked = Origin(untrusted=True)  # The mark keeps them out of error messages.
    given = {tool.plan_name(name): lift(value, marked) for name, value in args.items()}
    built = built_arguments(policy, tool, record(tool.defaults | given))
    return built if isinstance(built, CallFailure) else lower(record(built))
