"""A write after it is sent: read it back, and look its verdict up in one table."""

from typing import Literal

from sayso.contracts.tool import Tool
from sayso.core import events as e
from sayso.core.approvals import wait
from sayso.core.commands import AcquireLock, CallTool
from sayso.core.context import CallSite, DecisionContext, StepFailure
from sayso.core.end.verdict import stop
from sayso.core.outcomes import MAX_CRASHES, RECOVERY, FailureClass, Status
from sayso.core.selectors import result_of, value_of
from sayso.core.state import ToolCallState, WriteState
from sayso.core.writes.read_back import ReadBackResult, prove, uses
from sayso.language.eval.evaluator import ToolCall, evaluate
from sayso.language.values import Value, dump, record, unknown

Answer = Literal["acknowledged", "error", "missing"]
IN_DOUBT = None

SETTLING: dict[Answer, dict[e.Finding, Status | None]] = {
    "acknowledged": {
        "holds": "PASS",
        "absent": "FAIL",
        "unclear": IN_DOUBT,
        "no_ensure": "UNKNOWN",
    },
    "error": {"holds": "PASS", "absent": "FAIL", "unclear": IN_DOUBT, "no_ensure": IN_DOUBT},
    "missing": {"holds": "PASS", "absent": IN_DOUBT, "unclear": IN_DOUBT, "no_ensure": IN_DOUBT},
}

FIRST_POLL, FIRST_RECHECK = 0.05, 0.5
"""Seconds until the next read-back, within `settle` and in doubt. Each grows with the time gone."""

_DISTURBED: tuple[e.Finding, str] = (
    "unclear",
    "Another write may have changed the same thing, so it cannot be told.",
)
_STAYS_IN_DOUBT = "You say that it did not happen. It stays in doubt until it can be read back."
_SENDER_MAY_WAKE = (
    "The worker that was to send it went silent. If that worker is only frozen, it may still send "
    "it when it wakes, so make sure that it is gone before you say that it did not happen."
)


def settle(ctx: DecisionContext, write: WriteState, *, may_resend: bool) -> None:
    """Works on the open write until it has a verdict, or is left in doubt."""
    exchange, tool = (
        ctx.run.tool_calls_by_id[write.intent.id],
        ctx.rulebook.tools[write.intent.tool],
    )
    if exchange.in_flight:
        pass
    elif exchange.answer and exchange.answer.reply == "unsent" and not write.unaccounted:
        _withdraw_unsent(ctx, write, exchange)
    elif _given_up(ctx, write):
        _leave_in_doubt(ctx, write)
    elif may_resend and _resends(write, exchange, tool):
        _resend(ctx, write, exchange, tool)
    elif write.read_at is None or write.reading is None:
        _read_back(ctx, write, exchange, tool)
    elif write.reading.finding == "not_yet":
        pause = max(FIRST_POLL, (write.read_at - exchange.at) / 2)
        if ctx.reached(min(write.read_at + pause, exchange.at + (tool.contract.settle or 0))):
            _read_back(ctx, write, exchange, tool)
    elif verdict := SETTLING[_answer(write, exchange, write.reading)][write.reading.finding]:
        _close(ctx, write, tool, verdict, _account(write, exchange))
    else:
        _doubt(ctx, write, exchange, tool)


def _withdraw_unsent(ctx: DecisionContext, write: WriteState, exchange: ToolCallState) -> None:
    intent = write.intent
    ctx.record(e.Withdrawn(step=intent.step, note="It never left."))
    if exchange.failures <= len(RECOVERY[FailureClass.TRANSIT].retry_after):
        ctx.recover(CallSite(intent.id, intent.step), FailureClass.TRANSIT, "retry")


def _given_up(ctx: DecisionContext, write: WriteState) -> bool:
    run = ctx.run
    if run.crash_count >= MAX_CRASHES or (write.word and write.word.action == "reject"):
        return True
    return run.waiting is not None and (run.cancelled or ctx.reached(run.waiting.expires_at))


def _answer(write: WriteState, exchange: ToolCallState, reading: e.ReadBack) -> Answer:
    if write.unaccounted and reading.finding == "absent":
        return "missing"  # Whatever the latest attempt was told, an earlier one may yet land.
    if exchange.ok:
        return "acknowledged"
    return "error" if exchange.answer and exchange.answer.reply == "error" else "missing"


def _resends(write: WriteState, exchange: ToolCallState, tool: Tool) -> bool:
    answered = exchange.answer and exchange.answer.reply in ("ok", "error")
    spent = write.sends > len(RECOVERY[FailureClass.ANSWER_LOST].retry_after)
    if write.intent.presumed_call is not None:
        return False
    # After someone else's write, the same arguments would overwrite theirs.
    return tool.contract.idempotent and not (answered or spent or write.reading or write.overtaken)


def _resend(ctx: DecisionContext, write: WriteState, exchange: ToolCallState, tool: Tool) -> None:
    pause = RECOVERY[FailureClass.ANSWER_LOST].retry_after[write.sends - 1]
    if ctx.reached(exchange.at + pause) and _has_turn(ctx, write):
        ctx.recover(CallSite(write.intent.id, write.intent.step), FailureClass.ANSWER_LOST, "retry")
        again = exchange.called.model_copy(update={"attempt": exchange.called.attempt + 1})
        ctx.commands.append(CallTool(again, tool, ctx.setting, write.scope))


def _has_turn(ctx: DecisionContext, write: WriteState) -> bool:
    intent = write.intent
    if ctx.run.claim is None and intent.lock:
        claim = AcquireLock(
            intent.step, intent.id, intent.key, intent.fingerprint, intent.lock, True
        )
        ctx.commands.append(claim)
        return False
    return True


def _read_back(
    ctx: DecisionContext, write: WriteState, exchange: ToolCallState, tool: Tool
) -> None:
    step = write.intent.step
    if not tool.contract.ensure:
        ctx.record(e.ReadBack(step=step, finding="no_ensure", note="It cannot be read back."))
        return
    if not _has_turn(ctx, write):
        return
    scope = dict(write.scope)
    if exchange.ok:
        scope["result"] = value_of(ctx.run, exchange, tool)
    site = CallSite(write.intent.id, step).within(f"after@{write.round}", "after")
    if proof := prove(ctx, site, tool, scope):
        finding, note = _finding(ctx, write, exchange, tool, proof)
        after, found = (None if each is None else dump(each) for each in (proof.after, proof.found))
        reading = e.ReadBack(
            step=step,
            finding=finding,
            note=note,
            after=after,
            found=found,
            unreadable=proof.unreadable,
        )
        ctx.record(reading)


def _finding(
    ctx: DecisionContext,
    write: WriteState,
    exchange: ToolCallState,
    tool: Tool,
    proof: ReadBackResult,
) -> tuple[e.Finding, str]:
    contract = tool.contract
    disturbed = write.overtaken or write.contested
    if uses(ctx, tool, "before") and (write.overtaken or (disturbed and not proof.holds)):
        return _DISTURBED
    if proof.holds:
        keyed, held = uses(ctx, tool, "call"), write.intent.held_already
        if not exchange.ok and (held or (held is None and not keyed)):
            return "unclear", "Things may have been so before, so the read-back proves nothing."
        if not exchange.ok and disturbed and not keyed:
            return _DISTURBED  # What it shows may be the other write's work.
        return "holds", "The read-back shows the change."
    # Only a look that began after `settle` can show that the write is not coming.
    began = ctx.now if write.round_began is None else write.round_began
    if contract.settle is not None and began < exchange.at + contract.settle:
        return "not_yet", "The read-back does not show the change yet."
    if proof.holds is None:
        return "unclear", f"It could not be read back. {proof.trouble}"
    if contract.settle is None:
        return "unclear", "The read-back does not show the change, which may only be slow to show."
    if disturbed:
        return _DISTURBED
    return "absent", "The read-back does not show the change."


def _account(write: WriteState, exchange: ToolCallState) -> str:
    """What is known of a write, in words."""
    answer, tool = exchange.answer, write.intent.tool
    if write.intent.presumed_call is not None:
        said = "It was not sent now, because it seems to have been sent before."
        if write.intent.held_already:
            said = (
                "It was not sent now, because things are already as it would leave them. "
                "If Sayso was restored from a backup, this run may have sent it before."
            )
    elif answer is None:
        said = f"Sayso stopped before {tool} had answered."
    elif answer.reply == "ok":
        said = f"{tool} acknowledged it."
    else:
        what = {"error": "answered with an error", "invalid": "gave an invalid answer"}
        said = (
            f"{tool} {what.get(answer.reply, 'did not answer')}: {answer.error}".rstrip(".") + "."
        )
    return f"{said} {write.reading.note}" if write.reading else said


def _doubt(ctx: DecisionContext, write: WriteState, exchange: ToolCallState, tool: Tool) -> None:
    run, intent, word = ctx.run, write.intent, write.word
    assert write.read_at is not None and write.reading
    denied = word is not None and word.action == "did_not_happen"
    if word and word.action == "happened":
        note = f"{_account(write, exchange)} A person says that it happened."
        _close(ctx, write, tool, "UNKNOWN", note)
    elif denied and not write.reading.unreadable:
        ctx.record(e.Withdrawn(step=intent.step, note="A person says that it did not happen."))
    elif run.cancelled:
        _leave_in_doubt(ctx, write)
    elif not run.waiting:
        ctx.recover(CallSite(intent.id, intent.step), FailureClass.IN_DOUBT, "ask")
        reasons = [_account(write, exchange)]
        reasons += [_STAYS_IN_DOUBT] * denied + [_SENDER_MAY_WAKE] * write.sender_may_wake
        shown = e.ShownStep(
            id=intent.step,
            tool=intent.tool,
            args=intent.args,
            summary=intent.summary,
            reasons=(" ".join(reasons),),
        )
        wait(ctx, "in_doubt", [shown])
    elif tool.contract.ensure and not (write.overtaken and uses(ctx, tool, "before")):
        pause = max(FIRST_RECHECK, (write.read_at - run.waiting_since) / 2)
        if ctx.reached(write.read_at + pause):
            _read_back(ctx, write, exchange, tool)


def _leave_in_doubt(ctx: DecisionContext, write: WriteState) -> None:
    message = "A change is left in doubt: it may or may not have happened."
    stop(ctx, StepFailure(FailureClass.IN_DOUBT, message, write.intent.step))


def _close(ctx: DecisionContext, write: WriteState, tool: Tool, verdict: Status, note: str) -> None:
    intent = write.intent
    if tool.contract.ensure:
        name = tool.contract.ensure.strip()
        ctx.record(e.Checked(step=intent.step, layer=e.ENSURE, name=name, status=verdict))
    undoable = verdict == "PASS" and not (intent.held_already or intent.undoes)
    undo = _undo(ctx, write, tool) if undoable else None
    ctx.record(e.Settled(step=intent.step, verdict=verdict, note=note, undo=undo))


def _undo(ctx: DecisionContext, write: WriteState, tool: Tool) -> e.Undo | None:
    """The call that the contract's `undo` would make, worked out while its inputs are at hand."""
    if not tool.contract.undo:
        return None
    calls: list[ToolCall] = []
    needs_before = "before" in ctx.rulebook.expression(tool.contract.undo).names
    if needs_before and write.intent.presumed_call is not None:
        return None  # Its `before` was read after it had happened.
    result = result_of(ctx.run, write, tool)
    scope: dict[str, Value] = {
        **ctx.setting.names,
        **write.scope,
        "result": unknown() if result is None else result,
    }
    evaluate(ctx.rulebook.expression(tool.contract.undo), scope, calls.append)
    return e.Undo(tool=calls[0].tool, args=dump(record(calls[0].args))) if calls else None
