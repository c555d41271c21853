"""The events of a run. Their kinds and fields are the journal's stored format."""

from dataclasses import dataclass
from decimal import Decimal
from http import HTTPStatus
from typing import Any, ClassVar, Literal

from pydantic import ConfigDict, Field

from sayso.contracts.budget import Amount, Balance, Charge
from sayso.contracts.configuration import Goal
from sayso.contracts.contract import Frozen
from sayso.contracts.messages import ReplyKind, ResultMarks
from sayso.contracts.roles import User
from sayso.contracts.server_content import ServerContent
from sayso.core.outcomes import FailureClass, Outcome, Status
from sayso.core.request import ConversationContext, Dumped, Request
from sayso.language.diagnostics import Diagnostic
from sayso.policy.past_calls import PastCall
from sayso.privacy.vault import Secret

LANGUAGE_VERSION = 1

Purpose = Literal["step", "before", "after", "undo"]
Action = Literal["approve", "reject", "edit", "revise", "recheck", "happened", "did_not_happen"]
Source = Literal["request", "playbook", "model", "edit"]
Remedy = Literal["retry", "fallback", "refuse", "ask", "revise", "replan", "go_on", "undo", "stop"]
Stage = Literal["plan", "results"]
Defect = Literal[
    "wrong_tool",
    "wrong_argument",
    "missing_step",
    "unasked_write",
    "missing_check",
    "broken_constraint",
    "unsupported_answer",
]
Wait = Literal["review", "approval", "in_doubt", "connect"]
Finding = Literal["holds", "not_yet", "absent", "unclear", "no_ensure"]
Pieces = tuple[Secret, ...]
"""Fragments of personal values in an event's own text, which views must mask too."""

PLAN_CHECK, REQUIRE, EXPECT, ENSURE, SUCCESS = range(5)
"""The values of `Checked.layer`."""


class PlannedStep(Frozen):
    id: str
    tool: str
    args: dict[str, Any]
    effect: Literal["read", "write"]
    depends_on: tuple[str, ...]
    permission: str | None
    risks: tuple[str, ...]
    line: int

    @property
    def reversible(self) -> bool:
        """A write that cannot be verified is never undone."""
        return not {"irreversible", "unverifiable"} & set(self.risks)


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


class Undo(Frozen):
    """The call that reverses a write."""

    tool: str
    args: Dumped


class Message(Frozen):
    role: Literal["system", "user", "assistant"]
    content: str


class CriticFinding(Frozen):
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    defect: Defect
    severity: Literal["error", "warning"]
    evidence: str = Field(max_length=500)
    requirement: str = Field(default="", max_length=500)
    suggestion: str = Field(default="", max_length=1000)
    confidence: float = Field(default=0.5, ge=0, le=1)

    @property
    def sentence(self) -> str:
        return f"{self.defect} at {self.evidence}. {self.requirement} {self.suggestion}".strip()


class UntriedWrite(Frozen):
    step: str
    tool: str
    args: dict[str, Any]
    summary: str
    pieces: Pieces = ()


class NotTried(Frozen):
    """The writes that were still to come when a plan, or an undo, stopped."""

    count: int = 0
    more: bool = False
    """There may have been others, whose number is unknown."""
    writes: tuple[UntriedWrite, ...] = ()
    """The first of the counted writes."""


class RetryRow(Frozen):
    """A write that was never sent or was proved to have failed, as a retry is to make it."""

    tool: str
    args: Dumped
    attempted: bool
    steered: bool
    """A third party's text may have decided whether it is made."""


class Retry(Frozen):
    of: str
    rows: tuple[RetryRow, ...]
    more: bool
    """The plan had other writes to make, which depend on results that it never got."""
    pieces: Pieces = ()


class Event(Frozen):
    kind: ClassVar[str]
    role: ClassVar[str] = "coordinator"


class Screened(Event):
    """An event that brings in data or gives the reply, with the personal values found in it."""

    personal: tuple[Secret, ...] = ()


class Resumed(Event):
    """The run goes on under this rulebook. If `interrupted`, its driver crashed or was fenced."""

    kind = "resumed"
    rulebook: str
    interrupted: bool
    blameless: bool = False
    """That driver was stopped or lost the database, which does not count as a crash."""
    taken_over: bool = False
    """That driver was another worker, which may only be frozen."""
    asks_again: bool = False
    """The rules have changed, so the run's wait is over, and its lock is given up."""


class Unmatched(Event):
    """No playbook matches the intent, so it goes to the planner."""

    kind = "unmatched"


class Prompted(Event):
    kind = "model_call"
    id: str
    step: str | None
    model_role: str
    prompt: tuple[Message, ...]


class Replied(Screened):
    kind = "model_reply"
    id: str
    model: str
    text: str
    error: str | None
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    ms: float
    withheld: int = 0
    """How many of its sentences were kept out of the run's reply."""
    used_up: bool = False
    """The model was not asked, because the user has reached a limit for the day."""


class Critiqued(Event):
    kind, role = "critique", "critic"
    version: int
    stage: Stage
    findings: tuple[CriticFinding, ...]
    dropped: int = 0
    usable: bool = True
    problem: str = ""
    """Why it is not usable."""


class Remembered(Event):
    kind = "remembered"
    values: dict[str, Dumped]
    """A value of None deletes that name from memory."""


class Planned(Screened):
    kind, role = "plan", "planner"
    version: int
    source: Source
    text: str
    steps: tuple[PlannedStep, ...]
    goal: Goal
    goal_by_model: bool = False
    slots: dict[str, Any] = {}


class Verified(Event):
    kind, role = "verification", "verifier"
    version: int
    ok: bool
    diagnostics: tuple[Diagnostic, ...]
    down: tuple[str, ...] = ()


class Intended(Event):
    """Holds all that is needed to settle a write. It is committed before the write is sent."""

    kind, role = "write", "executor"
    step: str
    id: str
    key: str
    tool: str
    args: dict[str, Any]
    summary: str
    scope: Dumped
    """`args`, `call` and `before`, as its contract sees them."""
    held_already: bool | None
    """Whether its `ensure` held before it was sent. None if the agent could not be asked."""
    fingerprint: str
    lock: str | None
    undoes: str | None = None
    """The key of the write that this one reverses."""
    pieces: Pieces = ()
    presumed_call: dict[str, Any] | None = None
    """The server's arguments, if the write is skipped because it seems to have been sent."""
    failed_already: bool = False
    """Its `failed_when` held before it was sent, so that says nothing about this write."""
    approved_until: float | None = None
    """When a yes to it expires. It is not resent after that."""
    charges: tuple[Charge, ...] = ()
    """What it adds to budgets. The commit of this event reserves them, or fails."""
    attempted: bool = False
    """It is inside `attempt`, so the plan goes on if it fails."""
    later: int = 0
    """How many writes were seen to follow it. They are not counted anew for each write."""


class Refused(Event):
    """A write inside `attempt` is not sent, and the plan goes on."""

    kind, role = "refused", "verifier"
    step: str
    id: str
    tool: str
    args: dict[str, Any]
    summary: str
    note: str
    given: Dumped
    """The arguments with their marks."""
    pieces: Pieces = ()


class PastWrite(Frozen):
    """A settled write, with what is needed to read it back again."""

    intent: Intended
    result: Dumped
    verified: bool
    status: int | None = None


class AgentCaller(Frozen):
    """The outside agent that started a run, at /mcp or through the gateway."""

    id: str
    """A hash of the user's id and the agent's."""
    strict: bool
    """Every write needs approval once the session has been handed a third party's text."""
    decided_by: str | None
    """The permission that decides in the requester's place."""


class EarlierWrite(Frozen):
    """An equal write that the agent has made recently."""

    run_id: str
    write: PastWrite
    touched: bool
    """A later write had the same lock or one of the same ids."""
    evidence: tuple[PastCall, ...]


class GatewayCall(Frozen):
    """The one call that a run through the gateway makes."""

    tool: str
    args: dict[str, Any]
    personal: tuple[str, ...]
    """The arguments that carry personal data which their contract does not accept."""
    fingerprint: str
    """Equal writes have the same one. It is empty for a read."""
    last_sent_by: str | None
    """The run that last sent an equal write, if that may still matter."""
    in_doubt: bool
    """That write was left in doubt."""
    repeats: EarlierWrite | None
    """If this write still stands, the call is a retry and nothing is sent."""


class Started(Screened):
    kind = "run"
    run_id: str
    conversation_id: str
    trace_id: str
    traceparent: str | None = None
    """The caller's `traceparent` header, if the run continues the caller's trace."""
    user: User
    request: Request
    context: ConversationContext = ConversationContext()
    memory: dict[str, Dumped] = {}
    undo_of: str | None = None
    retry: Retry | None = None
    today: str
    rulebook: str
    language: int = LANGUAGE_VERSION
    agent: AgentCaller | None = None
    call: GatewayCall | None = None


class SessionFindings(Frozen):
    """What an agent's session says about a write, at the moment that it has its lock."""

    past_calls: tuple[PastCall, ...]
    """The calls that its `only_after` and `never_after` are about."""
    quoting: tuple[str, ...]
    """The arguments that repeat a third party's text."""
    after_untrusted: bool
    """It needs approval merely because the agent has been handed such text."""


class Claimed(Event):
    """Answers a write's request for its lock, and reports what other runs have written."""

    kind = "claim"
    step: str
    id: str
    twin: Literal["open", "stands"] | None = None
    """The state of a duplicate: an equal write by another run."""
    held: bool = True
    """False if a duplicate was found first, so that the lock was not acquired."""
    overtaken: bool = False
    """The write is superseded: since it was sent, another has been sent under its lock."""
    contested: bool = False
    """Another write under its lock is in doubt, and may land at any moment."""
    restarted: bool = False
    """The run is older than this process, so its journal may have come from a backup."""
    refusal: str | None = None
    """Why its arguments must not be sent, found before anyone is asked to approve them."""
    of_failed_runs: tuple[PastWrite, ...] = ()
    """The writes of this conversation's runs that made an equal write and did not succeed."""
    session: SessionFindings | None = None


class BalancesRead(Event):
    kind = "budget"
    balances: tuple[Balance, ...]


class Called(Event):
    kind, role = "tool_call", "executor"
    step: str
    id: str
    tool: str
    args: dict[str, Any]
    attempt: int
    purpose: Purpose
    by_contract: bool = False


class Answered(Screened):
    kind, role = "tool_result", "executor"
    step: str
    id: str
    reply: ReplyKind
    result: Any = None
    error: str | None = None
    ms: float
    marks: ResultMarks = ResultMarks()
    unauthorized: bool = False
    """The requester's own account was missing, or the server refused its token."""
    status: int | None = None
    retry_after: float | None = None

    @property
    def is_busy(self) -> bool:
        """A REST service has asked to be called later."""
        return self.status == HTTPStatus.TOO_MANY_REQUESTS or self.retry_after is not None

    @property
    def needs_connection(self) -> bool:
        return self.unauthorized and self.reply == "unsent"

    content: ServerContent | None = None
    """Kept only for a call through the gateway, whose agent gets the answer in this form."""


class Checked(Event):
    kind, role = "check", "verifier"
    step: str | None
    layer: int
    name: str
    status: Status


class ReadBack(Event):
    kind, role = "read_back", "verifier"
    step: str
    finding: Finding
    note: str
    after: Dumped = None
    found: Dumped = None
    """The write's result as `find` gave it."""
    unreadable: bool = False
    """One of its reads failed."""
    failed: bool = False
    """The contract's `failed_when` holds."""
    settles_by: float | None = None
    """When a long `settle` ends. If it is set, the run sleeps between its read-backs."""


class Settled(Event):
    kind, role = "effect", "verifier"
    step: str
    verdict: Status
    note: str
    undo: Undo | None = None


class Withdrawn(Event):
    """The open write did not happen: it was never sent, or a person says so. Its step restarts."""

    kind = "withdrawn"
    step: str
    note: str


class Reused(Event):
    kind = "reused"
    step: str
    id: str
    write: str


class StandingWrite(Frozen):
    """A write whose effect remains, with what is needed to undo it."""

    write: Intended
    result: Dumped
    undo: Undo | None
    status: int | None = None


class UndoFound(Event):
    kind = "undo"
    of: str | None
    writes: tuple[StandingWrite, ...]
    """Empty if the run that `of` names has not finished or cannot be read."""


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


class ConnectionNeeded(Event):
    """The plan names an agent whose tools are unknown until someone connects an account."""

    kind = "connection_needed"
    agent: str


class Connected(Event):
    kind, role = "connected", "user"
    agent: str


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


class CancelAsked(Event):
    kind, role = "cancel", "user"


class Recovered(Event):
    kind = "recovery"
    step: str | None
    failure_class: FailureClass
    action: Remedy
    id: str | None = None
    message: str = ""
    diagnostics: tuple[Diagnostic, ...] = ()
    told: str = ""
    """The message for the planner. Unlike `message`, it holds no third party's text."""
    variables: dict[str, Dumped] = {}
    """The variables for the next plan. None stands for one that cannot be passed on."""
    not_tried: NotTried | None = None
    pieces: Pieces = ()


class Token(Event):
    kind = "token"
    text: str


class Verdict(Frozen):
    status: Status
    state_id: str
    goal_checked: bool
    checks: tuple[Checked, ...]
    missing_checks: tuple[str, ...]


class Completed(Screened):
    kind = "complete"
    outcome: Outcome
    shown: Any = None
    verdict: Verdict | None = None
    preview: tuple[ShownStep, ...] = ()
    not_tried: NotTried | None = None
    retry: Retry | None = None
    leaves: ConversationContext


KINDS: dict[str, type[Event]] = {
    event.kind: event
    for event in (*Event.__subclasses__(), *Screened.__subclasses__())
    if event is not Screened
}


@dataclass(frozen=True, slots=True)
class LoggedEvent:
    """An event at its place in the journal."""

    seq: int
    at: float
    event: Event
