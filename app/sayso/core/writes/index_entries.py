"""Derives the entries of the write index, which tells other runs about this run's writes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from sayso.core import events as e
from sayso.core.state import RunState

State = Literal["open", "stands", "void", "undone"]

LATEST_LANDING_SECONDS = 60
"""We assume that a write in doubt lands this soon or never, so it then stops contesting its lock.
It still counts as a duplicate of an equal write.
"""


@dataclass(frozen=True, slots=True)
class WriteIndexEntry:
    key: str
    fingerprint: str
    lock: str | None
    state: State
    until: float | None = None


def index_entries(run: RunState, event: e.Event) -> Iterator[WriteIndexEntry]:
    """Yields the entries that an event adds or changes. `run` is the state just before it."""
    if isinstance(event, e.Intended) and event.presumed_call is not None:
        yield WriteIndexEntry(event.key, event.fingerprint, event.lock, "open")
    if run.open_write is None:
        return
    intent = run.open_write.intent

    def entry(state: State, until: float | None = None) -> WriteIndexEntry:
        return WriteIndexEntry(intent.key, intent.fingerprint, intent.lock, state, until)

    match event:
        case e.Called(id=intent.id):
            yield entry("open")
        case e.Withdrawn() | e.Settled(verdict="FAIL"):
            yield entry("void")
        case e.Settled():
            yield entry("stands")
            if intent.undoes:
                yield WriteIndexEntry(intent.undoes, "", None, "undone")
        case e.Completed():
            read_back, sent_at = run.open_write.read_back, run.tool_calls[intent.id].at
            settles_by = (read_back and read_back.settles_by) or 0  # A cancel does not stop a job.
            yield entry("open", until=max(sent_at + LATEST_LANDING_SECONDS, settles_by))
