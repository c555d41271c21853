"""What an agent is told about a call: the server's own result, or an error that it can act on."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from sayso.contracts.server_content import (
    block_with_text,
    json_in,
    text_block,
    text_of_block,
    with_same_files,
)
from sayso.contracts.tool import Tool
from sayso.core.outcomes import FailureClass, Outcome
from sayso.core.state import RunState, WriteState
from sayso.language.values import load, lower
from sayso.policy.past_calls import scalars
from sayso.privacy.vault import DECLARED, Reach, Vault
from sayso.runtime.gateway.retries import is_known_to_be_done

REPEAT_OF = "sayso_repeat_of"
_SHORT = 4  # Characters.
_READ_FAILURES = (FailureClass.TOOL_ERROR, FailureClass.INVALID_ANSWER, FailureClass.TRANSIT)
_NO_RETRY = "Do not send it again: only a person can decide that."
_CORRECT_IT = (
    "If the error shows that the arguments were wrong, and a read shows that nothing changed, "
    "withdraw this call with sayso__cancel and make a corrected one."
)
_ADVICE = {
    Outcome.REJECTED: "Do not try again, or look for another way to do it. Tell the user.",
    Outcome.EXPIRED: "If the user still wants it, call it again.",
    Outcome.CANCELLED: "If the user still wants it, call it again.",
    Outcome.AUTHORIZATION_DENIED: "Do not try again. Tell the user.",
}


@dataclass(frozen=True)
class CallResult:
    """Its data is not masked yet. Only `cause`, `content` and `structured` can be personal."""

    run: RunState
    label: str = ""
    """NOT DONE, FAILED, UNKNOWN or ALREADY DONE. It is empty for a success."""
    cause: str = ""
    advice: str = ""
    """What the agent should do next or, for a write that succeeded, the verdict."""
    content: list[dict[str, Any]] = field(default_factory=list)
    structured: Any = None

    @property
    def data(self) -> list[Any]:
        """The parts to mask. Links and binary data pass as they are."""
        vault = self.run.vault
        texts = [_parsed_if_needed(text_of_block(block), vault) for block in self.content]
        return [self.cause, texts, self.structured]

    def with_data(self, cause: str, texts: list[Any], structured: Any) -> "CallResult":
        content = []
        for block, text in zip(self.content, texts, strict=True):
            # A masked number would leave this copy of the structured content invalid JSON.
            if structured != self.structured == json_in(text_of_block(block)):
                text = json.dumps(structured, ensure_ascii=False)
            elif isinstance(text, dict | list):
                text = json.dumps(text, ensure_ascii=False)
            content.append(block if text is None else block_with_text(block, text))
        structured = with_same_files(structured, self.content, content)
        return replace(self, cause=cause, content=content, structured=structured)


def _is_declared(scalar: object, vault: Vault) -> bool:
    secret = None if isinstance(scalar, bool | None) else vault.get(str(scalar))
    return secret is not None and secret.type == DECLARED and secret.reach >= Reach.MODELS


def _parsed_if_needed(text: str | None, vault: Vault) -> Any:
    """A short value from a `personal` field is masked only whole, so not inside JSON text."""
    data = json_in(text) if vault else None
    has_short = any(len(str(v)) <= _SHORT and _is_declared(v, vault) for v in scalars(data))
    return data if has_short else text


def page_of(run: RunState) -> str:
    """The page of the web app where a person sees the run, or decides on it."""
    if run.waiting is None:
        return f"runs/{run.id}"
    if run.waiting.agent:
        return "connections"
    return f"inbox?run={run.id}" if run.waiting.by else f"chat/{run.start.conversation_id}"


def result_of(run: RunState, tool: Tool | None, link: str) -> CallResult:
    """`tool` is None if it was removed from the configuration while the call waited."""
    assert run.start.call
    write = next(iter(run.writes.values()), None)
    if not run.end:
        return _unfinished(run, link)
    if write and is_known_to_be_done(run, write):
        return _written(run, write, tool)
    if write and write.verdict == "FAIL":
        cause = f"The write did not take effect. {write.settled and write.settled.note}"
        return CallResult(run, "FAILED", cause, "Do not report it as done. You may try again.")
    if write or run.start.call.in_doubt:
        cause = f"This write may or may not have happened. {_note(write)}".strip()
        return CallResult(run, "UNKNOWN", cause, f"{_NO_RETRY} Give the user this link: {link}")
    if run.end.outcome is Outcome.ANSWERED:
        return _with_server_result(CallResult(run), tool)
    return _stopped(run, run.end.outcome)


def already_done(result: CallResult) -> CallResult:
    advice = (
        "Nothing was sent now, and its earlier result follows. Only if the user wants it done a "
        f'second time, call it again with {REPEAT_OF}="{result.run.id}".'
    )
    cause = "You have already made this same write."
    return replace(result, label="ALREADY DONE", cause=cause, advice=advice, structured=None)


def from_earlier_call(result: CallResult) -> CallResult:
    note = "This is the result of your earlier, equal call. Nothing was sent now."
    return replace(result, advice=f"{result.advice} {note}")


def too_late_to_cancel(result: CallResult) -> CallResult:
    cause = "It is too late to withdraw this write: it has been made."
    advice = "Tell the user. Its result follows."
    return replace(result, label="ALREADY DONE", cause=cause, advice=advice, structured=None)


def _unfinished(run: RunState, link: str) -> CallResult:
    wait = f'sayso__wait with run_id="{run.id}"'
    assert run.start.call
    if (waiting := run.waiting) is None:
        advice = f"Call {wait} for its result. Do not report it as done yet."
        cause = "The call is still running."
        if run.is_settling:
            cause += " The write has been sent, and has not shown yet."
        return CallResult(run, "NOT DONE", cause, advice)
    if waiting.agent:
        cause = f"The call waits for the user to connect their {waiting.agent} account."
        advice = f"Give the user this link: {link} Then call {wait}."
        if run.open_write:
            cause += " It has been sent, and cannot be read back until then."
            return CallResult(run, "UNKNOWN", cause, f"{_NO_RETRY} {advice}")
        return CallResult(run, "NOT DONE", cause, advice)
    who = f"someone else who has {' or '.join(waiting.permissions)}" if waiting.by else "the user"
    reasons = " ".join(reason for step in waiting.steps for reason in step.reasons)
    advice = f"Give the user this link, since you cannot decide it: {link} Then call {wait}."
    if waiting.wait == "in_doubt" or run.start.call.in_doubt:
        cause = f"This write may or may not have happened, and {who} must decide. {reasons}"
        if _is_unverifiable_error(run):
            advice = f"{_CORRECT_IT} Otherwise: {advice}"
        return CallResult(run, "UNKNOWN", cause, f"{_NO_RETRY} {advice}")
    return CallResult(run, "NOT DONE", f"The call waits for a decision by {who}. {reasons}", advice)


def _is_unverifiable_error(run: RunState) -> bool:
    """Usually the server has refused the arguments, such as an edit whose text is not there."""
    write = run.open_write
    if not (write and write.read_back and write.read_back.finding == "no_ensure"):
        return False
    return run.tool_calls[write.intent.id].reply == "error" and not write.earlier_send_may_land


def _written(run: RunState, write: WriteState, tool: Tool | None) -> CallResult:
    verdict = "Sayso: verified. The write was read back."
    if write.verdict != "PASS":
        verdict = (
            "Sayso: unverified. The server acknowledged this write, but it cannot be read back."
        )
    elif unchecked := tool and tool.unchecked_in(write.intent.args):
        verdict += f" Not checked: {', '.join(unchecked)}."
    if run.tool_calls[write.intent.id].ok:
        return _with_server_result(CallResult(run, advice=verdict), tool)
    found = write.read_back and write.read_back.found
    data = None if found is None else lower(load(found))
    content = [] if data is None else [text_block(json.dumps(data, ensure_ascii=False))]
    verdict += " Ignore any error or time-out from the server: it did take effect."
    # A client insists on structured content from a tool that has an output schema.
    fits = isinstance(data, dict) and not (tool and tool.output.without_required.mismatches(data))
    structured = data if fits else {"sayso": verdict}
    return CallResult(run, advice=verdict, content=content, structured=structured)


def _with_server_result(result: CallResult, tool: Tool | None) -> CallResult:
    answers = (call.answer for call in reversed(result.run.tool_calls.values()) if call.ok)
    answer = next(each for each in answers if each and each.content)
    assert answer.content
    structured = answer.result if answer.content.result_is_structured else answer.content.structured
    if structured is None and tool and tool.output.source and isinstance(answer.result, dict):
        structured = answer.result  # The server gave only JSON text, which a client would refuse.
    if answer.status and not isinstance(structured, dict):
        structured = None  # Older clients take only an object. The text holds the same.
    return replace(result, content=list(answer.content.blocks), structured=structured)


def _stopped(run: RunState, outcome: Outcome) -> CallResult:
    stop = run.stops[0]
    errors = [each for each in stop.diagnostics if each.severity == "error"]
    if not (run.plan and run.plan.verified) or run.plan.verified.ok:
        cause = stop.message
    else:
        errors = [each for each in run.diagnostics if each.severity == "error"]
        errors = [each for each in errors if each.code == "forbidden"] or errors
        hinted = (
            f"{each.message} {each.hint or ''}" for each in errors if each.code != "forbidden"
        )
        cause = " ".join(dict.fromkeys(map(str.strip, hinted))) or errors[0].message
    if stop.failure_class in _READ_FAILURES and run.start.call and not run.start.call.fingerprint:
        return CallResult(run, "FAILED", cause, "You may try again, or change the arguments.")
    usual = "Call it again only if you can correct that. Otherwise tell the user."
    return CallResult(run, "NOT DONE", cause, f"Nothing was changed. {_ADVICE.get(outcome, usual)}")


def _note(write: WriteState | None) -> str:
    if write is None:
        return ""
    return write.settled.note if write.settled else write.read_back.note if write.read_back else ""
