"""A read: guard, `before`, `require`, the call, and recovery if it fails in transit."""

from collections.abc import Mapping
from dataclasses import replace

from sayso.core import events as e
from sayso.core.context import Result, Setback, Site, Turn
from sayso.core.outcomes import RECOVERY, FailureClass, Status
from sayso.core.selectors import value_of
from sayso.core.state import Exchange
from sayso.language.eval.evaluator import Call, Failure, evaluate
from sayso.language.values import Value, lift
from sayso.policy.context import Case
from sayso.policy.guard import guard, preconditions, unmet


def read(turn: Turn, site: Site, call: Call) -> Result:
    exchange = turn.run.exchanges.get(site.id)
    if exchange and exchange.ok:
        return value_of(turn.run, exchange, turn.rulebook.tools[call.tool])
    result = None
    if not (exchange and exchange.in_flight):
        case = turn.case(site, call)
        result = _again(turn, site, case, exchange) if exchange else _first(turn, site, case)
    turn.pending |= result is None
    return result


def look(turn: Turn, site: Site, source: str, scope: Mapping[str, Value]) -> Result:
    """Evaluates a contract's expression, making the reads that it needs."""

    def results(call: Call) -> Result:
        return read(turn, site._replace(id=f"{site.id}/{call.step}"), call)

    expression = turn.rulebook.expression(source)
    return evaluate(expression, {**turn.setting.names, **scope}, results)


def state_before(turn: Turn, site: Site, case: Case, name: str = "before") -> Result:
    """A call's `before`, once every `require` has held against it."""
    before: Result = lift(None)
    if source := case.tool.contract.before:
        before = look(turn, site.within(name, "before"), source, case.scope)
    if isinstance(before, Failure):
        cause = Setback.of(before, site.step)
        message = f"{case.tool.name} cannot be checked first. {cause.message}"
        told = f"{case.tool.name} cannot be checked first. {cause.told}"
        diagnostic = case.error("precondition", told)
        return replace(cause, message=message, diagnostics=(diagnostic,), told=told).failure
    if before is None:
        return None
    if failed := [message for message, holds in preconditions(case, before) if not holds]:
        checks = (_required(site, message, "FAIL") for message in failed)
        return Setback.refusal([unmet(case, message) for message in failed], *checks).failure
    return before


def requirements_met(site: Site, case: Case) -> list[e.Checked]:
    return [_required(site, message, "PASS") for message in case.tool.contract.require]


def out_of_calls(turn: Turn, step: str) -> Failure:
    message = f"The run needs more than the {turn.limits.tool_calls} tool calls that it may make."
    return Setback(FailureClass.TOOL_BUDGET, message, step).failure


def _required(site: Site, message: str, status: Status) -> e.Checked:
    return e.Checked(step=site.step, layer=e.REQUIRE, name=message, status=status)


def _first(turn: Turn, site: Site, case: Case) -> Result:
    if turn.held_back and not site.by_contract:
        return None
    objections, contract = guard(case), case.tool.contract
    if turn.pending and not site.by_contract and (objections or contract.never_after):
        turn.held_back = True  # An earlier call may yet ground this one, or rule it out.
        return None
    if objections:
        return Setback.refusal(objections).failure
    if site.purpose == "step" and not site.by_contract and turn.calls_left < 1:
        return out_of_calls(turn, site.step)
    return _send(turn, site, case)


def _send(turn: Turn, site: Site, case: Case) -> Result:
    before = state_before(turn, site, case)
    if not isinstance(before, Value):
        return before
    if not site.by_contract and site.id not in turn.run.exchanges:
        turn.record(*requirements_met(site, case))
    turn.send(site, case, case.scope | {"before": before})
    return None


def _again(turn: Turn, site: Site, case: Case, exchange: Exchange) -> Result:
    if exchange.answer is None:
        return _send(turn, site, case)  # Our own crash is not the agent's failure.
    setback = _setback(site, case, exchange.answer)
    recovery, fallback = RECOVERY[setback.failure_class], case.tool.contract.fallback
    if 0 < exchange.failures <= len(recovery.retry_after):
        if not turn.reached(exchange.at + recovery.retry_after[exchange.failures - 1]):
            return None
        turn.recover(site, setback.failure_class, "retry")
        return _send(turn, site, case)
    if not (recovery.fallback and fallback):
        return setback.failure
    if not exchange.falling_back:
        turn.recover(site, setback.failure_class, "fallback")
        return None
    return look(turn, site._replace(id=f"{site.id}/fallback"), fallback, case.scope)


def _setback(site: Site, case: Case, answer: e.Answered) -> Setback:
    failure_class, what = {
        "error": (FailureClass.TOOL_ERROR, "answered with an error"),
        "invalid": (FailureClass.INVALID_ANSWER, "gave an answer that cannot be used"),
    }.get(answer.reply, (FailureClass.TRANSIT, "could not be reached"))
    detail = f": {answer.error}" if case.setting.permissions.allow(case.tool.permission) else ""
    message = f"{case.tool.name} {what}{detail}".rstrip(".") + "."
    return Setback(failure_class, message, site.step, told=f"{case.tool.name} {what}.")
