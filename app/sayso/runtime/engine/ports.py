"""Everything that the driver needs from outside, for one run.

`live_ports.py` connects these to the store, the agents and the models. `audit/what_if.py` answers
them from a past run's journal. The defaults suit a run that stores nothing and queues for nothing.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sayso.contracts.budget import Balance, Charge, Spend
from sayso.contracts.rulebook import Rulebook
from sayso.core import events as e
from sayso.core.commands import AcquireLock, CallModel, CallTool, Command, PlanProposal
from sayso.core.state import RunState
from sayso.core.writes.index_entries import WriteIndexEntry
from sayso.runtime.engine.clock import Clock
from sayso.runtime.engine.locks import LockHandle
from sayso.store.records import Fence

T = TypeVar("T")
PendingEvents = Coroutine[Any, Any, list[e.Event]]


@dataclass
class Uncommitted:
    """The events that are only in memory, and what they change in the index and budgets."""

    events: list[e.LoggedEvent] = field(default_factory=list)
    index_entries: list[WriteIndexEntry] = field(default_factory=list)
    spends: list[Spend] = field(default_factory=list)
    maybe_committed: bool = False
    """The database's answer to an earlier commit of these events was lost."""


class Ports(ABC):
    in_cluster = False
    """Whether other processes drive runs too."""
    has_alarms = False
    """Whether a run that sleeps is driven again at the time that `commit` is given."""

    def __init__(self, run: RunState, clock: Clock, rulebooks: Mapping[str, Rulebook]) -> None:
        self.run, self.clock, self.rulebooks = run, clock, rulebooks
        self.wake = asyncio.Event()
        """Set when the driver should decide again."""

    @abstractmethod
    async def find_plan(self, by_model: PlanProposal | None) -> PlanProposal | e.Event:
        """The next plan, or the event that says that there is none."""

    @abstractmethod
    def call_tool(self, command: CallTool) -> PendingEvents:
        """Makes the call that has just been recorded, and gives the events of its answer."""

    @abstractmethod
    async def prompt(self, command: CallModel) -> e.Prompted: ...

    @abstractmethod
    def call_model(
        self, command: CallModel, prompted: e.Prompted, on_text: Callable[[str], None] | None
    ) -> PendingEvents:
        """With `on_text`, the reply also streams there."""

    @abstractmethod
    async def acquire_lock(self, command: AcquireLock) -> tuple[e.Claimed, LockHandle]: ...

    @abstractmethod
    async def balance(self, charge: Charge, now: float) -> Balance:
        """What the charge's account has used, and when the charge will fit."""

    @abstractmethod
    async def find_undo(self) -> e.UndoFound: ...

    @abstractmethod
    def recorded(self, logged: e.LoggedEvent) -> None:
        """Observes an event that the driver has just applied to the run."""

    async def commit(self, batch: Uncommitted, wake_at: float, fence: Fence | None) -> None:
        """Raises `Conflict` if another writer came first, and `Unavailable` in an outage."""
        return

    async def set_alarm(self, wake_at: float) -> None:
        """Sets when a waiting run is next driven, if there is no commit to carry that time."""
        return

    async def open(self, *, after_crash: bool) -> None:
        return

    def close(self) -> None:
        return

    @property
    def was_reloaded(self) -> bool:
        """Whether the configuration has been replaced, so that `current_rulebook` must be asked."""
        return False

    async def current_rulebook(self) -> str:
        """The digest of the rules in force, which `rulebooks` holds from then on."""
        return self.run.rulebook

    async def cancel_requested(self, committed_seq: int) -> bool:
        """Raises `Conflict` if someone else has appended to the journal."""
        return False

    async def is_connected(self, agent: str) -> bool:
        """Whether the requester has an account at this agent."""
        return True

    async def remember(self, event: e.Remembered) -> None:
        return

    async def compute(self, work: Callable[[], T]) -> T:
        return work()

    def admit(self, commands: list[Command]) -> list[Command]:
        """The commands of a decision that may be performed now."""
        return commands

    def call_finished(self) -> None:
        self.wake.set()
