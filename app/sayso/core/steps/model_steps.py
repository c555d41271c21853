"""Runs `extract` and `delegate`, in which a model reads data and returns typed fields.

The data may be untrusted. If any of it is, so is everything that the model returns.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sayso.contracts.schemas import Schema
from sayso.core.context import CallSite, DecisionContext, Result, StepFailure
from sayso.core.models.calls import MalformedReply, call_model, json_in
from sayso.core.models.tasks import DelegateTask, ExtractTask
from sayso.core.outcomes import FailureClass
from sayso.core.steps.read_step import read
from sayso.language.eval.evaluator import CallFailure, ToolCall
from sayso.language.syntax.model_steps import field_schema
from sayso.language.syntax.tree import DELEGATE, EXTRACT
from sayso.language.values import Origin, Value, fields, lift, lower, record, text_of
from sayso.policy.past_calls import scalars
from sayso.policy.placeholders import faulty_placeholders, revealed

EXTRACT_TRIES = 2
SPARE_ROUNDS = 3
"""How many replies a delegate may spend on mistakes and its result, on top of its calls."""


def extract(ctx: DecisionContext, site: CallSite, call: ToolCall) -> Result:
    data, instruction, wanted = call.args["data"], call.args["instruction"], _field_types(call)
    task = ExtractTask(data, instruction, wanted)
    untrusted = data.origin.untrusted or instruction.origin.untrusted
    for attempt in range(EXTRACT_TRIES):
        here = site._replace(id=f"{site.id}/{attempt}")
        reply = call_model(ctx, here.id, "reader", task, site.step)
        if not isinstance(reply, str):
            return _pending_or_failed(ctx, reply)
        try:
            return _as_value(ctx, here, _typed(json_in(reply), wanted), untrusted)
        except MalformedReply as malformed:
            task = replace(task, mistake=str(malformed))
    return _no_result(site, "extract")


def delegate(ctx: DecisionContext, site: CallSite, call: ToolCall) -> Result:
    objective, max_calls = call.args["objective"], int(lower(call.args["max_calls"]))
    task = DelegateTask(text_of(call.args["agent"]), objective, _field_types(call), max_calls, ())
    for number in range(max_calls + SPARE_ROUNDS):
        here = site._replace(id=f"{site.id}/{number}")
        reply = call_model(ctx, here.id, "reader", task, site.step)
        if not isinstance(reply, str):
            return _pending_or_failed(ctx, reply)
        untrusted = any(seen.origin.untrusted for seen in (objective, *(r[1] for r in task.rounds)))
        try:
            action = json_in(reply)
            if not (isinstance(action, dict) and "call" in action):
                found = action.get("result", action) if isinstance(action, dict) else action
                return _as_value(ctx, here, _typed(found, task.fields), untrusted)
            outcome = _delegated_read(ctx, here, task, action, untrusted)
            task = replace(task, calls_left=task.calls_left - (here.id in ctx.run.tool_calls))
        except MalformedReply as malformed:
            outcome = lift(str(malformed))
        if not isinstance(outcome, Value):
            return outcome
        task = replace(task, rounds=(*task.rounds, (reply, outcome)))
    return _no_result(site, "delegate")


def _delegated_read(
    ctx: DecisionContext,
    site: CallSite,
    task: DelegateTask,
    action: dict[str, Any],
    untrusted: bool,
) -> Result:
    """Makes the call that a delegate asked for, if it is a read of its agent within budget."""
    name, args = str(action["call"]), action.get("args") or {}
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
    failure = StepFailure.of(result, site.step)
    if failure.failure_class is FailureClass.TOOL_BUDGET:
        return result
    if site.id not in ctx.run.tool_calls:
        return _refuse(ctx, site, failure)
    return lift(failure.message, Origin(untrusted=True))


def _refuse(ctx: DecisionContext, site: CallSite, why: StepFailure) -> Result:
    """Journals a refusal, so that a later result cannot ground the call and change the prompt."""
    ctx.record(replace(why, step=site.step).as_event("refuse", id=site.id))
    return _pending_or_failed(ctx, None)


def _field_types(call: ToolCall) -> dict[str, str]:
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
    """Marks only the values, because the field names come from the plan or a schema."""
    origin, call = Origin(frozenset({site.step}), untrusted), ctx.run.model_calls[site.id]
    shown = [each.content for each in call.prompted.prompt if each.role == "user"]
    texts = scalars(list(data.values()), keys=True)
    if any(any(faulty_placeholders(str(text), call.vault, shown)) for text in texts):
        message = "Use only placeholders that you were shown, exactly as they were written."
        raise MalformedReply(message)
    return record({name: revealed(part, call.vault, origin) for name, part in data.items()})


def _pending_or_failed(ctx: DecisionContext, failure: StepFailure | None) -> CallFailure | None:
    ctx.pending |= failure is None
    return failure.as_result() if failure else None


def _no_result(site: CallSite, what: str) -> CallFailure:
    message = f"The reader model gave no usable result for {what}()."
    return StepFailure.safe(FailureClass.INVALID_ANSWER, message, site.step).as_result()


MODEL_STEPS = {EXTRACT: extract, DELEGATE: delegate}
