"""The plain tool loop: the model calls tools, reads the results, and says when it is done."""

from typing import Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from sayso.core.models.calls import MalformedReply, json_in
from sayso.evaluation.architectures.baseline import BaselineContext, GaveUp, own_prompt
from sayso.evaluation.attempts import Claim
from sayso.language.eval.evaluator import CallFailure
from sayso.language.values import lift


class _ModelToolCall(BaseModel):
    tool: str
    args: dict[str, Any] = {}


class _ModelToolCalls(BaseModel):
    calls: list[_ModelToolCall] = Field(min_length=1)


class _Finish(BaseModel):
    status: Literal["done", "declined", "failed", "unknown"]
    reply: str = ""


_MOVE: TypeAdapter[_ModelToolCalls | _ModelToolCall | _Finish] = TypeAdapter(
    _ModelToolCalls | _ModelToolCall | _Finish
)
_MISTAKE = 'Reply with one JSON object, with either "calls", or "status" and "reply".'


async def tool_loop(desk: BaselineContext) -> tuple[Claim, str]:
    hands, mistakes = desk.hands, 0
    desk.attempt.replans = None
    messages = [("system", f"{own_prompt('tool_loop')}\n\n{desk.tools}"), ("user", desk.request)]
    while True:
        reply = await desk.ask("planner", messages)
        messages.append(("assistant", reply or "(nothing)"))
        try:
            move = _MOVE.validate_python(json_in(reply))
        except (MalformedReply, ValidationError):
            mistakes += 1
            if mistakes > desk.limits.revisions:
                raise GaveUp("The model's replies were neither calls nor an end.") from None
            messages.append(("user", _MISTAKE))
            continue
        if isinstance(move, _Finish):
            return move.status, move.reply
        if hands.spent:
            raise GaveUp("The tool calls were used up.")
        seen = len(hands.log)
        for call in move.calls if isinstance(move, _ModelToolCalls) else [move]:
            args = {name: lift(value) for name, value in call.args.items()}
            if isinstance(await hands.call(call.tool, args), CallFailure):
                break
        messages.append(("user", "\n".join(hands.log[seen:])))
