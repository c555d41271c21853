"""A run's state: plain data, built from its events by `fold` and by nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from sayso.contracts.roles import User
from sayso.core import events as e
from sayso.core.memo import Memo
from sayso.core.models.usage import TokenUsage
from sayso.core.request import Dumped
from sayso.language.diagnostics import Diagnostic
from sayso.language.values import Value, fields, load
from sayso.privacy.vault import Vault


@dataclass(frozen=True, slots=True)
class Authority:
    """The requester, as they last showed themselves."""

    user: User
    shown_at: float


@dataclass(slots=True)
class ToolCallState:
    """One call to a tool, through all its attempts."""

    called: e.Called
    is_write: bool
    answer: e.Answered | None = None
    at: float = 0
    """When the latest attempt was sent or, once it is over, ended."""
    interrupted: bool = False
    """The latest attempt's driver died, so no answer will come."""
    failures: int = 0
    """Attempts that failed in transit."""
    falling_back: bool = False

    @property
    def in_flight(self) -> bool:
        return self.answer is None and not self.interrupted

    @property
    def ok(self) -> bool:
        return self.answer is not None and self.answer.reply == "ok"


@dataclass
class WriteState:
    intent: e.Intended
    version: int
    rulebook: str
    """The contract that it was sent under is the one that settles it."""
    authority: Authority
    """And its read-back looks where that user's claims pointed."""
    more_to_come: bool
    """Its plan may have meant to use the same tool again."""
    sends: int = 0
    unaccounted: bool = False
    """An attempt before the latest got no valid answer, and may still land."""
    sender_may_wake: bool = False
    """The worker that was about to send it went silent, and may yet send it."""
    overtaken: bool = False
    contested: bool = False
    round: int = 0
    """Names the reads of the read-back under way."""
    round_began: float | None = None
    reading: e.ReadBack | None = None
    read_at: float | None = None
    """When the latest read-back ended; None if a new one is wanted."""
    word: e.Decided | None = None
    """What a person has said of it since it was last put to them."""
    settled: e.Settled | None = None

    @cached_property
    def scope(self) -> Mapping[str, Value]:
        """`args`, `call` and `before`, as its contract saw them."""
        return fields(load(self.intent.scope))


@dataclass(slots=True)
class ModelCallState:
    prompted: e.Prompted
    vault: Vault
    """As it was then, so that the reply means the same however often it is read."""
    reply: e.Replied | None = None
    interrupted: bool = False

    @property
    def in_flight(self) -> bool:
        return self.reply is None and not self.interrupted


@dataclass(slots=True)
class PlanState:
    planned: e.Planned
    vault: Vault
    inherited: dict[str, Dumped]
    """The variables of earlier plans."""
    memory: dict[str, Dumped]
    user: User
    """As at its start, since its earlier steps may have branched on that."""
    verified: e.Verified | None = None
    """Under the present rulebook."""
    critiques: dict[e.Stage, e.Critiqued] = field(default_factory=dict)
    overruled: bool = False
    """The critic objects, and the planner has nothing better."""
    reviewed: bool = False
    remembered: bool = False
    reused: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class RunState:
    start: e.Started
    began: float
    rulebook: str
    authority: Authority
    seq: int = 1
    at: float = 0
    idle: float = 0
    """Seconds spent waiting for a person or a restart, which no time limit counts."""
    vault: Vault = field(default_factory=Vault)
    memory: dict[str, Dumped] = field(default_factory=dict)
    unmatched: bool = False
    model_calls_by_id: dict[str, ModelCallState] = field(default_factory=dict)
    cost_usd: float = 0
    spending: TokenUsage = field(default_factory=TokenUsage)
    setbacks: list[e.Recovered] = field(default_factory=list)
    """All that have gone back to the planner."""
    wanted: list[e.Recovered] = field(default_factory=list)
    """Those of them that no new plan has answered yet."""
    variables: dict[str, Dumped] = field(default_factory=dict)
    plans_seen: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What the requester has asked to have changed. They are the user's words, like the intent."""
    under_review: bool = False
    """A person has sent a plan back from review, so they see the next ones too."""
    refusals: dict[str, e.Recovered] = field(default_factory=dict)
    """The calls that a delegate asked for and did not get."""
    plan: PlanState | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    tool_calls_by_id: dict[str, ToolCallState] = field(default_factory=dict)
    steps_called: int = 0
    writes: dict[str, WriteState] = field(default_factory=dict)
    open_write: WriteState | None = None
    denied: dict[str, WriteState] = field(default_factory=dict)
    """By call id: the sends of which a person has said that they did not happen."""
    of_failed_runs: dict[str, dict[str, e.PastWrite]] = field(default_factory=dict)
    """By fingerprint and key: writes of this conversation's runs that did not succeed."""
    claim: e.Claimed | None = None
    claimed_at: int = 0
    checks: list[e.Checked] = field(default_factory=list)
    waiting: e.Waiting | None = None
    waiting_since: float = 0
    decision: e.Decided | None = None
    """A rejection, an edit or a request for a change that has yet to be acted on."""
    grants: set[tuple[str, str | None, str]] = field(default_factory=set)
    """What has been approved: a step's seal, by whom, and for which reason."""
    undo: e.UndoFound | None = None
    """What `undo()` means in every plan of this run, so that a new plan goes no further back."""
    cancelled: bool = False
    crash_count: int = 0
    """Drivers that have died in a row with no progress."""
    stops: list[e.Recovered] = field(default_factory=list)
    """Why the plan was given up and, after that, why undoing it was."""
    answer: str = ""
    end: e.Completed | None = None
    journal: list[e.LoggedEvent] = field(default_factory=list, compare=False, repr=False)
    """The events so far, for telemetry. No decision reads it."""
    memo: Memo = field(default_factory=Memo, compare=False, repr=False)

    @property
    def id(self) -> str:
        return self.start.run_id

    @property
    def status(self) -> Literal["running", "waiting", "finished"]:
        return "finished" if self.end else "waiting" if self.waiting else "running"

    @property
    def version(self) -> int:
        return self.plan.planned.version if self.plan else 0

    @property
    def explanation_id(self) -> str:
        return f"v{self.version}/explain"

    @property
    def only_the_reply_is_left(self) -> bool:
        """Its writes are verified, and a model has been asked to say so."""
        return bool(self.writes) and self.explanation_id in self.model_calls_by_id

    @property
    def in_flight(self) -> bool:
        calls = any(each.in_flight for each in self.tool_calls_by_id.values())
        return calls or any(each.in_flight for each in self.model_calls_by_id.values())

    @property
    def interruptible(self) -> bool:
        """Whether the journal shows work that only a live driver can finish."""
        return self.claim is not None or self.in_flight
