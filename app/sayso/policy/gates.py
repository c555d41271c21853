"""Checks a whole plan before it runs, at three gates: feasibility, safety and authorization."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter

from sayso.contracts.tool import Tool
from sayso.language.check.checker import CheckedStep, check_plan
from sayso.language.diagnostics import Diagnostic, suggest
from sayso.language.syntax.parser import ParsedPlan, ParseError
from sayso.language.syntax.tree import DELEGATE
from sayso.language.values import Value, text_of
from sayso.policy import guard
from sayso.policy.context import CallContext, PolicyContext, diagnose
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
    policy: PolicyContext
    given: Mapping[str, Value]
    past_calls: Sequence[PastCall]
    down: Collection[str]
    tool_calls: int
    """How many calls the plan may make."""
    undoes_on_failure: bool = False
    vault: Vault = field(default_factory=Vault)

    def verify(self, text: str, success: str | None = None) -> GateReport:
        report = self._script(text, self.past_calls)
        if success is None:
            return report
        after_plan = (
            *self.past_calls,
            *(self._past_call(step) for step in self._with_tools(report.steps)),
        )
        about_goal = (
            replace(found, message=f"In the goal's success script: {found.message}", step="goal")
            for found in self._success(success, after_plan)
        )
        return GateReport(report.steps, (*report.diagnostics, *about_goal))

    def _script(self, text: str, past_calls: Sequence[PastCall]) -> GateReport:
        rulebook = self.policy.rulebook
        try:
            plan = rulebook.plan(text)
        except ParseError as invalid:
            return GateReport((), tuple(invalid.diagnostics))
        real = with_real_values(plan, self.vault)
        checked = check_plan(
            real, rulebook.signature_of, rulebook.tools, self.given, self.tool_calls
        )
        found = [*checked.diagnostics, *self._budget(checked.steps)]
        genuine = [*self.policy.words, *(past.text for past in past_calls if past.text)]
        found += (misspelt := list(placeholder_errors(plan, self.vault, genuine)))
        found += self._models(plan, checked.steps)
        mistyped = {each.step for each in checked.diagnostics if each.code == "bad_arguments"}
        steps = self._with_tools(checked.steps)
        if any(step.tool == DELEGATE for step in checked.steps):
            past_calls = [*past_calls, PastCall.possible(DELEGATE)]
        for index, step in enumerate(steps):
            call = self._call_context(step, partial(self._earlier, past_calls, steps, index))
            for each in self._objections(call):
                is_reported = step.id in mistyped and each.hint == guard.FIT_THE_SCHEMA
                if not (is_reported or (misspelt and each.hint == guard.WRITE_IT_WHOLE)):
                    found.append(each)
            if call.tool.is_write:
                found += self._risks(call, step)
        return GateReport(checked.steps, tuple(sorted(found, key=lambda each: each.line or 0)))

    def _success(self, text: str, past_calls: Sequence[PastCall]) -> Iterator[Diagnostic]:
        report = self._script(text, past_calls)
        yield from report.diagnostics
        rulebook = self.policy.rulebook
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
        """Returns the steps that call a tool, in the order in which they run."""
        tools = self.policy.rulebook.tools
        return sorted((step for step in steps if step.tool in tools), key=attrgetter("rank"))

    def _call_context(
        self, step: CheckedStep, earlier: Callable[[object], Iterable[PastCall]] = lambda _: ()
    ) -> CallContext:
        tool = self.policy.rulebook.tools[step.tool]
        return CallContext(
            self.policy, tool, step.args, step.id, step.line, earlier=earlier, spread=step.spread
        )

    def _past_call(self, step: CheckedStep) -> PastCall:
        return self._call_context(step).as_past_call(sure=not (step.conditional or step.repeated))

    def _earlier(
        self, past_calls: Sequence[PastCall], steps: Sequence[CheckedStep], index: int, _: object
    ) -> list[PastCall]:
        # In a loop, a later step of one iteration precedes this step of the next.
        looping = [step for step in steps[index + 1 :] if step.repeated and steps[index].repeated]
        return [*past_calls, *map(self._past_call, (*steps[:index], *looping))]

    def _budget(self, steps: Sequence[CheckedStep]) -> Iterator[Diagnostic]:
        certain = [step for step in steps if not (step.conditional or step.repeated)]
        if len(certain) > self.tool_calls:
            first = certain[self.tool_calls]
            message = f"The plan makes {len(certain)} tool calls; it may make {self.tool_calls}."
            hint = (
                "Make fewer calls, split the work, or ask an operator to raise limits.tool_calls."
            )
            yield diagnose("over_budget", message, hint, line=first.line, step=first.id)

    def _models(self, plan: ParsedPlan, steps: Sequence[CheckedStep]) -> Iterator[Diagnostic]:
        """Checks that the built-ins' models are configured, and that a `delegate` has reads."""
        rulebook = self.policy.rulebook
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
                elif not any(self.policy.permissions.allow(tool.permission) for tool in reads):
                    yield refuse("forbidden", f"Your roles permit none of {agent}'s reads.")

    def _objections(self, call: CallContext) -> list[Diagnostic]:
        rulebook, tool, contract = self.policy.rulebook, call.tool, call.tool.contract
        read_by = rulebook.tools_in(contract.before, contract.after)
        found = guard.check_call(call)
        if self.down:
            unseen = tool.definition is None and tool.agent in self.down
            found = [each for each in found if not (unseen and each.code == "unknown_tool")]
            found = [*self._outages(call, [tool, *read_by]), *found]
        for other in read_by:
            if other.agent not in self.down:
                found += guard.availability(replace(call, tool=other, by_contract=True))
        found += guard.already_unmet(call)
        for other in rulebook.tools_in(contract.fallback) if contract.fallback else ():
            found += guard.permission(call, other, "fallback")
        for other in rulebook.tools_in(contract.undo) if self.undoes_on_failure else ():
            found += guard.permission(call, other, "undo")
        return found

    def _outages(self, call: CallContext, tools: Iterable[Tool]) -> Iterator[Diagnostic]:
        for agent in dict.fromkeys(tool.agent for tool in tools if not self._reachable(tool)):
            yield call.error("agent_down", f"The agent {agent} is down.", "Try again later.")

    def _reachable(self, tool: Tool) -> bool:
        if tool.agent not in self.down:
            return True
        instead = self.policy.rulebook.tools_in(tool.contract.fallback)
        return bool(instead) and all(map(self._reachable, instead))

    def _risks(self, call: CallContext, step: CheckedStep) -> Iterator[Diagnostic]:
        tool, contract = call.tool, call.tool.contract
        if not self.policy.may_call([tool]):
            return
        for name, value in call.args.items():
            if value.origin.untrusted:
                message = f"{tool.name}'s {name} may carry text that a third party wrote."
                yield call.warning("untrusted_input", message, "It will need your approval.")
        if not contract.ensure:
            message = f"{tool.name} cannot be read back, so the run can at best end UNKNOWN."
            yield call.warning("unverifiable", message, "Its contract has no ensure.")
        undo = self.policy.rulebook.tools_in(contract.undo)
        if undo and self.policy.may_call(undo):
            return
        why = "Your roles do not permit its undo." if undo else "Its contract has no undo."
        yield call.warning("irreversible", f"{tool.name} cannot be undone.", why)
        if step.can_fail_after:
            message = f"Something can still fail after {tool.name}, which cannot be undone."
            yield call.warning("no_rollback", message, "Put this write last if you can.")
