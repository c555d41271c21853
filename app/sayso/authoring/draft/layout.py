"""A draft as YAML. What is only a guess stands in a comment, and works once its `# ` is removed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from sayso.authoring.draft import name_hints
from sayso.authoring.draft.proposals import ContractProposal
from sayso.authoring.draft.yaml_text import comment, expression, quoted
from sayso.contracts.configuration import Agent
from sayso.contracts.tool import Tool
from sayso.planning.prompts.tool_list import described

_HEADER = """\
# A draft. Review it, then test it with `sayso contracts check`. Commands use the demo shop
# unless this file is named by --config, or by SAYSO_CONFIG in the environment or in .env.
#
# - Check each `effect: read`: a read is sent unasked, and retried.
# - Read the server's own words, after `# >`. A `pin` vouches for them, and a planner will see them.
# - Delete the tools that you do not need.
# - Give each write an `after` and an `ensure`, or its runs end UNKNOWN. To take up a suggestion,
#   finish it and remove its `# `.
"""
_PLAYBOOKS = """\
playbooks:
  undo:  # Lets `sayso run undo` reverse the last run, by its writes' `undo`.
    patterns: ["undo [that]"]
    plan: undo()
"""
_TOOL, _KEY = 6, 8
"""Indents."""


@dataclass
class AgentDraft:
    """One agent of a draft."""

    name: str
    written: Agent
    """Its address as the file holds it, with references for credentials."""
    tools: list[Tool] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)
    proposals: dict[str, ContractProposal] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def lay_out(
    parts: Sequence[AgentDraft], variables: Sequence[str], scrub: Callable[[str], str]
) -> str:
    lines = [_HEADER.rstrip()]
    if variables:
        needs = f"It needs these in the environment or in .env: {', '.join(variables)}."
        lines += ["#", *comment(needs, 0)]
    lines += ["", "roles:", '  admin: ["*"]']
    readers = ", ".join(quoted(f"{part.name}:read") for part in parts)
    lines += [f"  # reader: [{readers}]", "", "agents:"]
    for part in parts:
        lines += _agent(part, scrub)
    if any(tool.is_write for part in parts for tool in part.tools):
        lines.append(_PLAYBOOKS)
    return "\n".join(lines)


def _agent(part: AgentDraft, scrub: Callable[[str], str]) -> Iterator[str]:
    agent = part.written
    yield f"  {quoted(part.name)}:"
    if agent.command:
        yield f"    command: {_list(agent.command)}"
    for key in ("cwd", "url", "python"):
        if value := getattr(agent, key):
            yield f"    {key}: {quoted(value)}"
    for key in ("env", "headers"):
        if settings := getattr(agent, key):
            yield f"    {key}:"
            yield from (f"      {quoted(name)}: {quoted(text)}" for name, text in settings.items())
    yield "    # trusted: true  # Only if no third party can write the text that it returns."
    for note in part.notes:
        yield from comment(scrub(note), 4)
    yield "    tools:" if part.tools else "    tools: {}"
    for tool in part.tools:
        signature, notes = described(tool)
        yield f"{' ' * _TOOL}{quoted(tool.remote_name)}:"
        for text in (signature, *notes):
            yield from comment(scrub(text), _KEY, "# >")
        yield from (" " * _KEY + line for line in _contract(part, tool, scrub))
        yield ""


def _contract(part: AgentDraft, tool: Tool, scrub: Callable[[str], str]) -> Iterator[str]:
    contract, why = tool.contract, part.reasons[tool.name]
    yield f"effect: {contract.effect}  # {why[0].upper()}{why[1:]}."
    yield f'pin: "{contract.pin}"'
    if contract.grounded:
        yield f"grounded: {_list(list(contract.grounded))}"
    if personal := name_hints.personal_arguments(tool):
        yield f"# accepts_personal: {_list(personal)}"
    if not tool.is_write:
        return
    proposal = part.proposals.get(tool.name, ContractProposal())
    if proposal.refusal:
        what = "undo" if proposal.keys else "proposal"
        said = scrub(f"The model gave no usable {what}: {proposal.refusal}")
        yield from (line[_KEY:] for line in comment(said, _KEY))
    if proposal.keys:
        yield "# REVIEW: a model proposed these. They fit the schemas, and have never been run."
        yield from _suggested(proposal.keys)
    else:
        yield from _suggested({"after": name_hints.read_back(tool, part.tools)})
        yield "# ensure:  # A condition over `after` and `args` that only this write makes true."
        yield from _suggested({"undo": name_hints.opposite(tool, part.tools)})
    yield "# settle: 1  # Seconds for a write to show. Without it, a missing one is in doubt."


def _suggested(keys: Mapping[str, str | None]) -> Iterator[str]:
    return (f"# {key}: {expression(source)}" for key, source in keys.items() if source)


def _list(items: Sequence[str]) -> str:
    return f"[{', '.join(map(quoted, items))}]"
