"""What a run leaves to the later runs of its conversation."""

from collections.abc import Iterator
from typing import Any

from sayso.core.knowledge import own_facts
from sayso.core.remnants import Remnants
from sayso.core.request import REMEMBERED_WRITES, Context, Said, WriteSummary, within_memory
from sayso.core.state import Run
from sayso.language.values import Value, dump, fields, lift, lower, record, text_of

LARGEST_ARGUMENT = 500
"""Characters of one argument of a write that are kept for the planner."""


def leaves(run: Run, show: Value | None = None, question: Value | None = None) -> Context:
    kept: dict[str, Any] = {}
    if show is not None:
        name = "shown" if isinstance(lower(show), list) else "it"
        kept = {name: dump(show), "latest": name}
    facts = within_memory(list(own_facts(run)))
    said = Said(
        intent=run.start.request.intent,
        question=None if question is None else _for_planner(run, question),
        writes=tuple(write_summaries(run, REMEMBERED_WRITES)),
        earlier_writes=max(0, len(run.writes) - REMEMBERED_WRITES),
    )
    return Context(dialogue=(said,), secrets=run.vault.secrets, facts=facts, **kept)


def write_summaries(run: Run, most: int) -> Iterator[WriteSummary]:
    """The run's last writes, oldest first."""
    for write in list(run.writes.values())[-most:]:
        given = fields(write.scope["args"])
        args = {
            name: given[name] if given[name].size <= LARGEST_ARGUMENT else lift("...")
            for name in write.intent.args
        }
        yield WriteSummary(
            tool=write.intent.tool,
            args=dump(record(args)),
            verdict=write.settled.verdict if write.settled else None,
            is_undo=write.intent.undoes is not None,
        )


def _for_planner(run: Run, question: Value) -> str | None:
    if not question.origin.marked:
        return text_of(question)
    masked = None if question.origin.untrusted else Remnants(run.vault).masked(question)
    return masked and run.vault.restore(masked)  # A later run may number them differently.
