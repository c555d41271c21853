"""Ends a dry run by listing the writes that the plan would make."""

from collections.abc import Sequence
from dataclasses import replace

from sayso.contracts.budget import amount_text
from sayso.core.context import DecisionContext, StepFailure
from sayso.core.end.verdict import complete
from sayso.core.outcomes import Outcome
from sayso.core.personal.fragments import fragments_in
from sayso.core.writes import budgets, preview
from sayso.core.writes.attempts import may_skip
from sayso.core.writes.later_writes import awaits_a_batch, preview_later
from sayso.core.writes.preview import ProposedWrite, WritePreview
from sayso.language.eval.evaluator import CallFailure
from sayso.policy.guard import check_call


def finish_dry_run(
    ctx: DecisionContext, writes: Sequence[ProposedWrite] | CallFailure, *, is_all: bool
) -> CallFailure | None:
    if isinstance(writes, CallFailure):
        return writes
    if awaits_a_batch(ctx.run):
        return None
    first, *later = writes
    call = ctx.call_context(first.site, first.call)
    refusal = StepFailure.refusal(found).as_result() if (found := check_call(call)) else None
    this = refusal or preview.read_and_preview(ctx, first, call)
    if isinstance(this, CallFailure) and may_skip(first, this):
        this = preview.preview_despite(ctx, first, call, this)
    rest = preview_later(ctx, call, later, to_show=True) if isinstance(this, WritePreview) else this
    if not (isinstance(this, WritePreview) and isinstance(rest, list)):
        return replace(rest, answered=False) if isinstance(rest, CallFailure) else None
    if not isinstance(previews := budgets.weigh(ctx, [this, *rest]), list):
        return previews
    lines = ["This was a dry run, so nothing was changed. The plan would:"]
    for each in previews:
        warning = f" (refused as things stand: {each.warning})" if each.warning else ""
        lines.append(f"- {each.summary}{warning}")
    for use in budgets.uses_of(ctx, previews):
        over = f" To go {amount_text(use.over)} over it needs approval." if use.over else ""
        lines.append(
            f"It would take {amount_text(use.adds)} from the budget {use.name}, "
            f"which has {amount_text(use.left)} left.{over}"
        )
    if not is_all:
        lines.append("What it does after that depends on what these writes change.")
    shown = [each.shown(each.needs) for each in previews]
    pieces = fragments_in(ctx.run.vault, *(each.marked_summary for each in previews))
    complete(ctx, Outcome.PLANNED, "\n".join(lines), preview=shown, pieces=pieces)
    return None
