"""Writes the examples as a plan that fits the limit on a plan's length."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sayso.authoring.draft.yaml_text import comment
from sayso.authoring.propose.examples import Examples, ModelExamples
from sayso.authoring.propose.records import ExampleCall, Reference, references_in
from sayso.authoring.propose.values import Values
from sayso.contracts.rulebook import Rulebook
from sayso.contracts.tool import Tool
from sayso.language.limits import MAX_SOURCE_LENGTH

MAX_LENGTH = MAX_SOURCE_LENGTH * 9 // 10  # The rest is room for the user's edits.
MAX_WRITES = 400

_HEADER = """\
# Example writes for `sayso contracts learn`, made up from the schemas. None has been tried.
# Review them: each is sent many times, so use a test instance. The plan is meant to edit and delete
# only what it has made itself. A write that the server refuses costs only the lines that need it.
"""


@dataclass(frozen=True)
class Proposal:
    text: str
    covered: tuple[Tool, ...]
    left_out: dict[str, str]  # Tool -> why it is only a comment.
    postponed: tuple[Tool, ...] = ()  # Those for which there was no room.


def propose(rulebook: Rulebook, wanted: Sequence[Tool], examples: ModelExamples) -> Proposal:
    """Covers as many of the wanted writes as fit, in their order."""

    def first(count: int) -> Proposal:
        calls, values, names = list[ExampleCall](), Values(), Counter[str]()
        for agent in dict.fromkeys(tool.agent for tool in wanted[:count]):
            tools = (tool for tool in rulebook.tools.values() if tool.agent == agent)
            calls += Examples(tools, values, examples, names).calls(wanted[:count])
        asked = {tool.name for tool in wanted[:count]}
        made = [call for call in calls if not call.left_out]
        others = [call for call in calls if call.left_out and call.write.tool.name in asked]
        covered = {call.write.tool.name: call.write.tool for call in made}
        left_out = {call.write.tool.name: call.left_out or "" for call in others}
        text = "\n".join([_HEADER, *_statements(made), *_comments(others), ""])
        return Proposal(text, tuple(covered.values()), left_out, tuple(wanted[count:]))

    whole = first(min(len(wanted), MAX_WRITES))
    while len(whole.text) > MAX_LENGTH:
        count = len(wanted) - len(whole.postponed)
        whole = first(count * MAX_LENGTH // len(whole.text))
    return whole


def _statements(calls: list[ExampleCall]) -> Iterator[str]:
    used = {each.call for call in calls for each in references_in(call.args)}
    deletes = (call for call in calls if call.write.action == "delete")
    first_delete = next(deletes, None)
    for call in calls:
        if call is first_delete:
            yield ""
        yield f"{call.variable} = {_call(call)}" if call in used else _call(call)


def _comments(calls: list[ExampleCall]) -> Iterator[str]:
    by_reason = defaultdict(list)
    for call in calls:
        by_reason[call.left_out].append(call)
    for reason, alike in by_reason.items():
        yield ""
        yield from comment(f"Left out, because {reason}:", 0)
        for call in alike:
            needed = (*call.write.variables, *call.write.required)
            blanks = dict.fromkeys(needed, ...)
            yield f"# {_call(ExampleCall(call.write, blanks | _plain(call.args, needed)))}"


def _plain(args: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """The values that a comment can show, since they need no other line."""
    return {n: args[n] for n in names if n in args and not any(references_in({n: args[n]}))}


def _call(call: ExampleCall) -> str:
    keywords = (f"{name}={_source(value)}" for name, value in call.args.items())
    return f"{call.write.tool.name}({', '.join(keywords)})"


def _source(value: Any) -> str:
    if isinstance(value, Reference):
        return value.source
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_source(k)}: {_source(v)}' for k, v in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_source, value))}]"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if value.isprintable() else ascii(value)
    return "..." if value is ... else repr(value)
