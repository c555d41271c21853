"""The checks that come first when a run is an agent's call through the gateway."""

import re

from sayso.contracts.messages import digest
from sayso.core import events as e
from sayso.core.approvals import is_granted, wait_for_decision
from sayso.core.context import CallSite, DecisionContext
from sayso.core.end.verdict import complete
from sayso.core.outcomes import Outcome
from sayso.core.writes.duplicates import check_again
from sayso.language.eval.evaluator import ToolCall
from sayso.language.values import lower
from sayso.policy.approval_rules import sends_personal_data


def may_proceed(ctx: DecisionContext, site: CallSite, call: ToolCall) -> bool:
    """Says whether the call may go on to the guard. Otherwise the run ends, reads or waits."""
    gateway_call = ctx.run.start.call
    if gateway_call is None or site.id in ctx.run.tool_calls:
        return True
    if earlier := gateway_call.repeats:
        if (check := check_again(ctx, site, earlier.write)) is None:
            return False
        if check.holds or (check.holds is None and not earlier.touched):
            text = f"Not sent again: {earlier.run_id} made this write, and it still stands."
            complete(ctx, Outcome.ANSWERED, text)
            return False
    return _personal_data_is_approved(ctx, site, call, gateway_call)


def _personal_data_is_approved(
    ctx: DecisionContext, site: CallSite, call: ToolCall, gateway_call: e.GatewayCall
) -> bool:
    """A read, or a write's `before`, would send personal data before any write's approval."""
    tool = ctx.rulebook.tools[call.tool]
    reasons = tuple(
        sends_personal_data(name).reason
        for name in gateway_call.personal
        if name not in tool.personal_arguments
        if not tool.is_write
        or re.search(rf"\bargs\b(\.{name}\b|(?!\.))", tool.contract.before or "")
    )
    seal = digest(site.id, tool.digest, gateway_call.args) if reasons else ""
    if all(is_granted(ctx.run, seal, reason) for reason in reasons):
        return True
    shown = e.ShownStep(
        id=site.step,
        tool=tool.name,
        args={name: lower(value) for name, value in call.args.items()},
        summary=f"Send personal data {'to check' if tool.is_write else 'with'} {tool.name}",
        reasons=reasons,
        seal=seal,
    )
    wait_for_decision(ctx, "approval", [shown])
    return False
