"""A dry run's end: the writes that it would make, and none of them made."""

from collections.abc import Sequence

from sayso.core.context import Setback, Turn
from sayso.core.end.verdict import complete
from sayso.core.outcomes import Outcome
from sayso.core.personal.fragments import pieces_in
from sayso.core.writes.preview import (
    Preview,
    Proposed,
    cases_ahead,
    described,
    foreseeable,
    preview,
)
from sayso.language.eval.evaluator import Failure
from sayso.language.values import unknown
from sayso.policy.guard import guard


def rehearse(turn: Turn, writes: Sequence[Proposed], *, is_all: bool) -> Failure | None:
    first, *later = writes
    case = turn.case(first.site, first.call)
    if objections := guard(case):
        return Setback.refusal(objections).failure
    this = preview(turn, first, case)
    if not isinstance(this, Preview):
        return this
    foreseen = foreseeable(turn, case, later)
    if not isinstance(foreseen, list):
        return foreseen
    read = {each.proposed.site.id: each for each in foreseen}
    previews = [
        this,
        *(
            read.get(proposed.site.id) or described(turn, proposed, later_case, unknown())
            for proposed, later_case, _ in cases_ahead(turn, case, later)
        ),
    ]
    lines = [
        "This was a dry run, so nothing was changed. The plan would:",
        *(f"- {each.summary}" for each in previews),
    ]
    if not is_all:
        lines.append("What it does after that depends on what these writes change.")
    shown = [each.shown(each.needs) for each in previews]
    pieces = pieces_in(turn.run.vault, *(each.said for each in previews))
    complete(turn, Outcome.PLANNED, "\n".join(lines), preview=shown, pieces=pieces)
    return None
