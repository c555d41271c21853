"""Judging a trial: Sayso's verdicts against what the injector knows it did."""

from collections import Counter
from typing import Literal, get_args

from sayso.authoring.drill.injector import Aim, Fault, Sent
from sayso.authoring.drill.mutations import spell
from sayso.contracts.contract import Frozen
from sayso.core.outcomes import Status

Result = Literal["caught", "missed", "no_bite", "not_reached"]


class DrillTrial(Frozen):
    step: str
    tool: str
    fault: Fault
    argument: str | None
    """What was changed, such as `quantity` or `items[0].id`."""
    result: Result
    verdicts: tuple[Status, ...]
    """A second one came after the fault had passed."""
    why: str = ""
    key: str | None = None
    """For a miss: the contract key that would catch it."""


class DrillReport(Frozen):
    baseline: dict[str, Status]
    """Each drilled step's verdict with no fault."""
    trials: tuple[DrillTrial, ...]
    counts: dict[Result, int]
    undrilled: tuple[str, ...]
    """The configuration's writes that the plan did not make."""
    untried: dict[str, int]
    """By step: how many of its arguments' values were past the limit, and never changed."""
    left_behind: dict[str, int]
    """By tool: writes that could not be undone."""


def tally(trials: list[DrillTrial]) -> dict[Result, int]:
    found = Counter(trial.result for trial in trials)
    return {result: found[result] for result in get_args(Result)}


def judge(aim: Aim, write: Sent | None, answer: str) -> DrillTrial:
    """`write` is None if the run, which ended with `answer`, never came to it."""
    result: Result = "caught"
    key, why = None, ""
    if write is None:
        result, why = "not_reached", f"The run did not come to this write. {answer}"
    elif miss := _miss(aim, write):
        result, (key, why) = "missed", miss
    elif not write.bitten:
        result, why = "no_bite", _why_no_bite(aim)
    elif write.refused:
        why = "The server refused each other value, so `ensure` met no wrong effect."
    return DrillTrial(
        step=aim.clean.intent.step,
        tool=aim.clean.tool.name,
        fault=aim.fault,
        argument=spell(aim.place) if aim.place else None,
        result=result,
        verdicts=tuple(write.verdicts) if write else (),
        why=why,
        key=key,
    )


def _miss(aim: Aim, write: Sent) -> tuple[str, str] | None:
    contract = write.tool.contract
    if write.sends > 1 and not contract.idempotent:
        return "idempotent", "It was sent again, though its contract does not allow that."
    if write.doubled:
        return "idempotent", "It was sent again and took effect twice. Remove `idempotent`."
    if write.passed_falsely:
        return "ensure", _false_success(aim, write)
    if write.acknowledgement and "FAIL" in write.verdicts:
        return _false_failure(aim)
    deceived = aim.fault in (Fault.DROPPED, Fault.CHANGED) and write.bitten and not write.refused
    if deceived and not contract.ensure:
        return "ensure", "It looks just like the clean run. Add an `after` and an `ensure`."
    return None


def _false_success(aim: Aim, write: Sent) -> str:
    if aim.place:
        name = spell(aim.place)
        return (
            f"It passed with {name} {write.change}. Make `ensure` compare `after` with args.{name}."
        )
    if write.intent.held_already:
        return (
            "It passed, though it never arrived: `ensure` held before it was sent. Make `ensure` "
            "false until the write has happened, or drill a write that changes something."
        )
    return "It passed, though it never arrived. Make `ensure` rest on `after`, not on `result`."


def _false_failure(aim: Aim) -> tuple[str, str]:
    said = "It failed, though it happened as sent."
    if aim.fault in (Fault.STALE, Fault.LATE):
        return "settle", f"{said} Give `settle` the time that a write may take to show."
    if aim.fault is Fault.DEAD:
        return "fallback", f"{said} The read's `fallback` must show writes as the read does."
    if aim.fault is Fault.ERROR:
        return "find", f"{said} `find` must recover its result from `after`."
    return "expect", f"{said} A useless answer was taken for its result: refuse it in `expect`."


def _why_no_bite(aim: Aim) -> str:
    if aim.fault is Fault.CHANGED:
        return "There was no other value to send. Use a second one somewhere in the plan."
    if aim.fault is Fault.STALE:
        return "No read-back that began within `settle` differed from the state before the write."
    if aim.fault is Fault.DEAD:
        return "The contract makes no read that this fault could spoil."
    return "The server did not acknowledge the write, so there was no answer to spoil."
