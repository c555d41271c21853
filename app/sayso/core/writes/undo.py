"""Undoing writes, newest first. Each undo is a guarded and verified write like any other."""

from collections.abc import Sequence

from sayso.contracts.rulebook import Rulebook
from sayso.core import events as e
from sayso.core.context import CallSite, DecisionContext, Result, StepFailure
from sayso.core.outcomes import FailureClass
from sayso.core.selectors import result_of
from sayso.core.state import RunState
from sayso.core.writes.preview import ProposedWrite
from sayso.core.writes.send import write
from sayso.language.eval.evaluator import CallFailure, ToolCall
from sayso.language.values import Value, dump, fields, lift, load

UNDO_STEP = "undo:"


def standing_writes(run: RunState, rulebook: Rulebook) -> list[e.StandingWrite]:
    """The run's writes that changed something, or may have, leaving out its undos."""
    found = []
    for done in run.writes.values():
        settled, tool = done.settled, rulebook.tools.get(done.intent.tool)
        if (
            (settled and settled.verdict == "FAIL")
            or done.intent.undoes
            or done.intent.held_already
        ):
            continue
        undo = settled.undo if settled else None
        result = result_of(run, done, tool) if undo and tool else None
        found.append(
            e.StandingWrite(
                write=done.intent, result=None if result is None else dump(result), undo=undo
            )
        )
    return found


def reversals(
    ctx: DecisionContext, writes: Sequence[e.StandingWrite]
) -> list[ProposedWrite] | CallFailure:
    proposals = []
    for standing in reversed(writes):
        if undo := standing.undo:
            step = UNDO_STEP + standing.write.step
            if not ctx.rulebook.is_write(undo.tool):
                message = f"{undo.tool}, which undoes {standing.write.tool}, is no longer offered."
                return StepFailure(FailureClass.UNDO_REFUSED, message, step).failure
            site = CallSite(f"undo/{standing.write.key}", step, "undo", by_contract=True)
            proposals.append(
                ProposedWrite(site, ToolCall(step, undo.tool, fields(load(undo.args)), 0), standing)
            )
    if not proposals:
        message = "There is nothing to undo."
        if writes:
            message = " ".join(f'"{each.write.summary}" cannot be undone.' for each in writes)
        elif ctx.run.undo and ctx.run.undo.of:
            message = f"Nothing was undone: {ctx.run.undo.of} has not finished, or cannot be read."
        return StepFailure(FailureClass.UNDO_REFUSED, message).failure
    return proposals


def undo(ctx: DecisionContext, writes: Sequence[e.StandingWrite]) -> Result:
    """Stops at the first that fails, since an older write may be what a newer one rests on."""
    proposals = reversals(ctx, writes)
    if isinstance(proposals, CallFailure):
        return proposals
    for index, proposed in enumerate(proposals):
        result = write(ctx, proposed, proposals[index + 1 :].copy)
        if not isinstance(result, Value):
            return result
    return lift(None)
