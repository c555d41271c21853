"""One call of `decide`: the state, the time, and the commands gathered so far.

The functions that take a turn read from top to bottom as a step's story. Each line either finds
its answer in the state and goes on, or asks for it and returns None, which means "not yet".
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

from sayso.contracts.configuration import Limits
from sayso.contracts.rulebook import Rulebook
from sayso.core import events as e
from sayso.core.commands import CallTool, Command, Record, Sleep
from sayso.core.outcomes import FailureClass
from sayso.core.selectors import (
    facts_of,
    given_names,
    goal_of,
    key_of,
    limits_of,
    marked_writes,
    policy_context_of,
)
from sayso.core.state import RunState
from sayso.language.diagnostics import Diagnostic
from sayso.language.eval.evaluator import (
    CallFailure,
    PlanProgress,
    Results,
    ToolCall,
    advance,
    start,
)
from sayso.language.values import Value
from sayso.policy.context import CallContext, PolicyContext
from sayso.policy.placeholders import with_real_values


class CallSite(NamedTuple):
    """Where in a run a call is made."""

    id: str
    step: str
    purpose: e.Purpose = "step"
    by_contract: bool = False
    line: int | None = None

    def within(self, name: str, purpose: e.Purpose) -> "CallSite":
        """The place of the reads that one of this call's contract expressions makes."""
        return self._replace(id=f"{self.id}/{name}", purpose=purpose, by_contract=True)


@dataclass(frozen=True, slots=True)
class StepFailure:
    """Why a call or a plan cannot go on. It travels through the evaluator as a failure's cause."""

    failure_class: FailureClass
    message: str
    step: str | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    checks: tuple[e.Checked, ...] = ()
    told: str = ""
    """For the planner, so without a server's words or any other third party's."""
    said: Value | None = None
    """The plan's own part of the message."""

    @classmethod
    def of(cls, failure: CallFailure, step: str | None) -> "StepFailure":
        if isinstance(failure.cause, StepFailure):
            return failure.cause
        return cls(FailureClass.EVALUATION_ERROR, failure.message, step, told=failure.message)

    @classmethod
    def refusal(cls, diagnostics: list[Diagnostic], *checks: e.Checked) -> "StepFailure":
        denied = any(each.code == "forbidden" for each in diagnostics)
        return cls(
            FailureClass.FORBIDDEN if denied else FailureClass.GUARD_REFUSED,
            " ".join(each.message for each in diagnostics),
            diagnostics[0].step,
            tuple(diagnostics),
            checks,
            "\n".join(f"{each.code}: {each.message} {each.hint or ''}" for each in diagnostics),
        )

    @property
    def failure(self) -> CallFailure:
        return CallFailure(self.message, self.failure_class is FailureClass.TOOL_ERROR, self)


Result = Value | CallFailure | None


@dataclass
class DecisionContext:
    run: RunState
    rulebook: Rulebook
    now: float
    commands: list[Command] = field(default_factory=list)
    steps_sent: int = 0
    pending: bool = False
    """A call met earlier in this turn has no result yet."""
    held_back: bool = False
    """A call waits for those before it, so those after it wait too."""

    @property
    def setting(self) -> PolicyContext:
        return policy_context_of(self.run, self.rulebook)

    @cached_property
    def limits(self) -> Limits:
        return limits_of(goal_of(self.run), self.rulebook)

    @property
    def calls_left(self) -> int:
        return self.limits.tool_calls - self.run.steps_called - self.steps_sent

    def site(self, call: ToolCall) -> CallSite:
        return CallSite(f"v{self.run.version}/{call.step}", call.step, line=call.line)

    def case(self, site: CallSite, call: ToolCall) -> CallContext:
        return CallContext(
            self.setting,
            self.rulebook.tools[call.tool],
            call.args,
            site.step,
            site.line,
            key_of(self.run, site.id),
            partial(facts_of, self.run),
            site.by_contract,
        )

    def advance(self, name: str, text: str, results: Results) -> PlanProgress:
        """Takes the plan, or the goal's script, as far as the results allow."""
        run, plan = self.run, self.run.plan
        assert plan
        if name not in (cursors := run.memo.cursors):
            # The goal judges the world, so nothing that a plan has set may sway it.
            start_of = plan
            if name == "goal":
                start_of = replace(plan, inherited={}, memory=run.start.memory)
            given = given_names(run, self.setting, plan.planned.slots, start_of)
            cursors[name] = start(with_real_values(self.rulebook.plan(text), plan.vault), given)
        progress = advance(cursors[name], results, self.rulebook.is_write)
        cursors[name] = progress.cursor
        return progress

    def record(self, *events: e.Event) -> None:
        self.commands += map(Record, events)

    def reached(self, moment: float) -> bool:
        """Whether it is that late. If not, this run is looked at again then."""
        if self.now < moment:
            self.commands.append(Sleep(moment))
        return self.now >= moment

    def out_of_time(self) -> bool:
        return self.reached(self.run.began + self.run.idle + self.limits.seconds)

    def send(self, site: CallSite, case: CallContext, scope: Mapping[str, Value]) -> None:
        """The one place that calls tools."""
        earlier = self.run.tool_calls_by_id.get(site.id)
        called = e.Called(
            step=site.step,
            id=site.id,
            tool=case.tool.name,
            args=case.tool.for_server(case.full_args),
            attempt=earlier.called.attempt + 1 if earlier else 1,
            purpose=site.purpose,
            by_contract=site.by_contract,
        )
        self.steps_sent += not earlier and site.purpose == "step" and not site.by_contract
        self.commands.append(
            CallTool(called, case.tool, self.setting, scope, marked_writes(self.run))
        )

    def recover(self, site: CallSite, failure_class: FailureClass, action: e.Remedy) -> None:
        self.record(
            e.Recovered(step=site.step, id=site.id, failure_class=failure_class, action=action)
        )
