"""Running the plan: the evaluator says which calls are ready, and then how the plan ended."""

import json
from collections.abc import Mapping
from functools import partial

from sayso.contracts.configuration import GIVEN_NAMES
from sayso.contracts.rulebook import UNDO
from sayso.core import events as e
from sayso.core.commands import FindUndo
from sayso.core.context import Result, Setback, Turn
from sayso.core.end.answer import answer
from sayso.core.end.dry_run import rehearse
from sayso.core.end.verdict import hand_back, stop, words_of
from sayso.core.outcomes import FailureClass
from sayso.core.plan.replan import recover
from sayso.core.request import MAX_MEMORY
from sayso.core.steps.model_steps import delegate, extract
from sayso.core.steps.read_step import read
from sayso.core.writes.preview import Proposed
from sayso.core.writes.send import write
from sayso.core.writes.undo import reversals, undo
from sayso.language.eval import evaluator as ev
from sayso.language.eval.evaluator import Call, Failure
from sayso.language.syntax.tree import DELEGATE, EXTRACT
from sayso.language.values import Value, dump, text_of
from sayso.policy.context import diagnose


def run_plan(turn: Turn) -> None:
    assert turn.run.plan
    progress = turn.advance("plan", turn.run.plan.planned.text, partial(_result, turn))
    end = progress.end
    if end is None:
        return
    variables = _variables(progress)
    if isinstance(end, ev.CheckFailed | ev.CallFailed | ev.Fault):
        recover(turn, _setback(end), variables)
    elif progress.remembered and not turn.run.plan.remembered and not _is_dry(turn):
        _remember(turn, progress.remembered)
    elif isinstance(end, ev.Replan):
        why = "" if end.why.origin.marked else text_of(end.why)
        told = f"The plan asked for a new one, now that more is known: {why}"
        recover(
            turn, Setback(FailureClass.LOOK_ASKED, "The plan needed a look.", told=told), variables
        )
    elif isinstance(end, ev.Ask):
        hand_back(turn, end.text)
    elif isinstance(end, ev.Refuse):
        stop(turn, Setback(FailureClass.DECLINED, words_of(turn.run, end.text), said=end.text))
    else:
        answer(turn, end, variables)


def _is_dry(turn: Turn) -> bool:
    return turn.run.start.request.mode == "dry_run"


def _variables(progress: ev.Progress) -> dict[str, Value]:
    return {
        name: value
        for name, value in progress.cursor.scope.items()
        if name not in GIVEN_NAMES and not name.startswith("_")
    }


def _remember(turn: Turn, values: Mapping[str, Value]) -> None:
    changes = {name: None if v.data is None else dump(v) for name, v in values.items()}
    if len(json.dumps(turn.run.memory | changes)) <= MAX_MEMORY:
        return turn.record(e.Remembered(values=changes))
    message = f"Memory holds at most {MAX_MEMORY:,} characters. Forget something first."
    return recover(turn, Setback(FailureClass.EVALUATION_ERROR, message, told=message))


def _result(turn: Turn, call: Call) -> Result:
    run, site = turn.run, turn.site(call)
    dry = _is_dry(turn)
    if reader := {EXTRACT: extract, DELEGATE: delegate}.get(call.tool):
        return reader(turn, site, call)
    if call.tool == UNDO:
        if run.undo is None:
            turn.commands.append(FindUndo())
            return None
        if not dry:
            return undo(turn, run.undo.writes)
        writes = reversals(turn, run.undo.writes)
        return writes if isinstance(writes, Failure) else rehearse(turn, writes, is_all=True)
    if not (turn.rulebook.is_write(call.tool) or site.id in run.writes):
        return read(turn, site, call)
    proposed = Proposed(site, call)
    if not dry:
        return write(turn, proposed, lambda: _ahead(turn, call)[0])
    later, is_all = _ahead(turn, call)
    return (
        later if isinstance(later, Failure) else rehearse(turn, [proposed, *later], is_all=is_all)
    )


def _ahead(turn: Turn, current: Call) -> tuple[list[Proposed] | Failure, bool]:
    """The writes after the current one, and whether they are all that the plan will make."""

    def settled(call: Call) -> Result:
        return None if call.step == current.step else _result(turn, call)

    foresight = ev.foresee(turn.run.memo.cursors["plan"], settled, turn.rulebook.is_write)
    if foresight.fault:
        return _setback(foresight.fault).failure, True
    later: list[Proposed] = []
    for call in foresight.writes[1:]:
        if call.tool == UNDO:
            return later, False
        later.append(Proposed(turn.site(call), call))
    return later, foresight.complete


def _setback(end: ev.CheckFailed | ev.CallFailed | ev.Fault) -> Setback:
    if isinstance(end, ev.CallFailed):
        return Setback.of(end.failure, end.call.step)
    if isinstance(end, ev.Fault):
        diagnostic = diagnose(end.code, end.message, end.hint, line=end.line)
        message = f"The plan cannot go on at line {end.line}: {end.message}"
        told = f"{message} {end.hint or ''}"
        return Setback(FailureClass.EVALUATION_ERROR, message, None, (diagnostic,), told=told)
    assumed = text_of(end.message)
    told = f"The check at line {end.line} is false" + (
        "." if end.message.origin.marked else f": {assumed}"
    )
    return Setback(
        FailureClass.CHECK_FALSE,
        f"I stopped, because this does not hold: {assumed.rstrip('.')}.",
        diagnostics=(diagnose("precondition", told, end.error, line=end.line),),
        checks=(e.Checked(step=None, layer=e.PLAN_CHECK, name=assumed, status="FAIL"),),
        told=f"{told} {end.error or ''}",
        said=end.message,
    )
