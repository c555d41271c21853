"""Running the plan: the evaluator says which calls are ready, and then how the plan ended."""

import json
from collections.abc import Mapping
from functools import partial

from sayso.contracts.configuration import GIVEN_NAMES
from sayso.contracts.rulebook import UNDO
from sayso.core import events as e
from sayso.core.commands import FindUndo
from sayso.core.context import DecisionContext, Result, StepFailure
from sayso.core.end.answer import answer
from sayso.core.end.dry_run import finish_dry_run
from sayso.core.end.verdict import hand_back, stop, words_of
from sayso.core.outcomes import FailureClass
from sayso.core.plan.replan import recover
from sayso.core.request import MAX_MEMORY
from sayso.core.steps.model_steps import delegate, extract
from sayso.core.steps.read_step import read
from sayso.core.writes.preview import ProposedWrite
from sayso.core.writes.send import write
from sayso.core.writes.undo import reversals, undo
from sayso.language.eval import evaluator as ev
from sayso.language.eval.evaluator import CallFailure, ToolCall
from sayso.language.syntax.tree import DELEGATE, EXTRACT
from sayso.language.values import Value, dump, text_of
from sayso.policy.context import diagnose


def run_plan(ctx: DecisionContext) -> None:
    assert ctx.run.plan
    progress = ctx.advance("plan", ctx.run.plan.planned.text, partial(_result, ctx))
    end = progress.end
    if end is None:
        return
    variables = _variables(progress)
    if isinstance(end, ev.CheckFailed | ev.CallFailed | ev.EvaluationFailed):
        recover(ctx, _setback(end), variables)
    elif progress.remembered and not ctx.run.plan.remembered and not _is_dry(ctx):
        _remember(ctx, progress.remembered)
    elif isinstance(end, ev.Replan):
        why = "" if end.why.origin.marked else text_of(end.why)
        told = f"The plan asked for a new one, now that more is known: {why}"
        recover(
            ctx,
            StepFailure(FailureClass.LOOK_ASKED, "The plan needed a look.", told=told),
            variables,
        )
    elif isinstance(end, ev.Ask):
        hand_back(ctx, end.text)
    elif isinstance(end, ev.Refuse):
        stop(ctx, StepFailure(FailureClass.DECLINED, words_of(ctx.run, end.text), said=end.text))
    else:
        answer(ctx, end, variables)


def _is_dry(ctx: DecisionContext) -> bool:
    return ctx.run.start.request.mode == "dry_run"


def _variables(progress: ev.PlanProgress) -> dict[str, Value]:
    return {
        name: value
        for name, value in progress.cursor.scope.items()
        if name not in GIVEN_NAMES and not name.startswith("_")
    }


def _remember(ctx: DecisionContext, values: Mapping[str, Value]) -> None:
    changes = {name: None if v.data is None else dump(v) for name, v in values.items()}
    if len(json.dumps(ctx.run.memory | changes)) <= MAX_MEMORY:
        return ctx.record(e.Remembered(values=changes))
    message = f"Memory holds at most {MAX_MEMORY:,} characters. Forget something first."
    return recover(ctx, StepFailure(FailureClass.EVALUATION_ERROR, message, told=message))


def _result(ctx: DecisionContext, call: ToolCall) -> Result:
    run, site = ctx.run, ctx.site(call)
    dry = _is_dry(ctx)
    if reader := {EXTRACT: extract, DELEGATE: delegate}.get(call.tool):
        return reader(ctx, site, call)
    if call.tool == UNDO:
        if run.undo is None:
            ctx.commands.append(FindUndo())
            return None
        if not dry:
            return undo(ctx, run.undo.writes)
        writes = reversals(ctx, run.undo.writes)
        return (
            writes if isinstance(writes, CallFailure) else finish_dry_run(ctx, writes, is_all=True)
        )
    if not (ctx.rulebook.is_write(call.tool) or site.id in run.writes):
        return read(ctx, site, call)
    proposed = ProposedWrite(site, call)
    if not dry:
        return write(ctx, proposed, lambda: _ahead(ctx, call)[0])
    later, is_all = _ahead(ctx, call)
    return (
        later
        if isinstance(later, CallFailure)
        else finish_dry_run(ctx, [proposed, *later], is_all=is_all)
    )


def _ahead(
    ctx: DecisionContext, current: ToolCall
) -> tuple[list[ProposedWrite] | CallFailure, bool]:
    """The writes after the current one, and whether they are all that the plan will make."""

    def settled(call: ToolCall) -> Result:
        return None if call.step == current.step else _result(ctx, call)

    foresight = ev.foresee(ctx.run.memo.cursors["plan"], settled, ctx.rulebook.is_write)
    if foresight.fault:
        return _setback(foresight.fault).failure, True
    later: list[ProposedWrite] = []
    for call in foresight.writes[1:]:
        if call.tool == UNDO:
            return later, False
        later.append(ProposedWrite(ctx.site(call), call))
    return later, foresight.complete


def _setback(end: ev.CheckFailed | ev.CallFailed | ev.EvaluationFailed) -> StepFailure:
    if isinstance(end, ev.CallFailed):
        return StepFailure.of(end.failure, end.call.step)
    if isinstance(end, ev.EvaluationFailed):
        diagnostic = diagnose(end.code, end.message, end.hint, line=end.line)
        message = f"The plan cannot go on at line {end.line}: {end.message}"
        told = f"{message} {end.hint or ''}"
        return StepFailure(FailureClass.EVALUATION_ERROR, message, None, (diagnostic,), told=told)
    assumed = text_of(end.message)
    told = f"The check at line {end.line} is false" + (
        "." if end.message.origin.marked else f": {assumed}"
    )
    return StepFailure(
        FailureClass.CHECK_FALSE,
        f"I stopped, because this does not hold: {assumed.rstrip('.')}.",
        diagnostics=(diagnose("precondition", told, end.error, line=end.line),),
        checks=(e.Checked(step=None, layer=e.PLAN_CHECK, name=assumed, status="FAIL"),),
        told=f"{told} {end.error or ''}",
        said=end.message,
    )
