"""From a server's reply to a result: read it, validate it, and hold it to `expect`."""

from collections.abc import Iterable
from typing import Any

from sayso.contracts.content_blocks import may_be_row, mismatch, result_in
from sayso.contracts.messages import ReplyKind, ResultMarks, ToolReply
from sayso.core import events as e
from sayso.core.commands import CallTool
from sayso.language.eval.evaluator import CallFailure
from sayso.language.values import Origin, TooLarge, Value, lift, lower
from sayso.policy.marks.results import marks_of, personal_in_error, to_mask, with_marks
from sayso.privacy.screening import Detect, Screen, nothing

MAX_ERROR = 2000
_NO_MARKS = ResultMarks()


class _InvalidResult(Exception):
    pass


def receive(
    send: CallTool,
    reply: ToolReply,
    ms: float,
    detect: Detect = nothing,
    *,
    already_read: bool = False,
) -> list[e.Event]:
    """With `already_read`, the reply's structured content is a result from a journal."""
    screen, contract = Screen(detect, send.setting.rulebook.id_fields), send.tool.contract
    args = send.scope.get("args", lift(None))
    screen.sent(args, send.tool.personal_arguments)

    def answered(
        kind: ReplyKind,
        result: Any = None,
        error: str | None = None,
        marks: ResultMarks = _NO_MARKS,
    ) -> e.Answered:
        error = error and screen(error)[:MAX_ERROR]
        if error and kind == "error":
            declare(personal_in_error(send.tool, error, args))
        return e.Answered(
            step=send.called.step,
            id=send.called.id,
            reply=kind,
            result=result,
            error=error,
            ms=ms,
            personal=screen.found,
            marks=marks,
        )

    def declare(texts: Iterable[str]) -> None:
        for text in dict.fromkeys(texts):
            screen.declare(lift(text, Origin(personal=True)))

    if reply.kind != "ok":
        return [answered(reply.kind, error=reply.text or "no reason was given")]
    try:
        result = screen(arrived := reply.structured if already_read else _result(send, reply))
        id_fields = send.setting.rulebook.id_fields
        marks = marks_of(send.tool, result, reply.text, args, send.written, id_fields)
        marks = marks.model_copy(update={"maybe_row": may_be_row(reply, send.tool, result)})
        declare(to_mask(send.tool, result, marks, args, detect))
        if result == arrived and not (contract.personal or contract.expect):
            return [answered("ok", result, marks=marks)]  # There is nothing left to look for in it.
        value = send.tool.result_value(result, send.called.step)
    except (_InvalidResult, TooLarge) as problem:
        return [answered("invalid", error=str(problem))]
    screen.declare(value)
    checks = _expectations(send, with_marks(value, marks)) if contract.expect else []
    if unmet := [check.name for check in checks if check.status == "FAIL"]:
        # The result stays in the journal as evidence, but only a valid one is ever handed on.
        return [answered("invalid", result, f"expected that {' and '.join(unmet)}"), *checks]
    shown = [] if send.called.by_contract and not send.tool.is_write else checks
    return [answered("ok", result, marks=marks), *shown]


def _result(send: CallTool, reply: ToolReply) -> Any:
    tool = send.tool
    if tool.contract.parse:
        text = lift(reply.text, Origin(untrusted=True))  # So that no error message quotes it.
        parsed = send.setting.value(tool.contract.parse, {"text": text})
        if isinstance(parsed, CallFailure):
            raise _InvalidResult(f"its text could not be parsed: {parsed.message}")
        problem = mismatch(result := lower(parsed), tool.output)
    else:
        result, problem = result_in(reply, tool)
    lift(result)  # Refuses what is too large or too deep for a plan to hold.
    if problem:
        raise _InvalidResult(f"it does not fit the tool's schema: {problem}")
    return result


def _expectations(send: CallTool, result: Value) -> list[e.Checked]:
    expect, step = send.tool.contract.expect, send.called.step
    scope = {**send.scope, "result": result}
    return [
        e.Checked(
            step=step,
            layer=e.EXPECT,
            name=message,
            status="PASS" if send.setting.holds(source, scope, error=False) else "FAIL",
        )
        for message, source in expect.items()
    ]
