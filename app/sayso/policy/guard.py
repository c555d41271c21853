"""The rules for one call. Each keeps quiet about what is not yet known.

The gates apply them to a plan's steps, and the guard again to each call as it is about to be made.
"""

from collections.abc import Iterator

from sayso.contracts.rulebook import Rulebook
from sayso.contracts.tool import Tool
from sayso.language.diagnostics import Diagnostic, suggest
from sayso.language.eval.evaluator import CallFailure
from sayso.language.values import Value, parts_of, text_of
from sayso.policy.context import CallContext
from sayso.policy.grounding import grounding
from sayso.policy.past_calls import PastCall, searchable
from sayso.privacy.vault import PLACEHOLDER, TYPES

FIT_THE_SCHEMA = "Pass a value that the tool's schema allows."
WRITE_IT_WHOLE = "Write each placeholder whole, in one string."


def guard(case: CallContext) -> list[Diagnostic]:
    """Every objection to a call that does not depend on its `before`."""
    return [
        *permission(case, case.tool),
        *availability(case),
        *arguments(case),
        *grounding(case),
        *personal_data(case),
        *ordering(case),
    ]


def permission(case: CallContext, tool: Tool, as_its: str = "") -> Iterator[Diagnostic]:
    if case.by_contract and not tool.is_write:
        return  # A contract's reads are made on the user's behalf.
    if not case.setting.permissions.allow(tool.permission):
        subject = f"{tool.name}, the {as_its} of {case.tool.name}," if as_its else tool.name
        yield case.error(
            "forbidden",
            f"{subject} needs the permission {tool.permission}, which your roles do not give.",
            "Leave this step out, or ask an operator for a role that has it.",
        )


def availability(case: CallContext) -> Iterator[Diagnostic]:
    tool = case.tool
    if tool.definition is None:
        yield case.error(
            "unknown_tool",
            f"The agent {tool.agent} does not offer {tool.remote_name}.",
            "The configuration lists it, but the server does not.",
        )
    elif tool.changed:
        yield case.error(
            "tool_changed",
            f"{tool.name} has changed at its server since it was reviewed.",
            f"An operator can review it and set its pin to {tool.definition.pin}.",
        )


def arguments(case: CallContext) -> list[Diagnostic]:
    tool = case.tool
    if tool.definition is None:
        return []
    signature, problems = tool.signature, []
    for name in case.args:
        if name not in signature.parameters and (problem := _not_offered(case, name)):
            problems.append(problem)
    for name in () if case.spread else sorted(signature.required.difference(case.args)):
        message = f"{tool.name} needs the argument {name}."
        problems.append(case.error("bad_arguments", message, f"Add {name}=..."))
    for name in tool.misspelt:  # A rule on an argument that the tool lacks would protect nothing.
        message = f"The contract of {tool.name} names {name}, which the tool does not take."
        hint = f"An operator must mend the contract. {suggest(name, tool.parameters) or ''}"
        problems.append(case.error("bad_arguments", message, hint.strip()))
    if tool.bound or tool.contract.lock:
        problems += _unworkable(case)
    return problems + _schema_mismatches(case, whole=not problems and not case.spread)


def _not_offered(case: CallContext, name: str) -> Diagnostic | None:
    tool, offered = case.tool, case.tool.signature.parameters
    if name in tool.bound:
        message = f"{tool.name}'s argument {name} is set by the runtime."
        return case.error("bound_argument", message, f"Leave {name} out.")
    if tool.takes_other_arguments:
        return None
    hint = suggest(name, offered) or f"It takes: {', '.join(offered) or 'no arguments'}."
    return case.error("bad_arguments", f"{tool.name} has no argument {_named(case, name)}.", hint)


def _named(case: CallContext, name: str) -> str:
    """Through `**`, a third party may have written an argument's name."""
    is_plain = name in case.tool.parameters or not case.args[name].origin.marked
    return name if is_plain else "with a computed name"


def _unworkable(case: CallContext) -> Iterator[Diagnostic]:
    for name, value in (*case.binding.items(), ("its lock", case.lock)):
        if isinstance(value, CallFailure):
            message = f"The contract of {case.tool.name} cannot work out {name}: {value.message}"
            yield case.error("bad_arguments", message)


def _schema_mismatches(case: CallContext, *, whole: bool) -> list[Diagnostic]:
    tool, args = case.tool, case.full_args
    known = {name: value for name, value in args.items() if value.known}
    whole = whole and len(known) == len(args)
    if not (known or whole):
        return []
    schema, problems = tool.input if whole else tool.input.of_some_fields, []
    for path, message in schema.mismatches(tool.for_server(known)):
        if path or whole:  # A complaint about the whole may be about an argument still to come.
            place = ".".join(map(str, path)) or "arguments"
            message = f"{tool.name}'s {place}: {message}."
            problems.append(case.error("bad_arguments", message, FIT_THE_SCHEMA))
    return problems


def personal_data(case: CallContext) -> Iterator[Diagnostic]:
    tool = case.tool
    for name, value in case.args.items():
        if not value.known:
            continue
        if value.destroyed:
            argument = f"{tool.name}'s argument {_named(case, name)}"
            message = f"{argument} had a card number, which was masked for good."
            yield case.error("personal_data", message, "Sayso never stores or sends card numbers.")
        elif _has_built_placeholder(value):
            message = (
                f"{tool.name}'s argument {_named(case, name)} is a placeholder, not its value."
            )
            yield case.error("personal_data", message, WRITE_IT_WHOLE)
        elif value.origin.personal and name not in tool.personal_arguments:
            if name in tool.grounded and text_of(value).isdigit():
                continue  # The contract says that it is an id, whatever it looks like.
            yield case.error(
                "personal_data",
                f"{tool.name}'s argument {_named(case, name)} may not carry personal data.",
                "Only arguments that the contract lists under accepts_personal may.",
            )


def _has_built_placeholder(value: Value) -> bool:
    """One that the plan put together, as in `f"<EMAIL_ADDRESS_{n}>"`, is never restored."""
    if value.depth:
        return any(map(_has_built_placeholder, parts_of(value.data)))
    if value.origin.steps:
        return False  # A tool's text is what it is.
    return any(found[1] in TYPES for found in PLACEHOLDER.finditer(text_of(value)))


def ordering(case: CallContext) -> Iterator[Diagnostic]:
    contract = case.tool.contract
    for other, names in contract.only_after.items():
        if all(same is False for same in _matches(case, other, names, ignoring="doubtful")):
            message = f"{case.tool.name} may only follow {_described(other, names)}."
            yield case.error("bad_order", message, f"Call {other} first.")
    for other, names in contract.never_after.items():
        if any(_matches(case, other, names, ignoring="possible")):
            message = f"{case.tool.name} may never follow {_described(other, names)}."
            yield case.error("bad_order", message, "Change the order, or leave one of them out.")


def _matches(
    case: CallContext, other: str, names: tuple[str, ...], *, ignoring: str
) -> Iterator[bool | None]:
    """For each earlier call of the other tool: whether these arguments match, if that is known."""
    other = case.setting.rulebook.neighbour(case.tool, other)
    ours = case.as_fact(sure=True)
    for fact in case.earlier():
        if fact.tool == other and fact.state != ignoring:
            found = [same_argument(case.setting.rulebook, ours, fact, name) for name in names]
            yield False if False in found else None if None in found else True


def same_argument(rulebook: Rulebook, one: PastCall, other: PastCall, name: str) -> bool | None:
    values = []
    for fact in (one, other):
        tool = rulebook.tools.get(fact.tool)
        if tool is None or tool.server_name(name) in fact.unknown:
            return None
        values.append(searchable(tool.argument(fact.args, name)))
    return values[0] == values[1]


def _described(other: str, names: tuple[str, ...]) -> str:
    return f"{other} with the same {' and '.join(names)}" if names else other


def preconditions(case: CallContext, before: Value) -> Iterator[tuple[str, bool | None]]:
    """Each `require` by its message, and whether it holds."""
    for message, source in case.tool.contract.require.items():
        yield message, case.setting.holds(source, case.scope | {"before": before}, error=False)


def unmet(case: CallContext, message: str) -> Diagnostic:
    return case.error(
        "precondition",
        f"{case.tool.name} requires that {message}.",
        "Change the arguments, or leave this step out.",
    )
