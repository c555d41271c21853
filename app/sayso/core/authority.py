"""A run acts on the roles that its requester last showed, and only for so long.

They show them when they start it, and with each decision of theirs. Nobody else's renews it.
"""

from sayso.core import events as e
from sayso.core.approvals import wait
from sayso.core.commands import CallTool
from sayso.core.context import DecisionContext
from sayso.core.writes.preview import base_step

LAPSED = "This run has gone too long without word from you. Your yes confirms your roles."


def has_lapsed(ctx: DecisionContext) -> bool:
    return ctx.now >= ctx.run.authority.shown_at + ctx.limits.authority_seconds


def hold_if_lapsed(ctx: DecisionContext) -> None:
    """Takes back a turn that would call a tool on lapsed authority, and asks the requester."""
    run = ctx.run
    call = next((each.called for each in ctx.commands if isinstance(each, CallTool)), None)
    if call is None or not has_lapsed(ctx):
        return
    ctx.commands.clear()
    if run.in_flight:
        return  # The answer brings another turn.
    assert run.plan
    step = next((s for s in run.plan.planned.steps if s.id == base_step(call.step)), None)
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
