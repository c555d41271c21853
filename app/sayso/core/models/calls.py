"""Asking a model, and finding the plan or the JSON in what it says. A reply is only ever data."""

import json
import re
import textwrap
from typing import Any

from sayso.core import events as e
from sayso.core.commands import CallModel
from sayso.core.context import DecisionContext, StepFailure
from sayso.core.models.tasks import Task
from sayso.core.outcomes import FailureClass
from sayso.core.state import RunState
from sayso.language.values import TooLarge, lift

MAX_IN_FLIGHT = 16
"""Model calls of one run."""
LARGEST_CALL = 70_000
"""Tokens, assumed until a call has been counted: the longest prompt for a reader, and reply."""

_REASONING = re.compile(r"<(think|thinking|reasoning)>.*?(</\1>|\Z)", re.DOTALL)
_FENCE = re.compile(r"^[ \t]*```+[ \t]*[\w+-]*[ \t]*\r?$", re.MULTILINE)


class MalformedReply(Exception):
    """Its text is for the model, and quotes nothing of the reply."""


def call_model(
    ctx: DecisionContext, name: str, role: str, task: Task, step: str | None = None
) -> str | StepFailure | None:
    """The reply. It is journaled under `name`, so a resumed run does not ask again."""
    asked = ctx.run.model_calls_by_id.get(name)
    if asked and asked.reply:
        if asked.reply.error is None:
            return asked.reply.text
        message = f"The {role} model could not answer: {asked.reply.error.rstrip('.')}."
        return StepFailure(FailureClass.MODEL_ERROR, message, step)
    if asked is None or asked.interrupted:
        under_way = len(ctx.run.spending.in_flight)
        under_way += sum(isinstance(command, CallModel) for command in ctx.commands)
        if under_way and step and not _has_room_for(ctx, under_way + 1):
            return None
        if setback := over_budget(ctx):
            return setback
        ctx.commands.append(CallModel(name, role, task, step))
    return None


def over_budget(ctx: DecisionContext) -> StepFailure | None:
    run, limits = ctx.run, ctx.limits
    if run.cost_usd and run.cost_usd >= limits.cost_usd:
        spent = f"${limits.cost_usd:g}"
    elif run.spending.tokens >= limits.tokens:
        spent = f"{limits.tokens:,} tokens"
    else:
        return None
    return StepFailure(FailureClass.COST_BUDGET, f"The run used up its {spent} for models.")


def _has_room_for(ctx: DecisionContext, calls: int) -> bool:
    """Whether that many may run side by side, if each is as large as the largest so far."""
    run, limits, spending = ctx.run, ctx.limits, ctx.run.spending
    tokens = spending.tokens + calls * (spending.most_tokens or LARGEST_CALL)
    usd = run.cost_usd + calls * spending.most_usd
    return calls <= MAX_IN_FLIGHT and tokens <= limits.tokens and usd <= limits.cost_usd


def unpriced_calls(run: RunState) -> int:
    """Those with no price, and those that the run ended without waiting for."""
    calls = run.model_calls_by_id.values()
    return sum(each.reply.cost_usd is None if each.reply else bool(run.end) for each in calls)


def is_judging_results(run: RunState) -> bool:
    """The plan has made its writes and come to its end, and nothing but the critic objects."""
    objected_only = all(each.failure_class is FailureClass.RESULT_CRITICISED for each in run.wanted)
    return (
        bool(run.writes) and objected_only and critique_id(run, "results") in run.model_calls_by_id
    )


def critique_id(run: RunState, stage: e.Stage) -> str:
    return f"v{run.version}/critic/{stage}"


def plan_in(reply: str) -> str:
    blocks = _blocks(reply)
    if not blocks:
        raise MalformedReply("Your reply had no plan. Put the plan in one ```python block.")
    if len(blocks) > 1:
        raise MalformedReply(
            "Your reply had several code blocks. Put the whole plan in exactly one."
        )
    return blocks[0]


def json_in(reply: str) -> Any:
    """The first JSON object or list of the reply's last code block, else of its text."""
    text = (_blocks(reply) or [_without_reasoning(reply)])[-1]
    start = min((at for mark in "{[" if (at := text.find(mark)) >= 0), default=0)
    try:
        data, _ = json.JSONDecoder().raw_decode(text, start)
        json.dumps(data, allow_nan=False, ensure_ascii=False).encode()  # No half of a pair.
        lift(data)
    except (ValueError, RecursionError, TooLarge):
        raise MalformedReply("Your reply was not one JSON object.") from None
    return data


def _without_reasoning(reply: str) -> str:
    # Some servers drop the opening tag.
    return _REASONING.sub("", reply).rpartition("</think>")[2]


def _blocks(reply: str) -> list[str]:
    text = re.sub(
        r"(?<=[^\s`])[ \t]*(```\w*)[ \t]*$", r"\n\1", _without_reasoning(reply), flags=re.M
    )
    parts = _FENCE.split(text)
    if len(parts) % 2 == 0:
        raise MalformedReply("Your reply was cut off inside a code block. Write less.")
    blocks = (textwrap.dedent(part).strip("\r\n") for part in parts[1::2])
    return list(dict.fromkeys(block for block in blocks if block.strip()))
