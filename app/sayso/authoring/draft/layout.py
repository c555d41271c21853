"""Renders a draft as YAML. Guesses are commented out, and work once their `# ` is removed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from sayso.authoring.draft import guesses
from sayso.authoring.draft.proposals import ContractProposal
from sayso.authoring.draft.yaml_text import comment, expression, quoted
from sayso.contracts.configuration import Agent
from sayso.contracts.tool import Tool
from sayso.planning.prompts.tool_list import signature_and_notes
from sayso.planning.prompts.type_signatures import one_line

HEADER = """\
# A draft. Review it, then test it with `sayso contracts check`. Commands use the demo shop
# unless this file is named by --config, or by SAYSO_CONFIG in the environment or in .env.
"""
WRAPPED_HEADER = """\
# Drafted by `sayso wrap`. To apply a change, run `sayso reload` with SAYSO_DATA_DIR set to this
# folder. A read's `accepts_personal` lets it look up a person without asking you.
"""
MODEL_NOTICE = "# REVIEW: a model proposed these. They fit the schemas, and have never been run."
_ADVICE = """\
#
# - Check each `effect: read`: a read is sent unasked, and retried.
# - Read the server's own words, after `# >`. A `pin` vouches for them, and a planner will see them.
# - Delete the tools that you do not need.
# - Give each write an `after` and an `ensure`, or its runs end UNKNOWN. Those in comments are
#   untried guesses. `sayso contracts learn` proves contracts on a test instance. To take up a
#   guess as it is, remove its `# `.
"""
_PLAYBOOKS = """\
playbooks:
  undo:  # Lets `sayso run undo` reverse the last run, by its writes' `undo`.
    patterns: ["undo [that]"]
    plan: undo()
"""
_BRIEF = (
    "There are too many tools to show their definitions, so none is pinned, and a planner sees "
    "only each `description`. For pins, draft a part with --only or --tag."
)
_SUMMARY = 120
_TOOL_INDENT, _KEY_INDENT = 6, 8


@dataclass
class AgentDraft:
    name: str
    address: Agent  # As the file holds it, with references in place of credentials.
    tools: list[Tool] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)
    suggestions: dict[str, dict[str, str]] = field(default_factory=dict)  # From conventions.
    proposals: dict[str, ContractProposal] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    is_brief: bool = False  # It has no pins, since it omits the words that they would vouch for.


def render_draft(
    drafts: Sequence[AgentDraft],
    variables: Sequence[str],
    scrub: Callable[[str], str],
    header: str = HEADER,
) -> str:
    lines = [header + _ADVICE.rstrip()]
    if variables:
        where = "in the environment or in .env" if header == HEADER else "in settings.env"
        needs = f"It needs these {where}: {', '.join(variables)}."
        lines += ["#", *comment(needs, 0)]
    lines += ["", "roles:", '  admin: ["*"]']
    permissions = ", ".join(quoted(f"{draft.name}:read") for draft in drafts)
    lines += [f"  # reader: [{permissions}]", "", "agents:"]
    for draft in drafts:
        lines += _agent(draft, scrub)
    if any(tool.is_write for draft in drafts for tool in draft.tools):
        lines.append(_PLAYBOOKS)
    return "\n".join(lines)


def _agent(draft: AgentDraft, scrub: Callable[[str], str]) -> Iterator[str]:
    agent = draft.address
    yield f"  {quoted(draft.name)}:"
    if agent.command:
        yield f"    command: {_list(agent.command)}"
    for key in ("cwd", "openapi", "url", "transport", "python"):
        if value := getattr(agent, key):
            yield f"    {key}: {quoted(value)}"
    for key in ("env", "headers"):
        if settings := getattr(agent, key):
            yield f"    {key}:"
            yield from (f"      {quoted(name)}: {quoted(text)}" for name, text in settings.items())
    yield "    # trusted: true  # Only if no third party can write the text that it returns."
    for note in [*draft.notes, *[_BRIEF] * draft.is_brief]:
        yield from comment(scrub(note), 4)
    yield "    tools:" if draft.tools else "    tools: {}"
    for tool in draft.tools:
        yield f"{' ' * _TOOL_INDENT}{quoted(tool.remote_name)}:"
        if tool.definition and (route := tool.definition.route):
            yield from comment(scrub(f"{route.method} {route.path}"), _KEY_INDENT, "# >")
        if not draft.is_brief:
            signature, notes = signature_and_notes(tool)
            for text in (signature, *notes):
                yield from comment(scrub(text), _KEY_INDENT, "# >")
        yield from (" " * _KEY_INDENT + line for line in _contract(draft, tool, scrub))
        yield ""


def _contract(draft: AgentDraft, tool: Tool, scrub: Callable[[str], str]) -> Iterator[str]:
    contract, why = tool.contract, draft.reasons[tool.name]
    yield f"effect: {contract.effect}  # {why[0].upper()}{why[1:]}."
    if not draft.is_brief:
        yield f'pin: "{contract.pin}"'
    elif summary := tool.definition and (tool.definition.description or "").strip():
        yield f"description: {expression(one_line(scrub(summary).splitlines()[0], _SUMMARY))}"
    if contract.grounded:
        yield f"grounded: {_list(list(contract.grounded))}"
    if contract.accepts_personal:
        yield f"accepts_personal: {_list(contract.accepts_personal)}"
    elif personal := guesses.personal_arguments(tool):
        yield f"# accepts_personal: {_list(personal)}"
    if not tool.is_write:
        return
    proposal = draft.proposals.get(tool.name, ContractProposal())
    if proposal.refusal:
        what = "undo" if proposal.keys else "proposal"
        note = scrub(f"The model gave no usable {what}: {proposal.refusal}")
        yield from (line[_KEY_INDENT:] for line in comment(note, _KEY_INDENT))
    if proposal.keys:
        yield MODEL_NOTICE
        yield from _suggested(proposal.keys)
    else:
        keys = draft.suggestions.get(tool.name, {})
        yield from _suggested(keys)
        if "ensure" not in keys:
            yield "# ensure:  # A condition over `after` and `args` that this write makes true."
    yield "# settle: 1  # Seconds for a write to show. Without it, a missing one is in doubt."


def _suggested(keys: Mapping[str, str | None]) -> Iterator[str]:
    return (f"# {key}: {expression(source)}" for key, source in keys.items() if source)


def _list(items: Sequence[str]) -> str:
    return f"[{', '.join(map(quoted, items))}]"
