"""What a server gets for a call. For a typed tool, that is the call that `send` builds."""

from collections.abc import Mapping
from typing import Any

from sayso.contracts.tool import Tool
from sayso.language.eval.evaluator import CallFailure
from sayso.language.values import Origin, Value, lift, lower, record
from sayso.policy.context import PolicyContext


def built_arguments(
    policy: PolicyContext, tool: Tool, args: Value
) -> dict[str, Value] | CallFailure:
    """Evaluates the contract's `send`. A value is unknown while an argument that it uses is."""
    built = {}
    for name, source in tool.contract.send.items():
        if isinstance(value := policy.value(source, {"args": args}), CallFailure):
            message = f"The contract of {tool.name} cannot work out {name}: {value.message}"
            return CallFailure(message, answered=False)
        built[name] = value
    return built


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
