"""Making a run's context from the journals of the earlier runs that it names."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from sayso.core import events as e
from sayso.core.end.carryover import carryover
from sayso.core.fold import fold
from sayso.core.request import REMEMBERED_SECRETS, ConversationContext, EarlierRun
from sayso.runtime.journals import Journals
from sayso.store.errors import Tampered

UNREADABLE = Tampered, KeyError, ValueError
"""What reading a journal raises if it is damaged, or holds an event that cannot be parsed."""


def left_by(journal: Sequence[e.LoggedEvent]) -> ConversationContext:
    """Of a finished run, its last entry is enough."""
    if isinstance(last := journal[-1].event, e.Completed):
        ended = {"outcome": last.outcome}
        dialogue = tuple(said.model_copy(update=ended) for said in last.leaves.dialogue)
        return last.leaves.model_copy(update={"dialogue": dialogue})
    return carryover(fold(journal))


async def combined(
    contexts: Sequence[ConversationContext], sources: Sequence[EarlierRun]
) -> ConversationContext:
    if sum(len(each.secrets) for each in contexts) > REMEMBERED_SECRETS:
        whole = await asyncio.to_thread(ConversationContext.of, contexts)
    else:
        whole = ConversationContext.of(contexts)
    return whole.model_copy(update={"sources": tuple(sources)})


async def recalled(
    journals: Journals, sources: Sequence[EarlierRun]
) -> tuple[ConversationContext, list[EarlierRun]]:
    """The context, and those of its sources that have expired or fail verification."""
    contexts, missing = [], []
    for source in sources:
        journal: Sequence[e.LoggedEvent] = ()
        with suppress(*UNREADABLE):
            journal = await journals.read(source.run_id, source.seq - 1 if source.finished else 0)
        if journal and journal[-1].seq >= source.seq:
            contexts.append(left_by(journal[: source.seq]))
        else:
            missing.append(source)
        await asyncio.sleep(0)
    return await combined(contexts, sources), missing


async def with_context(
    journals: Journals, journal: Sequence[e.LoggedEvent]
) -> tuple[list[e.LoggedEvent], list[EarlierRun]]:
    """A stored journal as its driver had it, and the earlier runs that could not be read."""
    first, *rest = journal
    start = first.event
    assert isinstance(start, e.Started)
    if not start.context.sources:
        return [first, *rest], []
    context, missing = await recalled(journals, start.context.sources)
    return [replace(first, event=start.model_copy(update={"context": context})), *rest], missing
