"""Makes a run wait until its requester has connected their account at an agent."""

from sayso.core.approvals import wait_for_decision
from sayso.core.context import DecisionContext


def wait_for_connection(ctx: DecisionContext) -> None:
    """`Connected` ends the wait, and the calls that lacked the account are then made again."""
    run = ctx.run
    if run.in_flight or (run.waiting and run.waiting.wait == "connect"):
        return
    agent = run.unconnected[0]
    reason = f"Connect your {agent} account, and the run goes on by itself."
    if write := run.open_write:
        reason += f" A call to {write.intent.tool} has been sent, and is still to be read back."
    wait_for_decision(ctx, "connect", [], reason=reason, agent=agent)
