"""The server's answers. A later server may add fields and values, so no set here is closed."""

from datetime import datetime
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

Item = TypeVar("Item")


class Shape(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)


class Page(Shape, Generic[Item]):
    items: list[Item]
    next: str | None


class Caller(Shape):
    id: str
    roles: list[str]
    permissions: list[str]


class Conversation(Shape):
    id: str
    title: str | None
    runs: int
    updated_at: datetime


class Message(Shape):
    role: str
    content: str


class Goal(Shape):
    intent: str
    constraints: list[str]
    limits: dict[str, float]
    success: str | None


class Diagnostic(Shape):
    gate: str
    code: str
    severity: str
    message: str
    line: int | None
    step: str | None
    hint: str | None


class Call(Shape):
    tool: str
    args: dict[str, Any]


class Step(Call):
    id: str
    effect: str
    depends_on: list[str]
    permission: str | None
    risks: list[str]
    line: int


class LiveStep(Step):
    status: str


class Plan(Shape):
    version: int
    source: str
    text: str
    steps: list[LiveStep]


class AskedStep(Call):
    id: str
    summary: str
    reasons: list[str]
    origins: dict[str, Any]
    undoable: bool


class Waiting(Shape):
    kind: str
    digest: str
    by: str | None
    """The permission of whoever is asked. None is the requester."""
    expires_at: datetime
    steps: list[AskedStep]
    findings: list[dict[str, Any]]
    reason: str = ""


class Effect(Call):
    step: str
    summary: str
    verdict: str
    evidence: dict[str, Any]
    undoable: bool
    undone: bool


class UntriedWrite(Call):
    step: str
    summary: str


class NotTried(Shape):
    count: int
    more: bool
    """There may have been others, whose number is unknown."""
    writes: list[UntriedWrite]


class Verdict(Shape):
    status: str
    state_id: str
    goal_checked: bool
    checks: list[dict[str, Any]]
    missing_checks: list[str]


class Usage(Shape):
    seconds: float
    cost_usd: float
    """Of the calls that have a price."""
    unpriced_calls: int = 0
    tool_calls: int
    all_calls: int
    model_calls: int
    input_tokens: int
    output_tokens: int
    models: list[dict[str, Any]]


class Run(Shape):
    id: str
    conversation_id: str
    user: str
    created_at: datetime
    seq: int
    """The id of its latest event."""
    status: str
    mode: str
    outcome: str | None
    failure_class: str | None
    answer: str | None
    shown: list[Any]
    goal: Goal
    plan: Plan | None
    diagnostics: list[Diagnostic]
    waiting: Waiting | None
    effects: list[Effect]
    not_tried: NotTried | None = None
    changes: str = ""
    """Code's account of the writes in one sentence, to show beside `answer`."""
    preview: list[AskedStep]
    verdict: Verdict | None
    usage: Usage
    trace_id: str


class Event(Shape):
    id: int
    event: str
    data: dict[str, Any]


class Verification(Shape):
    ok: bool
    steps: list[Step]
    diagnostics: list[Diagnostic]
