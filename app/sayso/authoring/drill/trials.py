"""Judges a trial, by comparing Sayso's verdicts with what the injector really did."""

from typing import Literal

from sayso.authoring.drill.injector import Fault, FaultTarget, SentWrite
from sayso.authoring.drill.mutations import format_path
from sayso.contracts.contract import Frozen
from sayso.core.outcomes import Status

Result = Literal["caught", "missed", "no_bite", "not_reached"]

_NO_EFFECT_REASONS = {
    Fault.CHANGED: "There was no other value to send. Use a second one somewhere in the plan.",
    Fault.STALE: "No read-back that began within `settle` differed from the state before "
    "the write.",
    Fault.DEAD: "The contract makes no read that this fault could spoil.",
}
_NOT_ACKNOWLEDGED = "The server did not acknowledge the write, so there was no answer to spoil."


class DrillTrial(Frozen):
    step: str
    tool: str
    fault: Fault
    argument: str | None  # What was changed, such as `quantity` or `items[0].id`.
    result: Result
    verdicts: tuple[Status, ...]  # A second verdict is the one after the fault ended.
    why: str = ""
    key: str | None = None  # For a miss, the contract key that would catch it.


class DrillReport(Frozen):
    baseline: dict[str, Status]  # Step -> its verdict without a fault.
    trials: tuple[DrillTrial, ...]
    counts: dict[Result, int]
    undrilled: tuple[str, ...]  # Configured writes that the plan did not make.
    untried: dict[str, int]  # Step -> how many values were over the limit, and never changed.
    left_behind: dict[str, int]  # Tool -> how many of its writes could not be undone.


def judge(target: FaultTarget, write: SentWrite | None, answer: str) -> DrillTrial:
    """`write` is None if the run never reached it. `answer` is the run's reply."""
    result: Result = "caught"
    key, why = None, ""
    if write is None:
        result, why = "not_reached", f"The run did not come to this write. {answer}"
    elif miss := _miss(target, write):
        result, (key, why) = "missed", miss
    elif not write.injected:
        result, why = "no_bite", _NO_EFFECT_REASONS.get(target.fault, _NOT_ACKNOWLEDGED)
    elif write.refused:
        why = "The server refused each other value, so `ensure` met no wrong effect."
    return DrillTrial(
        step=target.clean.intent.step,
        tool=target.clean.tool.name,
        fault=target.fault,
        argument=format_path(target.path) if target.path else None,
        result=result,
        verdicts=tuple(write.verdicts) if write else (),
        why=why,
        key=key,
    )


def _miss(target: FaultTarget, write: SentWrite) -> tuple[str, str] | None:
    """If the contract missed the fault, returns the key to fix and an explanation."""
    contract = write.tool.contract
    if write.sends > 1 and not contract.idempotent:
        return "idempotent", "It was sent again, though its contract does not allow that."
    if write.doubled:
        return "idempotent", "It was sent again and took effect twice. Remove `idempotent`."
    if write.passed_falsely:
        return "ensure", _false_success(target, write)
    if write.acknowledgement and "FAIL" in write.verdicts:
        return _false_failure(target)
    is_silent = target.fault in (Fault.DROPPED, Fault.CHANGED)
    if is_silent and write.injected and not write.refused and not contract.ensure:
        return "ensure", "It looks just like the clean run. Add an `after` and an `ensure`."
    return None


def _false_success(target: FaultTarget, write: SentWrite) -> str:
    if target.path:
        name = format_path(target.path)
        advice = f"Make `ensure` compare `after` with args.{name}, or list it under `unchecked`."
        return f"It passed with {name} {write.change}. {advice}"
    if write.intent.held_already:
        return (
            "It passed, though it never arrived: `ensure` held before it was sent. Make `ensure` "
            "false until the write has happened, or drill a write that changes something."
        )
    return "It passed, though it never arrived. Make `ensure` rest on `after`, not on `result`."


def _false_failure(target: FaultTarget) -> tuple[str, str]:
    summary = "It failed, though it happened as sent."
    if target.fault in (Fault.STALE, Fault.LATE):
        return "settle", f"{summary} Give `settle` the time that a write may take to show."
    if target.fault is Fault.DEAD:
        return "fallback", f"{summary} The read's `fallback` must show writes as the read does."
    if target.fault is Fault.ERROR:
        return "find", f"{summary} `find` must recover its result from `after`."
    return "expect", f"{summary} A useless answer was taken for its result: refuse it in `expect`."
