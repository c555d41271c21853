"""Ends a dry run by listing the writes that the plan would make."""

from collections.abc import Sequence

from sayso.core.context import DecisionContext, StepFailure
from sayso.core.end.verdict import complete
from sayso.core.outcomes import Outcome
from sayso.core.personal.fragments import fragments_in
from sayso.core.writes import preview
from sayso.core.writes.preview import ProposedWrite, WritePreview
from sayso.language.eval.evaluator import CallFailure
from sayso.language.values import unknown
from sayso.policy.guard import check_call


def finish_dry_run(
    ctx: DecisionContext, writes: Sequence[ProposedWrite] | CallFailure, *, is_all: bool
) -> CallFailure | None:
    if isinstance(writes, CallFailure):
        return writes
    first, *later = writes
    first_ctx = ctx.call_context(first.site, first.call)
    if objections := check_call(first_ctx):
        return StepFailure.refusal(objections).as_result()
    if not isinstance(this := preview.read_and_preview(ctx, first, first_ctx), WritePreview):
        return this
    if not isinstance(known := preview.preview_later(ctx, first_ctx, later), list):
        return known
    previews, by_id = [this], {each.proposed.site.id: each for each in known}
    for write, call_ctx, _ in preview.later_call_contexts(ctx, first_ctx, later):
        found = by_id.get(write.site.id)
        previews.append(found or preview.preview_of(ctx, write, call_ctx, unknown()))
    lines = ["This was a dry run, so nothing was changed. The plan would:"]
    lines += (f"- {each.summary}" for each in previews)
    if not is_all:
        lines.append("What it does after that depends on what these writes change.")
    shown = [each.shown(each.needs) for each in previews]
    pieces = fragments_in(ctx.run.vault, *(each.marked_summary for each in previews))
    complete(ctx, Outcome.PLANNED, "\n".join(lines), preview=shown, pieces=pieces)
    return None
