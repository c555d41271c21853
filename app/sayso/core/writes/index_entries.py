"""What other runs need to know of this run's writes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from sayso.core import events as e
from sayso.core.state import RunState

State = Literal["open", "stands", "void", "undone"]

LATEST_LANDING = 60
"""Seconds for which a write that was left in doubt still contests its lock. It stays a twin."""


@dataclass(frozen=True, slots=True)
class WriteIndexEntry:
    key: str
    fingerprint: str
    lock: str | None
    state: State
    until: float | None = None


def index_entries(run: RunState, event: e.Event) -> Iterator[WriteIndexEntry]:
    """The marks that an event makes. `run` is the state just before it."""
    if isinstance(event, e.Intended) and event.presumed_call is not None:
        yield WriteIndexEntry(event.key, event.fingerprint, event.lock, "open")
    if run.open_write is None:
        return
    intent = run.open_write.intent

    def mark(state: State, until: float | None = None) -> WriteIndexEntry:
        return WriteIndexEntry(intent.key, intent.fingerprint, intent.lock, state, until)

    match event:
        case e.Called(id=intent.id):
            yield mark("open")
        case e.Withdrawn() | e.Settled(verdict="FAIL"):
            yield mark("void")
        case e.Settled():
            yield mark("stands")
            if intent.undoes:
                yield WriteIndexEntry(intent.undoes, "", None, "undone")
        case e.Completed():
            yield mark("open", until=run.tool_calls_by_id[intent.id].at + LATEST_LANDING)
