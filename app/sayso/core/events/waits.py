"""Events by which a run waits for a person, and by which the person acts."""

from decimal import Decimal
from typing import Any, Literal

from sayso.contracts.budget import Amount
from sayso.contracts.contract import Frozen
from sayso.core.events.base import Event, Pieces, Screened
from sayso.core.events.models import CriticFinding

Wait = Literal["review", "approval", "in_doubt", "connect"]
Action = Literal["approve", "reject", "edit", "revise", "recheck", "happened", "did_not_happen"]


class ShownOrigin(Frozen):
    """Where an argument came from."""

    steps: tuple[str, ...]
    untrusted: bool
    personal: bool
    said: bool
    """The user's own words contain it."""


class ShownStep(Frozen):
    """A call as it is shown to a person who must decide on it."""

    id: str
    tool: str
    args: dict[str, Any]
    summary: str
    reasons: tuple[str, ...] = ()
    undoable: bool = False
    unchecked: tuple[str, ...] = ()
    """The arguments of this call that its read-back will not show."""
    origins: dict[str, ShownOrigin] = {}
    seal: str = ""
    """A hash of the step, arguments, summary, contract and charges. A yes covers only this."""
    warning: str = ""
    """Why it would be refused as things stand. It is judged again when it is due."""


class BudgetUse(Frozen):
    """What the writes that a person is shown would take from one account of a budget."""

    name: str
    step: str
    """The first of those writes."""
    window: str
    max: Amount
    used: Amount
    adds: Amount

    @property
    def left(self) -> Decimal:
        return max(self.max - self.used, Decimal(0))

    @property
    def over(self) -> Decimal:
        return max(self.used + self.adds - self.max, Decimal(0))


class Waiting(Event):
    kind = "waiting"
    wait: Wait
    digest: str
    by: str | None
    expires_at: float
    steps: tuple[ShownStep, ...]
    findings: tuple[CriticFinding, ...] = ()
    reason: str = ""
    """Why a review or a connection is needed, if no finding says so."""
    pieces: Pieces = ()
    agent: str | None = None
    """The agent at which the requester must connect their account."""
    or_by: tuple[str, ...] = ()
    """Other permissions that may answer, under a `distinct` rule."""
    needed: int = 1
    given: int = 0
    """How many people must say yes to its first step, and how many have."""
    approved_by: tuple[str, ...] = ()
    """Who has said yes already, and cannot again."""
    budgets: tuple[BudgetUse, ...] = ()
    skips: bool = False
    """`did_not_happen` fails the write in doubt and lets the plan go on. It is not resent."""

    @property
    def permissions(self) -> tuple[str, ...]:
        """Any one of these may answer. There is none if the requester must."""
        return (self.by, *self.or_by) if self.by else ()


class Decided(Screened):
    kind, role = "decision", "user"
    digest: str
    action: Action
    by: str
    plan: str | None = None
    note: str | None = None
    roles: tuple[str, ...] | None = None
    """The roles that the decider had at that moment."""
    claims: dict[str, Any] = {}
    """The decider's token claims, if the decider is the requester."""


class ConnectionNeeded(Event):
    """The plan names an agent whose tools are unknown until someone connects an account."""

    kind = "connection_needed"
    agent: str


class Connected(Event):
    kind, role = "connected", "user"
    agent: str


class CancelAsked(Event):
    kind, role = "cancel", "user"
