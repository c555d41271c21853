"""`extract` and `delegate`: a model reads data, untrusted text too, and hands back typed fields.

Whatever it hands back is as untrusted as anything that it read.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sayso.contracts.schemas import Schema
from sayso.core import events as e
from sayso.core.context import CallSite, DecisionContext, Result, StepFailure
from sayso.core.models.calls import MalformedReply, call_model, json_in
from sayso.core.models.tasks import DelegateTask, ExtractTask
from sayso.core.outcomes import FailureClass
from sayso.core.steps.read_step import read
from sayso.language.eval.evaluator import CallFailure, ToolCall
from sayso.language.syntax.field_types import field_schema
from sayso.language.values import Origin, Value, fields, lift, lower, record, text_of
from sayso.policy.past_calls import scalars
from sayso.policy.placeholders import faulty_placeholders, revealed

EXTRACT_TRIES = 2
SPARE_ROUNDS = 3
"""Replies that a delegate may spend on mistakes and on its result, beside its calls."""


def extract(ctx: DecisionContext, site: CallSite, call: ToolCall) -> Result:
    data, instruction, wanted = call.args["data"], call.args["instruction"], _wanted(call)
    task = ExtractTask(data, instruction, wanted)
    untrusted = data.origin.untrusted or instruction.origin.untrusted
    for attempt in range(EXTRACT_TRIES):
        here = site._replace(id=f"{site.id}/{attempt}")
        reply = call_model(ctx, here.id, "reader", task, site.step)
        if not isinstance(reply, str):
            return _interrupted(ctx, reply)
        try:
            return _as_value(ctx, here, _typed(json_in(reply), wanted), untrusted)
        except MalformedReply as malformed:
            task = replace(task, mistake=str(malformed))
    return _no_result(site, "extract")


def delegate(ctx: DecisionContext, site: CallSite, call: ToolCall) -> Result:
    objective, most = call.args["objective"], int(lower(call.args["max_calls"]))
    task = DelegateTask(text_of(call.args["agent"]), objective, _wanted(call), most, ())
    for number in range(most + SPARE_ROUNDS):
        here = site._replace(id=f"{site.id}/{number}")
        reply = call_model(ctx, here.id, "reader", task, site.step)
        if not isinstance(reply, str):
            return _interrupted(ctx, reply)
        untrusted = any(seen.origin.untrusted for seen in (objective, *(r[1] for r in task.rounds)))
        try:
            move = json_in(reply)
            if not (isinstance(move, dict) and "call" in move):
                found = move.get("result", move) if isinstance(move, dict) else move
                return _as_value(ctx, here, _typed(found, task.fields), untrusted)
            outcome = _within_envelope(ctx, here, task, move, untrusted)
            task = replace(task, calls_left=task.calls_left - (here.id in ctx.run.tool_calls_by_id))
        except MalformedReply as malformed:
            outcome = lift(str(malformed))
        if not isinstance(outcome, Value):
            return outcome
        task = replace(task, rounds=(*task.rounds, (reply, outcome)))
    return _no_result(site, "delegate")


def _within_envelope(
    ctx: DecisionContext, site: CallSite, task: DelegateTask, move: dict[str, Any], untrusted: bool
) -> Result:
    name, args = str(move["call"]), move.get("args") or {}
    tool = ctx.rulebook.tools.get(name if "." in name else f"{task.agent}.{name}")
    if not isinstance(args, dict):
        raise MalformedReply("args must be an object.")
    if refusal := ctx.run.refusals.get(site.id):
        if refusal.failure_class is FailureClass.DRIFT:
            return lift("Refused: that call is outside what you were given, or you have none left.")
        return lift(refusal.message, Origin(untrusted=True))
    if tool is None or tool.agent != task.agent or tool.is_write or task.calls_left < 1:
        return _refuse(ctx, site, StepFailure(FailureClass.DRIFT, ""))
    values = fields(_as_value(ctx, site, args, untrusted))
    result = read(ctx, site, ToolCall(site.step, tool.name, values, site.line or 0))
    if not isinstance(result, CallFailure):
        return result
    setback = StepFailure.of(result, site.step)
    if setback.failure_class is FailureClass.TOOL_BUDGET:
        return result
    if site.id not in ctx.run.tool_calls_by_id:
        return _refuse(ctx, site, setback)
    return lift(setback.message, Origin(untrusted=True))


def _refuse(ctx: DecisionContext, site: CallSite, why: StepFailure) -> Result:
    """Journaled, or a later result could ground the call and so rewrite what the model has seen."""
    ctx.record(
        e.Recovered(
            step=site.step,
            id=site.id,
            failure_class=why.failure_class,
            action="refuse",
            message=why.message,
            diagnostics=why.diagnostics,
        )
    )
    return _interrupted(ctx, None)


def _wanted(call: ToolCall) -> dict[str, str]:
    return {name: text_of(kind) for name, kind in fields(call.args["fields"]).items()}


def _typed(data: Any, wanted: Mapping[str, str]) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise MalformedReply("Your reply was not one JSON object.")
    found = {name: data.get(name) for name in wanted}
    for name, kind in wanted.items():
        if Schema(field_schema(kind)).mismatches(found[name]):
            raise MalformedReply(f"The field {name} must be there, and be of type {kind}.")
    return found


def _as_value(ctx: DecisionContext, site: CallSite, data: dict[str, Any], untrusted: bool) -> Value:
    """The names of the fields are the plan's or a schema's own, so they carry no marks."""
    origin, asked = Origin(frozenset({site.step}), untrusted), ctx.run.model_calls_by_id[site.id]
    vault, shown = (
        asked.vault,
        [each.content for each in asked.prompted.prompt if each.role == "user"],
    )
    texts = scalars(list(data.values()), keys=True)
    if any(any(faulty_placeholders(str(text), vault, shown)) for text in texts):
        raise MalformedReply(
            "Use only placeholders that you were shown, exactly as they were written."
        )
    return record({name: revealed(part, vault, origin) for name, part in data.items()})


def _interrupted(ctx: DecisionContext, setback: StepFailure | None) -> CallFailure | None:
    ctx.pending |= setback is None
    return setback.failure if setback else None


def _no_result(site: CallSite, what: str) -> CallFailure:
    message = f"The reader model gave no usable result for {what}()."
    return StepFailure(FailureClass.INVALID_ANSWER, message, site.step, told=message).failure
