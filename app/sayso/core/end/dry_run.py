"""A dry run's end: the writes that it would make, and none of them made."""

from collections.abc import Sequence

from sayso.core.context import DecisionContext, StepFailure
from sayso.core.end.verdict import complete
from sayso.core.outcomes import Outcome
from sayso.core.personal.fragments import fragments_in
from sayso.core.writes.preview import (
    ProposedWrite,
    WritePreview,
    cases_ahead,
    described,
    foreseeable,
    preview,
)
from sayso.language.eval.evaluator import CallFailure
from sayso.language.values import unknown
from sayso.policy.guard import guard


def finish_dry_run(
    ctx: DecisionContext, writes: Sequence[ProposedWrite], *, is_all: bool
) -> CallFailure | None:
    first, *later = writes
    case = ctx.case(first.site, first.call)
    if objections := guard(case):
        return StepFailure.refusal(objections).failure
    this = preview(ctx, first, case)
    if not isinstance(this, WritePreview):
        return this
    foreseen = foreseeable(ctx, case, later)
    if not isinstance(foreseen, list):
        return foreseen
    read = {each.proposed.site.id: each for each in foreseen}
    previews = [
        this,
        *(
            read.get(proposed.site.id) or described(ctx, proposed, later_case, unknown())
            for proposed, later_case, _ in cases_ahead(ctx, case, later)
        ),
    ]
    lines = [
        "This was a dry run, so nothing was changed. The plan would:",
        *(f"- {each.summary}" for each in previews),
    ]
    if not is_all:
        lines.append("What it does after that depends on what these writes change.")
    shown = [each.shown(each.needs) for each in previews]
    pieces = fragments_in(ctx.run.vault, *(each.said for each in previews))
    complete(ctx, Outcome.PLANNED, "\n".join(lines), preview=shown, pieces=pieces)
    return None
