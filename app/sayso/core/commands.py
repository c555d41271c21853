"""What `decide` asks of the driver. Each command but `Sleep` comes back as events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sayso.contracts.configuration import Goal
from sayso.contracts.tool import Tool
from sayso.core import events as e
from sayso.core.models.tasks import Task
from sayso.language.values import Value
from sayso.policy.context import PolicyContext
from sayso.policy.past_calls import PastCall


@dataclass(frozen=True, slots=True)
class Record:
    event: e.Event


@dataclass(frozen=True, slots=True)
class CallTool:
    """Record `called`, commit it if the tool is a write, call, and record `replies.receive`."""

    called: e.Called
    tool: Tool
    setting: PolicyContext
    scope: Mapping[str, Value]
    """For the contract's `expect`. Its `args` have the marks that the result may take over."""
    written: Sequence[PastCall] = ()
    """The conversation's writes that carried marked values."""


@dataclass(frozen=True, slots=True)
class AcquireLock:
    """Take a write's turn and record `Claimed`. It is asked again until it is answered.

    The turn lasts for as long as the state's `claim` stands.
    """

    step: str
    id: str
    key: str
    fingerprint: str
    lock: str | None
    sent: bool = False
    """The write has been sent, and is claimed again to be read back."""
    despite_duplicate: bool = False


@dataclass(frozen=True, slots=True)
class PlanProposal:
    source: e.Source
    text: str
    slots: Mapping[str, Any] = field(default_factory=dict)
    goal: Goal = field(default_factory=Goal)


@dataclass(frozen=True, slots=True)
class ProposePlan:
    """Record what `planning.adopt` makes of the model's plan; else a person's, or a playbook's."""

    proposal: PlanProposal | None = None


@dataclass(frozen=True, slots=True)
class CallModel:
    """Record `Prompted`, ask the model, and record `Replied`."""

    id: str
    role: str
    task: Task
    step: str | None = None


@dataclass(frozen=True, slots=True)
class FindUndo:
    """Record `UndoFound`: the writes that this run is to undo."""


@dataclass(frozen=True, slots=True)
class Sleep:
    """Decide again at this time, if nothing happens sooner."""

    until: float


Command = Record | CallTool | AcquireLock | ProposePlan | CallModel | FindUndo | Sleep
