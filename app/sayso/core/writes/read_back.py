"""Reading the world to see whether a write's `ensure` holds."""

from collections.abc import Mapping
from dataclasses import dataclass

from sayso.contracts.tool import Tool
from sayso.core.context import CallSite, DecisionContext, StepFailure
from sayso.core.outcomes import FailureClass
from sayso.core.steps.read_step import look
from sayso.language.eval.evaluator import CallFailure
from sayso.language.values import Value, lift, unknown


@dataclass(frozen=True, slots=True)
class ReadBackResult:
    holds: bool | None
    """None if it could not be told."""
    after: Value | None = None
    found: Value | None = None
    trouble: str = ""
    unreadable: bool = False
    """One of the reads failed."""
    unreachable: bool = False
    """It failed in transit."""


def prove(
    ctx: DecisionContext, site: CallSite, tool: Tool, scope: Mapping[str, Value]
) -> ReadBackResult | None:
    """`scope` lacks `result` if there is none to be had; `find` may then supply it."""
    source = tool.contract.after
    after = look(ctx, site, source, {"result": unknown(), **scope}) if source else lift(None)
    if after is None:
        return None
    if isinstance(after, CallFailure):
        unreachable = StepFailure.of(after, site.step).failure_class is FailureClass.TRANSIT
        return ReadBackResult(None, trouble=after.message, unreadable=True, unreachable=unreachable)
    if not after.known:
        return ReadBackResult(None, trouble="The read-back needs the write's answer.")
    return judge(ctx, tool, scope, after)


def proof_before(
    ctx: DecisionContext, site: CallSite, tool: Tool, scope: Mapping[str, Value]
) -> ReadBackResult | None:
    """Whether `ensure` holds before the write is sent. Then a read-back proves nothing about it."""
    contract = tool.contract
    if not contract.ensure:
        return ReadBackResult(False)
    if contract.after == contract.before:
        return judge(ctx, tool, scope, scope["before"])
    if contract.after and "result" in ctx.rulebook.expression(contract.after).names:
        return ReadBackResult(None)
    return prove(ctx, site.within(f"already@{ctx.run.claimed_at}", "before"), tool, scope)


def uses(ctx: DecisionContext, tool: Tool, name: str) -> bool:
    ensure = tool.contract.ensure
    return ensure is not None and name in ctx.rulebook.expression(ensure).names


def judge(
    ctx: DecisionContext, tool: Tool, scope: Mapping[str, Value], after: Value
) -> ReadBackResult:
    contract, found = tool.contract, None
    assert contract.ensure
    scope = {**scope, "after": after}
    if contract.find and "result" not in scope:
        value = ctx.setting.value(contract.find, scope)
        if isinstance(value, Value) and value.known and value.data is not None:
            found = value
    holds = ctx.setting.holds(
        contract.ensure, {"result": unknown() if found is None else found, **scope}, error=None
    )
    return ReadBackResult(
        holds, after, found, "Its ensure could not be evaluated." if holds is None else ""
    )
