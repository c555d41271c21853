"""What `attempt(write)` lets a plan go on after: a write that is known to have changed nothing."""

from dataclasses import replace

from sayso.contracts.messages import digest
from sayso.core import events as e
from sayso.core.context import DecisionContext, StepFailure
from sayso.core.outcomes import FailureClass
from sayso.core.state import RunState
from sayso.core.writes.preview import ProposedWrite, preview_despite, unsent_secrets
from sayso.language.eval.evaluator import CallFailure, ToolCall
from sayso.language.values import UNKNOWN, LostResult, Value, dump, record
from sayso.policy.context import CallContext

SKIPPED = CallFailure("The write changed nothing.", answered=True)
"""The result of such a write, which `attempt` turns into None."""
_REFUSALS = (FailureClass.GUARD_REFUSED, FailureClass.OVER_BUDGET, FailureClass.TOOL_ERROR)
"""The guard or a budget refused the write, or the server answered its `before` with an error."""


def result_for(call: ToolCall, result: Value) -> Value:
    """Inside `attempt`, None must mean only that the write changed nothing."""
    if call.attempted and result.data is None:
        return Value(True, result.origin)
    return (
        LostResult(UNKNOWN, result.origin) if call.attempted and result.data is UNKNOWN else result
    )


def may_skip(proposed: ProposedWrite, failure: CallFailure) -> bool:
    """An outage, a limit and a fault of some later write all stop the plan."""
    cause = StepFailure.of(failure, None)
    is_refusal = cause.failure_class in _REFUSALS and cause.step == proposed.site.step
    return proposed.call.attempted and is_refusal


def refuse(
    ctx: DecisionContext, proposed: ProposedWrite, call: CallContext, failure: CallFailure
) -> CallFailure | None:
    """Journals the refusal if the plan may go on. Otherwise returns what stops it."""
    site = proposed.site
    # An earlier send that a person has declared lost may be the very cause of the refusal.
    if not may_skip(proposed, failure) or site.id in ctx.run.denied:
        return replace(failure, answered=False)
    this = preview_despite(ctx, proposed, call, failure)
    refused = e.Refused(
        step=site.step,
        id=site.id,
        tool=call.tool.name,
        args=this.args,
        summary=this.summary,
        note=failure.message,
        given=dump(record(call.args)),
        pieces=unsent_secrets(ctx.run.vault, this),
    )
    ctx.record(*StepFailure.of(failure, site.step).checks, refused)
    return None


def has_skipped_a_write(run: RunState) -> bool:
    """Such a run is no success, unless a later plan has made that very write."""
    if any(isinstance(row, e.Refused) or row.intent.attempted for row in run.failed_rows):
        return True
    writes = run.writes.values()
    failed = [w.intent for w in writes if w.intent.attempted and w.verdict == "FAIL"]
    skipped: list[e.Intended | e.Refused] = [*run.refused.values(), *failed]
    made = {digest(w.intent.tool, w.intent.args) for w in writes if skipped and w.applied}
    return any(digest(each.tool, each.args) not in made for each in skipped)
