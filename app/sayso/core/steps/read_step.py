"""A read: guard, `before`, `require`, the call, and recovery if it fails in transit."""

from collections.abc import Mapping
from dataclasses import replace

from sayso.core import events as e
from sayso.core.context import CallSite, DecisionContext, Result, StepFailure
from sayso.core.outcomes import RECOVERY, FailureClass, Status
from sayso.core.selectors import value_of
from sayso.core.state import ToolCallState
from sayso.language.eval.evaluator import CallFailure, ToolCall, evaluate
from sayso.language.values import Value, lift
from sayso.policy.context import CallContext
from sayso.policy.guard import guard, preconditions, unmet


def read(ctx: DecisionContext, site: CallSite, call: ToolCall) -> Result:
    exchange = ctx.run.tool_calls_by_id.get(site.id)
    if exchange and exchange.ok:
        return value_of(ctx.run, exchange, ctx.rulebook.tools[call.tool])
    result = None
    if not (exchange and exchange.in_flight):
        case = ctx.case(site, call)
        result = _again(ctx, site, case, exchange) if exchange else _first(ctx, site, case)
    ctx.pending |= result is None
    return result


def look(ctx: DecisionContext, site: CallSite, source: str, scope: Mapping[str, Value]) -> Result:
    """Evaluates a contract's expression, making the reads that it needs."""

    def results(call: ToolCall) -> Result:
        return read(ctx, site._replace(id=f"{site.id}/{call.step}"), call)

    expression = ctx.rulebook.expression(source)
    return evaluate(expression, {**ctx.setting.names, **scope}, results)


def state_before(
    ctx: DecisionContext, site: CallSite, case: CallContext, name: str = "before"
) -> Result:
    """A call's `before`, once every `require` has held against it."""
    before: Result = lift(None)
    if source := case.tool.contract.before:
        before = look(ctx, site.within(name, "before"), source, case.scope)
    if isinstance(before, CallFailure):
        cause = StepFailure.of(before, site.step)
        message = f"{case.tool.name} cannot be checked first. {cause.message}"
        told = f"{case.tool.name} cannot be checked first. {cause.told}"
        diagnostic = case.error("precondition", told)
        return replace(cause, message=message, diagnostics=(diagnostic,), told=told).failure
    if before is None:
        return None
    if failed := [message for message, holds in preconditions(case, before) if not holds]:
        checks = (_required(site, message, "FAIL") for message in failed)
        return StepFailure.refusal([unmet(case, message) for message in failed], *checks).failure
    return before


def requirements_met(site: CallSite, case: CallContext) -> list[e.Checked]:
    return [_required(site, message, "PASS") for message in case.tool.contract.require]


def out_of_calls(ctx: DecisionContext, step: str) -> CallFailure:
    message = f"The run needs more than the {ctx.limits.tool_calls} tool calls that it may make."
    return StepFailure(FailureClass.TOOL_BUDGET, message, step).failure


def _required(site: CallSite, message: str, status: Status) -> e.Checked:
    return e.Checked(step=site.step, layer=e.REQUIRE, name=message, status=status)


def _first(ctx: DecisionContext, site: CallSite, case: CallContext) -> Result:
    if ctx.held_back and not site.by_contract:
        return None
    objections, contract = guard(case), case.tool.contract
    if ctx.pending and not site.by_contract and (objections or contract.never_after):
        ctx.held_back = True  # An earlier call may yet ground this one, or rule it out.
        return None
    if objections:
        return StepFailure.refusal(objections).failure
    if site.purpose == "step" and not site.by_contract and ctx.calls_left < 1:
        return out_of_calls(ctx, site.step)
    return _send(ctx, site, case)


def _send(ctx: DecisionContext, site: CallSite, case: CallContext) -> Result:
    before = state_before(ctx, site, case)
    if not isinstance(before, Value):
        return before
    if not site.by_contract and site.id not in ctx.run.tool_calls_by_id:
        ctx.record(*requirements_met(site, case))
    ctx.send(site, case, case.scope | {"before": before})
    return None


def _again(
    ctx: DecisionContext, site: CallSite, case: CallContext, exchange: ToolCallState
) -> Result:
    if exchange.answer is None:
        return _send(ctx, site, case)  # Our own crash is not the agent's failure.
    setback = _setback(site, case, exchange.answer)
    recovery, fallback = RECOVERY[setback.failure_class], case.tool.contract.fallback
    if 0 < exchange.failures <= len(recovery.retry_after):
        if not ctx.reached(exchange.at + recovery.retry_after[exchange.failures - 1]):
            return None
        ctx.recover(site, setback.failure_class, "retry")
        return _send(ctx, site, case)
    if not (recovery.fallback and fallback):
        return setback.failure
    if not exchange.falling_back:
        ctx.recover(site, setback.failure_class, "fallback")
        return None
    return look(ctx, site._replace(id=f"{site.id}/fallback"), fallback, case.scope)


def _setback(site: CallSite, case: CallContext, answer: e.Answered) -> StepFailure:
    failure_class, what = {
        "error": (FailureClass.TOOL_ERROR, "answered with an error"),
        "invalid": (FailureClass.INVALID_ANSWER, "gave an answer that cannot be used"),
    }.get(answer.reply, (FailureClass.TRANSIT, "could not be reached"))
    detail = f": {answer.error}" if case.setting.permissions.allow(case.tool.permission) else ""
    message = f"{case.tool.name} {what}{detail}".rstrip(".") + "."
    return StepFailure(failure_class, message, site.step, told=f"{case.tool.name} {what}.")
