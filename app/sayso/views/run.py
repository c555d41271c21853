"""A run as a client sees it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from sayso.contracts.rulebook import UNDO
from sayso.core import events as e
from sayso.core.end.changes import status_of, tally
from sayso.core.models.calls import unpriced_calls
from sayso.core.outcomes import FailureClass
from sayso.core.selectors import goal_of, may_undo
from sayso.core.state import RunState, ToolCallState, WriteState
from sayso.core.writes.preview import base_step
from sayso.language.diagnostics import Diagnostic
from sayso.language.syntax.parser import identifier
from sayso.language.values import load, lower
from sayso.views import schemas
from sayso.views.schemas import StepStatus
from sayso.views.viewer import Viewer

_WRITE_STATUS: dict[str, StepStatus] = {"PASS": "done", "FAIL": "failed", "UNKNOWN": "unknown"}
_MOST_TELLING_FIRST: tuple[StepStatus, ...] = ("running", "unknown", "failed", "done")


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def failure_class_of(run: RunState) -> FailureClass | None:
    if run.end and run.open_write:
        return FailureClass.IN_DOUBT
    return run.stops[0].failure_class if run.stops else None


def run_view(run: RunState, reader: Viewer) -> schemas.RunView:
    start, end, masked = run.start, run.end, reader.masked
    verdict = end and end.verdict
    if verdict:
        checks = tuple(check_view(check, reader) for check in verdict.checks)
        missing = tuple(masked(verdict.missing_checks))
        verdict = verdict.model_copy(update={"checks": checks, "missing_checks": missing})
    goal = goal_of(run)
    return schemas.RunView(
        id=run.id,
        conversation_id=start.conversation_id,
        user=start.user.id,
        created_at=moment(run.began),
        seq=run.seq,
        status=run.status,
        mode=start.request.mode,
        outcome=end.outcome if end else None,
        failure_class=failure_class_of(run),
        answer=masked(run.answer) if end else None,
        shown=masked(end.shown) if end else [],
        goal=schemas.GoalView(
            intent=masked(start.request.intent),
            constraints=masked(goal.constraints),
            limits=goal.limits,
            success=masked(goal.success),
        ),
        plan=plan_view(run, reader),
        diagnostics=diagnostics_view(run.diagnostics, reader),
        waiting=waiting_view(run.waiting, reader) if run.waiting else None,
        effects=[effect_view(run, write, reader) for write in run.writes.values()],
        not_tried=_not_tried(end.not_tried, reader) if end and end.not_tried else None,
        changes=tally(run, end.not_tried if end else None),
        preview=[asked_view(step, masked) for step in end.preview] if end else [],
        verdict=verdict or None,
        usage=_usage(run),
        trace_id=start.trace_id,
    )


def _not_tried(left: e.NotTried, reader: Viewer) -> schemas.NotTriedView:
    writes = [
        schemas.UntriedView(
            step=each.step,
            tool=each.tool,
            args=reader.masked(each.args),
            summary=reader.masked(each.summary),
        )
        for each in left.writes
    ]
    return schemas.NotTriedView(count=left.count, more=left.more, writes=writes)


def _usage(run: RunState) -> schemas.Usage:
    measures = {"model", "input_tokens", "output_tokens", "cost_usd", "ms"}
    models = [
        schemas.ModelCall(role=each.prompted.model_role, **each.reply.model_dump(include=measures))
        for each in run.model_calls_by_id.values()
        if each.reply
    ]
    return schemas.Usage(
        tool_calls=run.steps_called,
        all_calls=sum(each.called.attempt for each in run.tool_calls_by_id.values()),
        seconds=round(run.at - run.began - run.idle, 3),
        model_calls=len(models),
        input_tokens=sum(each.input_tokens for each in models),
        output_tokens=sum(each.output_tokens for each in models),
        cost_usd=run.cost_usd,
        unpriced_calls=unpriced_calls(run),
        models=models,
    )


def check_view(check: e.Checked, reader: Viewer) -> e.Checked:
    return check.model_copy(update={"name": reader.masked(check.name)})


def diagnostics_view(diagnostics: Iterable[Diagnostic], reader: Viewer) -> list[Diagnostic]:
    return [
        replace(each, message=reader.masked(each.message), hint=reader.masked(each.hint))
        for each in diagnostics
    ]


def plan_view(run: RunState, reader: Viewer) -> schemas.PlanView | None:
    if run.plan is None:
        return None
    planned, made = run.plan.planned, _exchanges_by_step(run)
    shown = {
        each.id: each.args
        for each in (run.end.preview if run.end else run.waiting.steps if run.waiting else ())
    }
    steps = []
    for step in planned.steps:
        args, tool_calls_by_id = shown.get(step.id) or step.args, made.get(step.id, [])
        if len(tool_calls_by_id) == 1:
            sent = {
                identifier(name): value for name, value in tool_calls_by_id[0].called.args.items()
            }
            args = {name: sent.get(name, value) for name, value in args.items()}
        details = vars(step) | {"args": reader.masked(args)}
        steps.append(schemas.StepView(**details, status=_status(run, step, tool_calls_by_id)))
    text = reader.masked(planned.text)
    return schemas.PlanView(version=planned.version, source=planned.source, text=text, steps=steps)


def _exchanges_by_step(run: RunState) -> dict[str, list[ToolCallState]]:
    found: dict[str, list[ToolCallState]] = {}
    for call_id, exchange in run.tool_calls_by_id.items():
        step = exchange.called.step
        if call_id == f"v{run.version}/{step}" and (call_id in run.writes or not exchange.is_write):
            found.setdefault(base_step(step), []).append(exchange)
    return found


def _status(
    run: RunState, step: e.PlannedStep, tool_calls_by_id: list[ToolCallState]
) -> StepStatus:
    assert run.plan
    waiting, end = run.waiting, run.end
    if waiting and waiting.wait == "approval" and _among(step, (s.id for s in waiting.steps)):
        return "waiting"
    asked = [
        c for c in run.model_calls_by_id.values() if c.prompted.id.startswith(f"v{run.version}/")
    ]
    if asked := [each for each in asked if _among(step, [each.prompted.step or ""])]:
        stopped = _among(step, (stop.step or "" for stop in run.stops))
        return "failed" if stopped else "done" if all(c.reply for c in asked) else "running"
    if step.tool == UNDO:
        undoing = (write.intent.id for write in run.writes.values() if write.intent.undoes)
        tool_calls_by_id = [
            run.tool_calls_by_id[call_id] for call_id in undoing if call_id in run.tool_calls_by_id
        ]
    if statuses := {_call_status(run, exchange) for exchange in tool_calls_by_id}:
        return next(status for status in _MOST_TELLING_FIRST if status in statuses)
    if _among(step, (call_id.partition("/")[2] for call_id in run.plan.reused)):
        return "reused"
    if _among(step, (stop.step or "" for stop in run.stops)):
        return "failed"
    if end:
        return "planned" if _among(step, (each.id for each in end.preview)) else "skipped"
    return "pending"


def _among(step: e.PlannedStep, steps: Iterable[str]) -> bool:
    return step.id in map(base_step, steps)


def _call_status(run: RunState, exchange: ToolCallState) -> StepStatus:
    if write := run.writes.get(exchange.called.id):
        busy = not write.settled and run.status == "running"
        return "running" if busy else _WRITE_STATUS[status_of(write)]
    prefix = f"{exchange.called.id}/fallback"
    stand_ins = (each for name, each in run.tool_calls_by_id.items() if name.startswith(prefix))
    if exchange.ok or (exchange.falling_back and any(each.ok for each in stand_ins)):
        return "done"
    refused = exchange.answer and exchange.answer.reply in ("error", "invalid")
    return "failed" if refused or run.end else "running"


def asked_view(step: e.ShownStep, masked: Callable[[Any], Any]) -> schemas.AskedStep:
    return schemas.AskedStep(
        id=step.id,
        tool=step.tool,
        args=masked(step.args),
        summary=masked(step.summary),
        reasons=masked(step.reasons),
        origins=step.origins,
        undoable=step.undoable,
    )


def waiting_view(waiting: e.Waiting, reader: Viewer) -> schemas.WaitingView:
    masked = (lambda data: data) if reader.is_asked(waiting) else reader.masked
    return schemas.WaitingView(
        kind=waiting.wait,
        digest=waiting.digest,
        by=waiting.by,
        expires_at=moment(waiting.expires_at),
        steps=[asked_view(step, masked) for step in waiting.steps],
        findings=reader.masked([each.model_dump() for each in waiting.findings]),
        reason=waiting.reason,
    )


def effect_view(run: RunState, write: WriteState, reader: Viewer) -> schemas.EffectView:
    intent, settled, reading = write.intent, write.settled, write.reading
    note = settled.note if settled else reading.note if reading else "It has not been read back."
    evidence = schemas.Evidence(note=reader.masked(note))
    if reader.may_see_reads_of(run, intent.id):
        evidence.before = reader.masked(lower(write.scope["before"]))
        if reading and reading.after is not None:
            evidence.after = reader.masked(lower(load(reading.after)))
    undone = intent.key in reader.undone or any(
        other.intent.undoes == intent.key and status_of(other) == "PASS"
        for other in run.writes.values()
    )
    requester = reader.user if reader.is_requester else run.authority.user
    undoable = may_undo(write, reader.rulebook, reader.rulebook.permissions(requester))
    return schemas.EffectView(
        step=intent.step,
        tool=intent.tool,
        args=reader.masked(intent.args),
        summary=reader.masked(intent.summary),
        verdict=status_of(write),
        evidence=evidence,
        undoable=undoable and not undone,
        undone=undone,
    )
