"""Runs the plan: makes the calls that the evaluator says are ready, then acts on how it ended."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from sayso.contracts.configuration import GIVEN_NAMES
from sayso.core import events as e
from sayso.core.commands import FindUndo
from sayso.core.context import DecisionContext, Result, StepFailure
from sayso.core.end.answer import answer
from sayso.core.end.dry_run import finish_dry_run
from sayso.core.end.verdict import ask_user, plan_reply, stop
from sayso.core.outcomes import FailureClass
from sayso.core.plan.replan import recover
from sayso.core.request import MAX_MEMORY_CHARACTERS
from sayso.core.steps.gateway_call import may_proceed
from sayso.core.steps.model_steps import MODEL_STEPS
from sayso.core.steps.read_step import read
from sayso.core.writes.preview import ProposedWrite
from sayso.core.writes.send import write
from sayso.core.writes.undo import reversals, undo
from sayso.language.eval import evaluator as ev
from sayso.language.eval.evaluator import CallFailure, ToolCall
from sayso.language.syntax.tree import NOW, UNDO
from sayso.language.values import Now, Value, dump, text_of
from sayso.policy.context import diagnose


def run_plan(ctx: DecisionContext) -> None:
    progress = ctx.advance("plan", ctx.run.planned.text, partial(_result, ctx))
    end = progress.end
    if end is None:
        return
    scope = progress.cursor.scope.items()
    variables = {name: v for name, v in scope if not (name in GIVEN_NAMES or name.startswith("_"))}
    if isinstance(variables.get(NOW), Now):
        del variables[NOW]
    if isinstance(end, ev.CheckFailed | ev.CallFailed | ev.EvaluationFailed):
        recover(ctx, _failure_of(end), variables)
    elif progress.remembered and not ctx.run.current_plan.remembered and not ctx.is_dry_run:
        _remember(ctx, progress.remembered)
    elif isinstance(end, ev.Replan):
        reason = "" if end.why.origin.marked else text_of(end.why)
        why = f"The plan asked for a new one, now that more is known: {reason}"
        message = "The plan needed a look."
        recover(ctx, StepFailure(FailureClass.LOOK_ASKED, message, planner_message=why), variables)
    elif isinstance(end, ev.Ask):
        ask_user(ctx, end.text)
    elif isinstance(end, ev.Refuse):
        text = plan_reply(ctx.run, end.text)
        stop(ctx, StepFailure(FailureClass.DECLINED, text, plan_message=end.text))
    else:
        answer(ctx, end, variables)


def _remember(ctx: DecisionContext, values: Mapping[str, Value]) -> None:
    changes = {name: None if v.data is None else dump(v) for name, v in values.items()}
    if len(json.dumps(ctx.run.memory | changes)) <= MAX_MEMORY_CHARACTERS:
        return ctx.record(e.Remembered(values=changes))
    message = f"Memory holds at most {MAX_MEMORY_CHARACTERS:,} characters. Forget something first."
    return recover(ctx, StepFailure.safe(FailureClass.EVALUATION_ERROR, message, None))


def _result(ctx: DecisionContext, call: ToolCall) -> Result:
    """Hands one of the plan's calls to the code for its kind of step."""
    site = ctx.site(call)
    if call.tool in MODEL_STEPS:
        return MODEL_STEPS[call.tool](ctx, site, call)
    if call.tool == UNDO:
        if ctx.run.undo is None:
            ctx.commands.append(FindUndo())
            return None
        if ctx.is_dry_run:
            return finish_dry_run(ctx, reversals(ctx, ctx.run.undo.writes), is_all=True)
        return undo(ctx, ctx.run.undo.writes)
    if not may_proceed(ctx, site, call):
        return None
    if not (ctx.rulebook.is_write(call.tool) or site.id in ctx.run.writes):
        return read(ctx, site, call)
    proposed = ProposedWrite(site, call)
    if not ctx.is_dry_run:
        return write(ctx, proposed, lambda: _later_writes(ctx, call)[0])
    later, is_all = _later_writes(ctx, call)
    writes = later if isinstance(later, CallFailure) else [proposed, *later]
    return finish_dry_run(ctx, writes, is_all=is_all)


def _later_writes(
    ctx: DecisionContext, current: ToolCall
) -> tuple[list[ProposedWrite] | CallFailure, bool]:
    """Returns the writes after the current one, and whether the plan will make no others."""

    def results(call: ToolCall) -> Result:
        return None if call.step == current.step else _result(ctx, call)

    lookahead = ev.look_ahead(
        ctx.run.memo.cursors["plan"], results, ctx.rulebook.is_write, ctx.time_after
    )
    if lookahead.error:
        return _failure_of(lookahead.error).as_result(), True
    later: list[ProposedWrite] = []
    for call in lookahead.writes[1:]:
        if call.tool == UNDO:
            return later, False
        later.append(ProposedWrite(ctx.site(call), call))
    return later, lookahead.complete


def _failure_of(end: ev.CheckFailed | ev.CallFailed | ev.EvaluationFailed) -> StepFailure:
    if isinstance(end, ev.CallFailed):
        return StepFailure.of(end.failure, end.call.step)
    if isinstance(end, ev.EvaluationFailed):
        diagnostic = diagnose(end.code, end.message, end.hint, line=end.line)
        message = f"The plan cannot go on at line {end.line}: {end.message}"
        failure = StepFailure(FailureClass.EVALUATION_ERROR, message, None, (diagnostic,))
        return replace(failure, planner_message=f"{message} {end.hint or ''}")
    assumed = text_of(end.message)
    detail = "." if end.message.origin.marked else f": {assumed}"
    why = f"The check at line {end.line} is false{detail}"
    return StepFailure(
        FailureClass.CHECK_FALSE,
        f"I stopped, because this does not hold: {assumed.rstrip('.')}.",
        diagnostics=(diagnose("precondition", why, end.error, line=end.line),),
        checks=(e.Checked(step=None, layer=e.PLAN_CHECK, name=assumed, status="FAIL"),),
        planner_message=f"{why} {end.error or ''}",
        plan_message=end.message,
    )
