"""Feasibility, safety and authorization: every objection to a whole plan, before anything runs."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter

from sayso.contracts.tool import Tool
from sayso.language.check.checker import CheckedStep, check_plan
from sayso.language.diagnostics import Diagnostic, suggest
from sayso.language.syntax.parser import Invalid, ParsedPlan
from sayso.language.syntax.tree import DELEGATE
from sayso.language.values import Value, text_of, unknown
from sayso.policy.context import CallContext, PolicyContext, diagnose
from sayso.policy.guard import (
    FIT_THE_SCHEMA,
    WRITE_IT_WHOLE,
    availability,
    guard,
    permission,
    preconditions,
    unmet,
)
from sayso.policy.past_calls import PastCall
from sayso.policy.placeholders import placeholder_errors, with_real_values
from sayso.privacy.vault import Vault


@dataclass(frozen=True)
class GateReport:
    steps: Sequence[CheckedStep]
    diagnostics: tuple[Diagnostic, ...]

    @property
    def ok(self) -> bool:
        return all(found.severity != "error" for found in self.diagnostics)


@dataclass(frozen=True)
class Gates:
    setting: PolicyContext
    given: Mapping[str, Value]
    facts: Sequence[PastCall]
    down: Collection[str]
    tool_calls: int
    """How many calls the plan may make."""
    undoes_on_failure: bool = False
    vault: Vault = field(default_factory=Vault)

    def verify(self, text: str, success: str | None = None) -> GateReport:
        report = self._script(text, self.facts)
        if success is None:
            return report
        to_come = (*self.facts, *(self._fact(step) for step in self._with_tools(report.steps)))
        about_goal = (
            replace(found, message=f"In the goal's success script: {found.message}", step="goal")
            for found in self._success(success, to_come)
        )
        return GateReport(report.steps, (*report.diagnostics, *about_goal))

    def _script(self, text: str, facts: Sequence[PastCall]) -> GateReport:
        rulebook = self.setting.rulebook
        try:
            plan = rulebook.plan(text)
        except Invalid as invalid:
            return GateReport((), tuple(invalid.diagnostics))
        real = with_real_values(plan, self.vault)
        checked = check_plan(real, rulebook.signature_of, rulebook.tools, self.given)
        found = [*checked.diagnostics, *self._budget(checked.steps)]
        genuine = [*self.setting.words, *(fact.text for fact in facts if fact.text)]
        found += (misspelt := list(placeholder_errors(plan, self.vault, genuine)))
        found += self._models(plan, checked.steps)
        mistyped = {each.step for each in checked.diagnostics if each.code == "bad_arguments"}
        steps = self._with_tools(checked.steps)
        if any(step.tool == DELEGATE for step in checked.steps):
            facts = [*facts, PastCall(tool=DELEGATE, state="possible", args={}, text=None)]
        for index, step in enumerate(steps):
            case = self._case(step, partial(self._earlier, facts, steps, index))
            for each in self._objections(case):
                said = step.id in mistyped and each.hint == FIT_THE_SCHEMA
                if not (said or (misspelt and each.hint == WRITE_IT_WHOLE)):
                    found.append(each)
            if case.tool.is_write:
                found += self._risks(case, step)
        return GateReport(checked.steps, tuple(sorted(found, key=lambda each: each.line or 0)))

    def _success(self, text: str, facts: Sequence[PastCall]) -> Iterator[Diagnostic]:
        report = self._script(text, facts)
        yield from report.diagnostics
        rulebook = self.setting.rulebook
        for step in report.steps:
            if rulebook.is_write(step.tool):
                message = f"{step.tool} is a write, and this script may only read."
                yield diagnose("syntax", message, "Move it to the plan.", line=step.line)
        if not report.ok:
            return
        script = rulebook.plan(text)
        if script.model_uses or any(statement.remembers for statement in script.body):
            yield diagnose("syntax", "It may only read and check.", "Move the rest to the plan.")
        if not script.checks:
            yield diagnose("syntax", "It checks nothing.", 'Add check(condition, "what holds").')

    def _with_tools(self, steps: Sequence[CheckedStep]) -> list[CheckedStep]:
        """In the order in which they run."""
        tools = self.setting.rulebook.tools
        return sorted((step for step in steps if step.tool in tools), key=attrgetter("rank"))

    def _case(
        self, step: CheckedStep, earlier: Callable[[], Iterable[PastCall]] = tuple
    ) -> CallContext:
        tool = self.setting.rulebook.tools[step.tool]
        return CallContext(
            self.setting, tool, step.args, step.id, step.line, earlier=earlier, spread=step.spread
        )

    def _fact(self, step: CheckedStep) -> PastCall:
        return self._case(step).as_fact(sure=not (step.conditional or step.repeated))

    def _earlier(
        self, facts: Sequence[PastCall], steps: Sequence[CheckedStep], index: int
    ) -> list[PastCall]:
        # In a loop, a later step of one round comes before this step of the next.
        looping = [step for step in steps[index + 1 :] if step.repeated and steps[index].repeated]
        return [*facts, *map(self._fact, (*steps[:index], *looping))]

    def _budget(self, steps: Sequence[CheckedStep]) -> Iterator[Diagnostic]:
        certain = [step for step in steps if not (step.conditional or step.repeated)]
        if len(certain) > self.tool_calls:
            first = certain[self.tool_calls]
            message = f"The plan makes {len(certain)} tool calls; it may make {self.tool_calls}."
            hint = "Make fewer calls, or split the work."
            yield diagnose("over_budget", message, hint, line=first.line, step=first.id)

    def _models(self, plan: ParsedPlan, steps: Sequence[CheckedStep]) -> Iterator[Diagnostic]:
        """The built-ins that need a model, and the envelope of a `delegate`."""
        rulebook = self.setting.rulebook
        for name, line in plan.model_uses:
            role = "planner" if name == "replan" else "reader"
            if role not in rulebook.models:
                message = f"{name}() needs a {role} model, and none is configured."
                yield diagnose("unknown_name", message, "Set SAYSO_MODEL.", line=line)
        for step in steps:
            if step.tool == DELEGATE and step.args["agent"].known:
                agent = text_of(step.args["agent"])
                reads = [t for t in rulebook.tools.values() if t.agent == agent and not t.is_write]
                refuse = partial(diagnose, line=step.line, step=step.id)
                if not reads:
                    message = f"There is no agent {agent!r:.60} with reads to delegate to."
                    yield refuse("unknown_tool", message, suggest(agent, rulebook.agents))
                elif not any(self.setting.permissions.allow(tool.permission) for tool in reads):
                    yield refuse("forbidden", f"Your roles permit none of {agent}'s reads.")

    def _objections(self, case: CallContext) -> list[Diagnostic]:
        rulebook, tool, contract = self.setting.rulebook, case.tool, case.tool.contract
        read_by = rulebook.tools_in(contract.before, contract.after)
        found = guard(case)
        if self.down:
            unseen = tool.definition is None and tool.agent in self.down
            found = [each for each in found if not (unseen and each.code == "unknown_tool")]
            found = [*self._outages(case, [tool, *read_by]), *found]
        for other in read_by:
            if other.agent not in self.down:
                found += availability(replace(case, tool=other))
        for message, holds in preconditions(case, unknown()):
            if holds is False:
                found.append(unmet(case, message))
        for other in rulebook.tools_in(contract.fallback) if contract.fallback else ():
            found += permission(case, other, "fallback")
        for other in rulebook.tools_in(contract.undo) if self.undoes_on_failure else ():
            found += permission(case, other, "undo")
        return found

    def _outages(self, case: CallContext, tools: Iterable[Tool]) -> Iterator[Diagnostic]:
        for agent in dict.fromkeys(tool.agent for tool in tools if not self._reachable(tool)):
            yield case.error("agent_down", f"The agent {agent} is down.", "Try again later.")

    def _reachable(self, tool: Tool) -> bool:
        if tool.agent not in self.down:
            return True
        instead = self.setting.rulebook.tools_in(tool.contract.fallback)
        return bool(instead) and all(map(self._reachable, instead))

    def _risks(self, case: CallContext, step: CheckedStep) -> Iterator[Diagnostic]:
        tool, contract = case.tool, case.tool.contract
        if not self.setting.permissions.allow(tool.permission):
            return
        for name, value in case.args.items():
            if value.origin.untrusted:
                message = f"{tool.name}'s {name} may carry text that a third party wrote."
                yield case.warning("untrusted_input", message, "It will need your approval.")
        if not contract.ensure:
            message = f"{tool.name} cannot be read back, so the run can at best end UNKNOWN."
            yield case.warning("unverifiable", message, "Its contract has no ensure.")
        undo = self.setting.rulebook.tools_in(contract.undo)
        if undo and all(self.setting.permissions.allow(each.permission) for each in undo):
            return
        why = "Your roles do not permit its undo." if undo else "Its contract has no undo."
        yield case.warning("irreversible", f"{tool.name} cannot be undone.", why)
        if step.can_fail_after:
            message = f"Something can still fail after {tool.name}, which cannot be undone."
            yield case.warning("no_rollback", message, "Put this write last if you can.")
