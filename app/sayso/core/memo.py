"""Caches work between calls of `decide`. Losing any of it changes no decision."""

from dataclasses import dataclass, field

from sayso.core import events as e
from sayso.core.commands import Command
from sayso.language.diagnostics import Diagnostic
from sayso.language.eval.evaluator import Cursor
from sayso.language.values import Value
from sayso.policy.context import CallContext, PolicyContext
from sayso.policy.past_calls import PastCall

GuardResult = tuple[CallContext, list[Diagnostic]]


@dataclass(slots=True)
class Memo:
    """Caches work between calls of `decide`. Losing any of it changes no decision."""

    last_decision: tuple[int, tuple[Command, ...]] = (0, ())
    """The run's `seq` at the last call of `decide`, and what that call returned."""
    cursors: dict[str, Cursor] = field(default_factory=dict)
    """How far the plan and the goal's success script have been evaluated."""
    policies: dict[tuple[str, float, int], PolicyContext] = field(default_factory=dict)
    guarded: dict[tuple[str, int], GuardResult] = field(default_factory=dict)
    """By call id and `claimed_at`."""
    values: dict[str, Value] = field(default_factory=dict)
    """Results, by call id."""
    past_calls: dict[tuple[str, bool], PastCall] = field(default_factory=dict)
    """By call id, and whether the call is known to be done."""
    timeline: object = None
    """Telemetry keeps its own cache here."""

    def forget(self, called: e.Called) -> None:
        """Drops a call's cached result. A retry keeps the call's id, and may get another answer."""
        self.values.pop(called.id, None)
        for done in (False, True):
            self.past_calls.pop((called.id, done), None)
