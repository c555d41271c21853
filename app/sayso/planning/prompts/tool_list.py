"""Writes the prompt section that lists the tools that a model may use."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from sayso.contracts.tool import Tool
from sayso.language.syntax.parser import identifier
from sayso.planning.prompts.type_signatures import TypeSignatures, one_line, words

MAX_TOOLS = 30
MAX_PARAMETERS = 60
MAX_DESCRIPTION = 1000

_STOP_WORDS = frozenset(
    words("a an and are as at be by for from i in is it me my of on or that the this to with")
)
_LEGEND = (
    "Pass arguments by keyword. One with `=` may be left out, and a field with `?` may be absent. "
    "Parentheses after a type hold its limits."
)
_OTHERS = (
    'These are listed by name only. To use one, first plan `replan("I need agent.tool")` with its '
    "name: that brings the signature of each tool that you name."
)


def describe_tools(
    tools: Sequence[Tool], instructions: Mapping[str, str], mentions: str, how: str = _OTHERS
) -> str:
    """With up to `MAX_TOOLS` tools, the text ignores `mentions`, so a provider can cache it."""
    if not tools:
        return "# Tools\n\nThere are none that this user may call."
    tools = sorted(tools, key=lambda tool: tool.name)
    chosen = _most_relevant(tools, mentions)
    sections = ["# Tools", _LEGEND]
    for agent, own in groupby((t for t in tools if t.name in chosen), lambda tool: tool.agent):
        heading = f"## {agent}\n{instructions.get(agent, '').strip()}".strip()
        entries = "\n".join(map(_entry, own))
        sections.append(f"{heading}\n```\n{entries}\n```")
    if others := [tool.name for tool in tools if tool.name not in chosen]:
        sections.append(f"## Other tools\n{how}\n{', '.join(others)}")
    return "\n\n".join(sections)


def _description(tool: Tool) -> str:
    own = tool.server_description if tool.is_reviewed else None
    return one_line(tool.contract.description or own or "", MAX_DESCRIPTION)


def _entry(tool: Tool) -> str:
    signature, notes = signature_and_notes(tool)
    lines = [f"{signature}  # {_effect(tool)}"]
    lines += (f"    # {note}" for note in (*notes, *_rules(tool)))
    return "\n".join(lines)


def signature_and_notes(tool: Tool) -> tuple[str, list[str]]:
    """The tool's signature and descriptions. A model sees no other text from the server."""
    types, signature = TypeSignatures(tool.input.source, tool.is_reviewed), tool.signature
    schemas = tool.input.source.get("properties")
    names = [name for name in signature.parameters if types.may_show(name)][:MAX_PARAMETERS]
    parameters, notes = [], [_description(tool)]
    for name in names:
        schema = schemas.get(tool.parameters[name]) if isinstance(schemas, dict) else None
        default = "" if name in signature.required else f" = {types.default(schema)}"
        parameters.append(f"{name}: {types.of(schema)}{default}")
        if note := types.note(schema):
            notes.append(f"{name}: {note}")
    if len(names) < len(signature.parameters) or tool.takes_other_arguments:
        parameters.append("...")
    output = tool.output.source
    result = TypeSignatures(output, tool.is_reviewed or bool(tool.contract.returns)).of(output)
    return f"{tool.name}({', '.join(parameters)}) -> {result}", [note for note in notes if note]


def _effect(tool: Tool) -> str:
    if not tool.is_write:
        return "read"
    return "write" if tool.contract.undo else "write, cannot be undone"


def _rules(tool: Tool) -> Iterator[str]:
    """The contract's rules that the gates will enforce on a call."""
    contract = tool.contract
    sources = {"any": "the user's words, memory or a result", "results": "a result"}
    for name, source in contract.grounded.items():
        if tool.plan_name(name) not in tool.bound:
            yield f"{tool.plan_name(name)} must come from {sources[source]}."
    if personal := sorted(tool.personal_arguments.difference(tool.bound)):
        yield f"Personal data may go in: {', '.join(personal)}."
    if contract.require:
        yield f"Requires: {one_line('; '.join(contract.require), MAX_DESCRIPTION)}."
    for rule, others in (("Only", contract.only_after), ("Never", contract.never_after)):
        for other, matching in others.items():
            same = [name for name in map(tool.plan_name, matching) if name not in tool.bound]
            condition = f" with the same {', '.join(same)}" if same else ""
            yield f"{rule} after {_qualified_name(tool, other)}{condition}."


def _qualified_name(tool: Tool, name: str) -> str:
    agent, _, rest = name.partition(".")
    return f"{agent}.{identifier(rest)}" if rest else f"{tool.agent}.{identifier(name)}"


def _most_relevant(tools: Sequence[Tool], mentions: str) -> set[str]:
    """The tools that `mentions` names, then those that share the rarest words with it."""
    if len(tools) <= MAX_TOOLS:
        return {tool.name for tool in tools}
    named = set(re.findall(r"\b(?=(\w+\.\w+))", mentions)).intersection(t.name for t in tools)
    wanted = _terms(mentions)
    in_name = {tool.name: wanted & _terms(tool.name) for tool in tools}
    # `_description` omits unreviewed text, which must not affect the ranking either.
    about = {t.name: " ".join((_description(t), *t.signature.parameters)) for t in tools}
    matched = {name: in_name[name] | wanted & _terms(text) for name, text in about.items()}
    uses = Counter(term for terms in matched.values() for term in terms)

    def relevance(name: str) -> float:
        terms = (*matched[name], *in_name[name])  # A word in the name counts twice.
        return math.fsum(math.log(len(tools) / uses[term]) for term in terms)

    ranked = sorted((name for name in matched if name not in named), key=relevance, reverse=True)
    return named.union(ranked[: max(MAX_TOOLS - len(named), 0)])


def _terms(text: str) -> set[str]:
    """Crude stems: five letters tell most words apart, and drop most endings."""
    return {word.removesuffix("s")[:5] for word in words(text) if word not in _STOP_WORDS}
