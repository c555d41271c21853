"""The tool-loop baseline: the model calls tools, reads the results, and says when it is done."""

from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from sayso.core.models.calls import MalformedReply, json_in
from sayso.evaluation.architectures.baseline import BaselineContext, GaveUp, baseline_prompt
from sayso.evaluation.scores import Claim
from sayso.language.eval.evaluator import CallFailure
from sayso.language.values import lift


class _ModelToolCall(BaseModel):
    tool: str
    args: dict[str, Any] = {}


class _ModelToolCalls(BaseModel):
    calls: list[_ModelToolCall] = Field(min_length=1)


class _Finish(BaseModel):
    status: Claim
    reply: str = ""


_Action = _ModelToolCalls | _ModelToolCall | _Finish
_ACTION = TypeAdapter[_Action](_Action)
_FORMAT_REMINDER = 'Reply with one JSON object, with either "calls", or "status" and "reply".'


async def tool_loop(context: BaselineContext) -> tuple[Claim, str]:
    executor, mistakes = context.executor, 0
    context.attempt.replans = None
    system = f"{baseline_prompt('tool_loop')}\n\n{context.tools}"
    messages = [("system", system), ("user", context.request)]
    while True:
        reply = await context.ask("planner", messages)
        messages.append(("assistant", reply or "(nothing)"))
        try:
            action = _ACTION.validate_python(json_in(reply))
        except (MalformedReply, ValidationError):
            mistakes += 1
            if mistakes > context.limits.revisions:
                raise GaveUp("The model's replies were neither calls nor an end.") from None
            messages.append(("user", _FORMAT_REMINDER))
            continue
        if isinstance(action, _Finish):
            return action.status, action.reply
        if executor.out_of_calls:
            raise GaveUp("The tool calls were used up.")
        seen = len(executor.log)
        for call in action.calls if isinstance(action, _ModelToolCalls) else [action]:
            args = {name: lift(value) for name, value in call.args.items()}
            if isinstance(await executor.call(call.tool, args), CallFailure):
                break
        messages.append(("user", "\n".join(executor.log[seen:])))
