"""The rule against invented values: a `grounded` argument must come from the user or a result."""

from collections.abc import Iterator

from sayso.contracts.schemas import Schema
from sayso.contracts.tool import Tool
from sayso.language.diagnostics import Diagnostic
from sayso.language.values import Path, Value, lower
from sayso.policy.context import CallContext
from sayso.policy.past_calls import occurs


def grounding(case: CallContext) -> Iterator[Diagnostic]:
    if case.by_contract:
        return
    for name, source in case.tool.grounded.items():
        value = case.args.get(name)
        if value is None or not value.known:
            continue
        facts = list(case.earlier())
        for item in chosen_parts(case.tool, name, value):
            if source == "any" and occurs(item, case.setting.said):
                continue
            if not any(fact.may_ground(item) for fact in reversed(facts)):
                shown = "" if value.origin.untrusted or value.origin.personal else f" {item!r:.80}"
                where = "your words or " if source == "any" else ""
                yield case.error(
                    "ungrounded",
                    f"The {name}{shown} for {case.tool.name} is not in {where}any tool's result.",
                    "Look it up with a read, and pass the value from that result.",
                )
                break


def chosen_parts(tool: Tool, name: str, value: Value) -> Iterator[object]:
    """What a plan chose in an argument: each scalar, and each key that the schema does not list."""
    return _parts(lower(value), tool.input, (tool.server_name(name),))


def _parts(data: object, schema: Schema, path: Path) -> Iterator[object]:
    if isinstance(data, dict):
        listed = schema.fields_at(path)
        for key, item in data.items():
            if key not in listed:
                yield key
            yield from _parts(item, schema, (*path, key))
    elif isinstance(data, list):
        for item in data:
            yield from _parts(item, schema, (*path, 0))
    elif data is not None:
        yield data
