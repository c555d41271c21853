"""Makes a read: guard, `before`, `require`, the call, and retries if it fails in transit."""

from collections.abc import Mapping
from dataclasses import replace

from sayso.core import events as e
from sayso.core.context import CallSite, DecisionContext, Result, StepFailure
from sayso.core.outcomes import RECOVERY, FailureClass, Status
from sayso.core.selectors import value_of
from sayso.core.state import ToolCallState
from sayso.language.eval.evaluator import CallFailure, ToolCall, evaluate
from sayso.language.values import Value, lift
from sayso.policy import guard
from sayso.policy.context import CallContext


def read(ctx: DecisionContext, site: CallSite, call: ToolCall) -> Result:
    """Returns the read's result if it has arrived. Otherwise moves it on to its next stage."""
    attempt = ctx.run.tool_calls.get(site.id)
    if attempt and attempt.ok:
        return value_of(ctx.run, attempt, ctx.rulebook.tools[call.tool])
    result = None
    if not (attempt and attempt.in_flight):
        call_ctx = ctx.call_context(site, call)
        result = _retry(ctx, site, call_ctx, attempt) if attempt else _start(ctx, site, call_ctx)
    ctx.pending |= result is None
    return result


def read_expression(
    ctx: DecisionContext, site: CallSite, source: str | None, scope: Mapping[str, Value]
) -> Result:
    """Evaluates a contract's expression, making the reads that it needs. No source gives null."""

    def results(call: ToolCall) -> Result:
        return read(ctx, site._replace(id=f"{site.id}/{call.step}"), call)

    scope = {**ctx.policy.names, **scope}
    return evaluate(ctx.rulebook.expression(source), scope, results) if source else lift(None)


def state_before(
    ctx: DecisionContext, site: CallSite, call: CallContext, name: str = "before"
) -> Result:
    """Reads a call's `before`, and returns it if every `require` holds."""
    before = read_expression(
        ctx, site.within(name, "before"), call.tool.contract.before, call.scope
    )
    if isinstance(before, CallFailure):
        cause = StepFailure.of(before, site.step)
        message = f"{call.tool.name} cannot be checked first. {cause.message}"
        why = f"{call.tool.name} cannot be checked first. {cause.planner_message}"
        cause = replace(cause, diagnostics=(call.error("precondition", why),))
        return replace(cause, message=message, planner_message=why).as_result()
    if before is None:
        return None
    if failed := [message for message, holds in guard.preconditions(call, before) if not holds]:
        checks = (_require_check(site, message, "FAIL") for message in failed)
        errors = [guard.unmet(call, message) for message in failed]
        return StepFailure.refusal(errors, *checks).as_result()
    return before


def passed_requirements(site: CallSite, call: CallContext) -> list[e.Checked]:
    return [_require_check(site, message, "PASS") for message in call.tool.contract.require]


def out_of_calls(ctx: DecisionContext, step: str) -> CallFailure:
    limit = f"the {ctx.limits.tool_calls} tool calls"
    message = f"The run needs more than {limit} that it may make (limits.tool_calls)."
    return StepFailure(FailureClass.TOOL_BUDGET, message, step).as_result()


def not_sent(call: CallContext, why: str | None) -> StepFailure:
    """A refusal that the guard could not make, since it depends on the file system or the URL."""
    message = f"{call.tool.name} was not sent: {why}."
    return StepFailure.refusal([call.error("bad_arguments", message, "Use another value.")])


def _require_check(site: CallSite, message: str, status: Status) -> e.Checked:
    return e.Checked(step=site.step, layer=e.REQUIRE, name=message, status=status)


def _start(ctx: DecisionContext, site: CallSite, call: CallContext) -> Result:
    if ctx.held_back and not site.by_contract:
        return None
    objections, contract = guard.check_call(call), call.tool.contract
    if ctx.pending and not site.by_contract and (objections or contract.never_after):
        ctx.held_back = True  # An earlier call may yet ground this one, or rule it out.
        return None
    if objections:
        return StepFailure.refusal(objections).as_result()
    if site.purpose == "step" and not site.by_contract and ctx.calls_left < 1:
        return out_of_calls(ctx, site.step)
    return _send(ctx, site, call)


def _send(ctx: DecisionContext, site: CallSite, call: CallContext) -> Result:
    before = state_before(ctx, site, call)
    if not isinstance(before, Value):
        return before
    if not site.by_contract and site.id not in ctx.run.tool_calls:
        ctx.record(*passed_requirements(site, call))
    ctx.call_tool(site, call, call.scope | {"before": before})
    return None


def _retry(
    ctx: DecisionContext, site: CallSite, call: CallContext, attempt: ToolCallState
) -> Result:
    if attempt.answer is None or attempt.unauthorized:
        return _send(ctx, site, call)  # Neither a crash nor a missing account is the agent's fault.
    failure = _failure_of(site, call, attempt.answer)
    recovery, fallback = RECOVERY[failure.failure_class], call.tool.contract.fallback
    asked = attempt.answer.retry_after or 0
    has_time = not asked or attempt.at + asked < ctx.deadline
    if has_time and 0 < attempt.failures <= len(recovery.retry_after):
        if not ctx.reached(attempt.at + max(asked, recovery.retry_after[attempt.failures - 1])):
            return None
        ctx.record_recovery(site, failure.failure_class, "retry")
        return _send(ctx, site, call)
    if not (recovery.fallback and fallback):
        return failure.as_result()
    if not attempt.falling_back:
        ctx.record_recovery(site, failure.failure_class, "fallback")
        return None
    return read_expression(ctx, site._replace(id=f"{site.id}/fallback"), fallback, call.scope)


def _failure_of(site: CallSite, call: CallContext, answer: e.Answered) -> StepFailure:
    if answer.reply == "refused":
        return not_sent(call, answer.error)
    failure_class, what = {
        "error": (FailureClass.TOOL_ERROR, "answered with an error"),
        "invalid": (FailureClass.INVALID_ANSWER, "gave an answer that cannot be used"),
    }.get(answer.reply, (FailureClass.TRANSIT, "could not be reached"))
    if answer.is_busy:
        failure_class, what = FailureClass.TRANSIT, "is too busy to answer"
    detail = f": {answer.error}" if call.policy.may_call([call.tool]) else ""
    text = f"{call.tool.name} {what}"
    message = f"{text}{detail}".rstrip(".") + "."
    absent = call.tool.means_absent(answer.status)
    return StepFailure(
        failure_class, message, site.step, planner_message=f"{text}.", means_absent=absent
    )
