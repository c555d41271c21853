"""Removes what `draft` wrote and nobody needs any more.

A line counts as the draft's only if drafting the tool again gives that very line. So a comment
that the user wrote or changed always stays.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from sayso.authoring.draft.draft import add_tools
from sayso.authoring.draft.layout import MODEL_NOTICE, AgentDraft, render_draft
from sayso.authoring.draft.proposals import KEYS
from sayso.authoring.learn.output.layout import Edit, NodeSpan, column, edited, next_line, parse
from sayso.authoring.tool_listing import ToolListing
from sayso.contracts.configuration import Agent

MAX_TOOLS_IN_FULL = 40
"""An agent with more loses the server's descriptions, and its untouched tools get one line each."""

_PROPOSED = re.compile(rf"# ({'|'.join(KEYS)}): ")
_ADVICE = "# accepts_personal:"


def without_boilerplate(
    text: str, agent: str, listing: ToolListing, proved: Collection[str], added: Mapping[str, Any]
) -> str:
    """`proved` names the writes that have a contract now, and `added` the keys of any tool."""
    tools = parse(text).entries_at("agents", agent, "tools")
    drafted, is_long = _drafted_lines(agent, listing), len(tools) > MAX_TOOLS_IN_FULL
    edits = []
    for name, (key, entry) in tools.items():
        if entry.kind != "mapping" or entry.is_flow:
            continue
        lines, ours = list(_lines(text, key, entry)), drafted.get(name, set())
        is_idle = name not in {*proved, *added} and all(line.text in ours for line in lines)
        if is_long and is_idle and (folded := _on_one_line(text, key, entry, lines[-1].end)):
            edits.append(folded)
            continue
        # A `#` inside a block of text starts no comment.
        texts = [value for _, value in entry.entries.values() if value.kind == "scalar"]
        lines = [each for each in lines if not any(t.start < each.start < t.end for t in texts)]
        comments = [line for line in lines if line.text in ours and line.text.startswith("#")]
        spent = [line for line in comments if is_long and line.text.startswith("# >")]
        if name in proved:
            kept = ("# >",) if "accepts_personal" in added[name] else ("# >", _ADVICE)
            spent += (line for line in comments if not line.text.startswith(kept))
            spent += _proposed(lines)
        edits += (line._replace(text="") for line in spent)
    return edited(text, edits)


def _drafted_lines(agent: str, listing: ToolListing) -> dict[str, set[str]]:
    draft = AgentDraft(agent, Agent(tools={}))
    add_tools(draft, list(listing.tools.values()))
    text = render_draft([draft], (), lambda words: words) + "\n"
    tools = parse(text).entries_at("agents", agent, "tools")
    return {name: {line.text for line in _lines(text, *entry)} for name, entry in tools.items()}


def _lines(text: str, key: NodeSpan, entry: NodeSpan) -> Iterator[Edit]:
    """The lines below a tool's name that are not blank, with the indented comments at their end."""
    start, last = next_line(text, key.end), next_line(text, entry.end)
    trailing = re.compile(rf"(?:[ \t]*\n| {{{column(text, key.start) + 1},}}#.*\n)*")
    end = found.end() if (found := trailing.match(text, last)) else last
    for line in re.compile(r".*\n").finditer(text, start, end):
        if line[0].strip():
            yield Edit(line.start(), line.end(), line[0].strip())


def _proposed(lines: list[Edit]) -> Iterator[Edit]:
    """A model's guesses differ each time, so they are known by the notice above them."""
    is_inside = False
    for line in lines:
        is_inside = line.text == MODEL_NOTICE or (is_inside and bool(_PROPOSED.match(line.text)))
        if is_inside:
            yield line


def _on_one_line(text: str, key: NodeSpan, entry: NodeSpan, end: int) -> Edit | None:
    pairs = entry.entries.values()
    has_more = text[key.end : next_line(text, key.end)].strip() != ":"  # An anchor or a comment.
    if has_more or any(value.is_plain and not value.text.isalnum() for _, value in pairs):
        return None
    items = ", ".join(text[name.start : value.end] for name, value in pairs)
    return Edit(key.end, end + text.startswith("\n", end), f": {{{items}}}\n")
