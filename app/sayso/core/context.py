"""What one call of `decide` works with: the state, the time, and the commands gathered so far.

A function that takes a `ctx` lists the stages of its work from top to bottom. If the state has a
stage's result, the function goes on. If not, it adds a command and returns None, for "not yet".
It is called again when that command's events have arrived.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from sayso.contracts.configuration import Limits
from sayso.contracts.rulebook import Rulebook
from sayso.core import events as e
from sayso.core import selectors
from sayso.core.commands import CallTool, Command, Record, Sleep
from sayso.core.outcomes import FailureClass
from sayso.core.state import RunState
from sayso.language.diagnostics import Diagnostic
from sayso.language.eval import evaluator as ev
from sayso.language.eval.evaluator import CallFailure, ToolCall
from sayso.language.limits import fuel_for
from sayso.language.syntax.tree import NOW, UNDO
from sayso.language.values import SOME_TIME, Now, Value, now_at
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
        """Returns the site for the reads of one of this call's contract expressions."""
        return self._replace(id=f"{self.id}/{name}", purpose=purpose, by_contract=True)


@dataclass(frozen=True, slots=True)
class StepFailure:
    """Why a call or a plan cannot go on. It passes through the evaluator in a `CallFailure`."""

    failure_class: FailureClass
    message: str
    step: str | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    checks: tuple[e.Checked, ...] = ()
    planner_message: str = ""
    """What the planner is told. It never holds text from a server or another third party."""
    plan_message: Value | None = None
    """The part of `message` that the plan wrote."""
    means_absent: bool = True
    """Whether a tool's error may stand for "there is none". A REST service's 403 does not."""

    @classmethod
    def safe(cls, failure_class: FailureClass, message: str, step: str | None) -> "StepFailure":
        """Makes a failure whose message has no third party's text, so the planner may see it."""
        return cls(failure_class, message, step, planner_message=message)

    @classmethod
    def of(cls, failure: CallFailure, step: str | None) -> "StepFailure":
        if isinstance(failure.cause, StepFailure):
            return failure.cause
        return cls.safe(FailureClass.EVALUATION_ERROR, failure.message, step)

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

    def as_result(self) -> CallFailure:
        is_absent = self.failure_class is FailureClass.TOOL_ERROR and self.means_absent
        return CallFailure(self.message, is_absent, self)

    def as_event(self, action: e.Remedy, **more: Any) -> e.Recovered:
        more |= {"message": self.message, "diagnostics": self.diagnostics}
        return e.Recovered(step=self.step, failure_class=self.failure_class, action=action, **more)


Result = Value | CallFailure | None


@dataclass
class DecisionContext:
    run: RunState
    rulebook: Rulebook
    now: float
    commands: list[Command] = field(default_factory=list)
    steps_sent: int = 0
    pending: bool = False
    """A call that this decision has already passed has no result yet."""
    held_back: bool = False
    """A call is waiting for earlier ones, so later calls must wait too."""

    @property
    def policy(self) -> PolicyContext:
        return selectors.policy_context_of(self.run, self.rulebook)

    @cached_property
    def limits(self) -> Limits:
        return selectors.limits_of(selectors.goal_of(self.run), self.rulebook)

    @property
    def is_dry_run(self) -> bool:
        return self.run.start.request.mode == "dry_run"

    @property
    def calls_left(self) -> int:
        return self.limits.tool_calls - self.run.steps_called - self.steps_sent

    def site(self, call: ToolCall) -> CallSite:
        return CallSite(f"v{self.run.version}/{call.step}", call.step, line=call.line)

    def call_context(self, site: CallSite, call: ToolCall) -> CallContext:
        run, tool = self.run, self.rulebook.tools[call.tool]
        # Both times are the journal's, so that a replay and a recovery judge as the first run did.
        now = run.claimed_when if tool.is_write and run.claim else run.at
        return CallContext(
            self.policy,
            tool,
            call.args,
            site.step,
            site.line,
            selectors.key_of(self.run, site.id),
            partial(selectors.past_calls_of, self.run),
            site.by_contract,
            now=now_at(now),
            began=now_at(run.step_began),
        )

    def time_after(self, write: ToolCall) -> Now | None:
        """When a plan's write, or the last write of its `undo()`, was settled."""
        run = self.run
        if write.tool == UNDO:
            made = [each for each in run.writes.values() if each.intent.undoes]
        else:
            made = [each] if (each := run.write_for(self.site(write).id)) else []
        times = [each.settled_at for each in made if each.version == run.version]
        return now_at(max(times)) if times else None

    def advance(self, name: str, text: str, results: ev.Results) -> ev.PlanProgress:
        """Evaluates the plan, or the goal's success script, as far as the results allow."""
        run, plan = self.run, self.run.current_plan
        if name not in (cursors := run.memo.cursors):
            if name == "goal":  # It judges live state, so it sees nothing that a plan has set.
                plan = replace(plan, inherited={}, memory=run.start.memory)
            given = selectors.given_names(run, self.policy, plan.planned.slots, plan)
            if given[NOW] is SOME_TIME:
                given[NOW] = now_at(run.step_began if name == "goal" else plan.began)
            parsed = with_real_values(self.rulebook.plan(text), plan.vault)
            cursors[name] = ev.start(parsed, given, fuel_for(self.limits.tool_calls))
        progress = ev.advance(cursors[name], results, self.rulebook.is_write, self.time_after)
        cursors[name] = progress.cursor
        return progress

    def record(self, *events: e.Event) -> None:
        self.commands += map(Record, events)

    def reached(self, moment: float) -> bool:
        """Says whether that time has come. If not, asks for another decision at that time."""
        if self.now < moment:
            self.commands.append(Sleep(moment))
        return self.now >= moment

    @property
    def deadline(self) -> float:
        return self.run.began + self.run.idle + self.limits.seconds

    def out_of_time(self) -> bool:
        return self.reached(self.deadline)

    def call_tool(self, site: CallSite, call_ctx: CallContext, scope: Mapping[str, Value]) -> None:
        """Asks the driver for a call. Only `settle`'s resend makes a `CallTool` elsewhere."""
        earlier = self.run.tool_calls.get(site.id)
        called = e.Called(
            step=site.step,
            id=site.id,
            tool=call_ctx.tool.name,
            args=call_ctx.server_args,
            attempt=earlier.called.attempt + 1 if earlier else 1,
            purpose=site.purpose,
            by_contract=site.by_contract,
        )
        self.steps_sent += not earlier and site.purpose == "step" and not site.by_contract
        written = selectors.marked_writes(self.run)
        self.commands.append(CallTool(called, call_ctx.tool, self.policy, scope, written))

    def record_recovery(self, site: CallSite, cause: FailureClass, action: e.Remedy) -> None:
        self.record(e.Recovered(step=site.step, id=site.id, failure_class=cause, action=action))
