"""What the schedules reached. A simulation that never gets somewhere proves nothing about it."""

from itertools import groupby

from sayso.core import events as e
from sayso.core.outcomes import RECOVERY, Outcome
from sayso.core.writes.settle import VERDICTS
from sayso.policy.approval_rules import REPEATS_AN_EARLIER_PLAN
from tests.simulation import bulk
from tests.simulation.editions import WRITES
from tests.simulation.world import READ_FAULTS, WRITE_FAULTS

_NEED_A_MODEL = {
    *("REPLAN_BUDGET_EXHAUSTED", "REVISION_BUDGET_EXHAUSTED", "COST_BUDGET_EXHAUSTED"),
    *("replan_budget", "revision_budget", "cost_budget", "not_a_plan", "model_error", "drift"),
    *("plan_criticised", "result_criticised", "change_asked", "look_asked", "goal_doubted"),
}
_ROWS = {"ok": "acknowledged", "error": "error"}

EXPECTED = {
    "outcome": [each.value for each in Outcome if each not in _NEED_A_MODEL],
    "failure class": [each.value for each in RECOVERY if each not in _NEED_A_MODEL],
    "remedy": ["retry", "fallback", "ask", "undo", "stop"],
    "settling": [f"{answer}, {finding}" for answer, row in VERDICTS.items() for finding in row],
    "bulk": bulk.EXPECTED,
    "effect": sorted(WRITES),
    "fault": [
        *WRITE_FAULTS,
        *(f"read {kind}" for kind in READ_FAULTS),
        *(
            "lagging read-back",
            "outage",
            "landing during another write",
            "price change",
            "driver fenced",
            "database down",
            "commit's answer lost",
        ),
        *("crash", "uncommitted events lost", "refold through JSON", "contracts changed"),
        *("restore", "mistaken did_not_happen", "budget taken meanwhile"),
    ],
    "decision": [
        *("approve", "reject", "edit", "recheck", "happened", "did_not_happen"),
        *("stale", "wrong_person", "wrong_action"),
    ],
    "wait": ["review", "approval", "second person", "several writes", "in_doubt", "over budget"],
    "write": [
        *("twin", "overtaken", "contested", "held already", "found", "reused", "withdrawn"),
        *("restarted", "of_failed_runs", "presumed sent", "made again", "asleep"),
    ],
}


def reached(journal):
    """The situations that one run went through."""
    write = row = finding = None
    for logged in journal:
        match logged.event:
            case e.Called(id=call_id) if call_id == write:
                row = "missing"
            case e.Answered(id=call_id, reply=reply) if call_id == write:
                row = _ROWS.get(reply, "missing")
            case e.Intended(id=write, held_already=already):
                row = "missing"
                yield from [("write", "held already")] * bool(already)
            case e.ReadBack(finding=finding, found=found):
                yield from [("write", "found")] * (found is not None)
            case e.Settled() | e.Waiting(wait="in_doubt"):
                yield "settling", f"{row}, {finding}"
        yield from _named_by(logged.event)


def _named_by(event):
    match event:
        case e.Claimed():
            flags = ("twin", "overtaken", "contested", "restarted", "of_failed_runs")
            yield from (("write", flag) for flag in flags if getattr(event, flag))
        case e.Intended(presumed_call=dict()):
            yield "write", "presumed sent"
        case e.ReadBack(settles_by=float()):
            yield "write", "asleep"
        case e.Reused() | e.Withdrawn():
            yield "write", event.kind
        case e.Waiting(wait=kind, by=by, steps=steps):
            again = any(REPEATS_AN_EARLIER_PLAN[1] in step.reasons for step in steps)
            yield from [("write", "made again")] * again
            yield from [("wait", "over budget")] * any(each.over for each in event.budgets)
            yield "wait", "second person" if by else kind
            yield from [("wait", "several writes")] * (kind == "approval" and len(steps) > 1)
        case e.Recovered(failure_class=failure_class, action=action):
            yield "failure class", failure_class.value
            yield "remedy", action
        case e.Completed(outcome=outcome):
            yield "outcome", outcome.value


def never_reached(seen):
    return [f"{kind}: {n}" for kind, names in EXPECTED.items() for n in names if not seen[kind, n]]


def report(seen):
    return "\n".join(
        f"{kind}\n" + "\n".join(f"  {times:>9,}  {name}" for (_, name), times in counts)
        for kind, counts in groupby(sorted(seen.items()), lambda item: item[0][0])
    )
