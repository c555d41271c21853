"""Asks the requester to confirm their roles when these are too old to act on."""

from sayso.core import events as e
from sayso.core.approvals import wait
from sayso.core.commands import CallTool
from sayso.core.context import DecisionContext
from sayso.core.writes.preview import base_step

LAPSED = "This run has gone too long without word from you. Your yes confirms your roles."


def has_lapsed(ctx: DecisionContext) -> bool:
    """Roles count for a limited time from the run's start, or the requester's last decision."""
    return ctx.now >= ctx.run.authority.shown_at + ctx.limits.authority_seconds


def hold_if_lapsed(ctx: DecisionContext) -> None:
    """If this decision would call a tool on lapsed roles, asks the requester instead."""
    run = ctx.run
    call = next((each.called for each in ctx.commands if isinstance(each, CallTool)), None)
    if call is None or not has_lapsed(ctx):
        return
    ctx.commands.clear()
    if run.in_flight:
        return  # The call's answer will trigger another decision.
    step = next((s for s in run.planned.steps if s.id == base_step(call.step)), None)
    tool = step.tool if step else call.tool
    shown = e.ShownStep(
        id=call.step,
        tool=tool,
        args={},
        summary=f"Go on with the run, from {tool}",
        reasons=(LAPSED,),
        undoable=step is None or step.reversible,
    )
    wait(ctx, "approval", [shown])
