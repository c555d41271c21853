"""The plain values that go into the store and come out of it."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Status = Literal["running", "waiting", "finished"]
WriteState = Literal["open", "stands", "void", "undone"]


@dataclass(frozen=True, slots=True)
class Entry:
    """One event of a run. `seq` counts from 1, with no gaps."""

    seq: int
    at: float
    kind: str
    data: dict[str, Any]


@dataclass(frozen=True, slots=True)
class RunIndexFields:
    """Where a run stands after its newest entry: what lists and timers need to find it."""

    status: Status
    outcome: str | None = None
    failure_class: str | None = None
    wake_at: float | None = None
    approver: str | None = None  # the permission that a wait needs from a second person
    tools: frozenset[str] = frozenset()  # adds to those given before
    personal: tuple[Any, ...] = field(default=(), repr=False)  # likewise, its personal values


@dataclass(frozen=True, slots=True)
class RunRow:
    id: str
    user_id: str
    conversation_id: str
    created_at: float
    status: Status
    outcome: str | None
    failure_class: str | None
    wake_at: float | None
    approver: str | None
    cancel_requested: bool
    last_seq: int


@dataclass(frozen=True, slots=True)
class ConversationRow:
    id: str
    runs: int
    first_run_id: str
    updated_at: float  # when its newest run started


@dataclass(frozen=True, slots=True)
class WriteIndexRow:
    """What other runs need to know about a write. Equal writes have equal fingerprints."""

    key: str
    fingerprint: str
    lock: str | None
    state: WriteState
    until: float | None = None  # when an open write that nobody will settle stops contesting


@dataclass(frozen=True, slots=True)
class RelatedWrites:
    """The writes around one write."""

    duplicates: frozenset[WriteState]  # the states of other writes with its fingerprint
    latest_writer: str | None  # the key of the last write to be opened under its lock
    contested: bool  # another write under its lock is open


class LockId(NamedTuple):
    worker: int
    number: int


@dataclass(frozen=True, slots=True)
class Fence:
    """The write's turn in which a change was made, and which must still be its worker's."""

    turn: LockId
    ends: bool  # the turn ends with this commit
