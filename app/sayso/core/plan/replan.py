"""The planner's loop: when it is asked, what is done with its reply, and when that stops."""

import ast
from collections.abc import Mapping
from dataclasses import replace

from pydantic import ValidationError

from sayso.contracts.configuration import Goal
from sayso.core import events as e
from sayso.core.commands import Proposal, Propose
from sayso.core.context import Setback, Turn
from sayso.core.end.not_tried import not_tried, pieces_of
from sayso.core.end.verdict import stop
from sayso.core.models.calls import Malformed, consult, is_judging_results, json_in, plan_in
from sayso.core.models.tasks import WriteGoal, WritePlan
from sayso.core.outcomes import RECOVERY, FailureClass
from sayso.core.personal.fragments import pieces_in
from sayso.core.plan.adopt import both, verify
from sayso.core.request import Dumped
from sayso.core.selectors import goal_of
from sayso.core.writes.undo import UNDO_STEP
from sayso.language.limits import MAX_SIZE
from sayso.language.values import Value, dump

REFUSALS_BEFORE_ESCALATION = 2

_SPENT = {
    "revisions": (FailureClass.REVISION_BUDGET, "The planner found no plan that passes the gates."),
    "replans": (FailureClass.REPLAN_BUDGET, "The planner has had all the tries that it may."),
    "looks": (FailureClass.REPLAN_BUDGET, "The planner has had all the looks that it may."),
}


def recover(turn: Turn, setback: Setback, variables: Mapping[str, Value] | None = None) -> None:
    """Sends a setback to the planner if the table, the models and the budget allow; else stops."""
    recovery = RECOVERY[setback.failure_class]
    # A model's own way of reversing a write would have none of an undo's safeguards.
    of_undo = (setback.step or "").startswith(UNDO_STEP)
    if recovery.budget is None or of_undo or "planner" not in turn.rulebook.models:
        return stop(turn, setback)
    if not within_budget(turn, setback.failure_class):
        failure_class, why = _SPENT[recovery.budget]
        if not recovery.is_verdict:
            setback = replace(setback, failure_class=failure_class)
        return stop(turn, replace(setback, message=f"{why}\n{setback.message}"))
    return _go_back(turn, setback, variables or {})


def within_budget(turn: Turn, failure_class: FailureClass) -> bool:
    budget = RECOVERY[failure_class].budget
    assert budget
    used = sum(RECOVERY[each.failure_class].budget == budget for each in turn.run.setbacks)
    return bool(used < getattr(turn.limits, budget))


def _go_back(turn: Turn, setback: Setback, variables: Mapping[str, Value]) -> None:
    revises = RECOVERY[setback.failure_class].budget in ("revisions", None)
    # A plan that was sent back before it ran, or that asked for a new one, leaves nothing undone.
    is_over = revises or setback.failure_class is FailureClass.LOOK_ASKED
    carries = turn.run.writes and setback.failure_class is not FailureClass.CHANGE_ASKED
    left = not_tried(turn, plan_is_over=is_over) if carries else None
    recovered = e.Recovered(
        not_tried=left,
        step=setback.step,
        failure_class=setback.failure_class,
        action="revise" if revises else "replan",
        message=setback.message,
        diagnostics=setback.diagnostics,
        told=setback.told,
        variables=_bequest(variables),
        pieces=(*pieces_in(turn.run.vault, setback.said), *pieces_of(left)),
    )
    turn.record(*setback.checks, recovered)


def _bequest(variables: Mapping[str, Value]) -> dict[str, Dumped]:
    """Those that are known, smallest first, as far as they would fit in one value."""
    room, kept = MAX_SIZE, dict[str, Dumped].fromkeys(variables)
    for name, value in sorted(variables.items(), key=lambda pair: pair[1].size):
        if value.known and value.size <= room:
            kept[name], room = dump(value), room - value.size
    return kept


def next_plan(turn: Turn) -> None:
    run = turn.run
    if run.decision and run.decision.action == "revise":
        told = f"The user saw this plan and asks for a change: {run.decision.note}"
        _go_back(turn, Setback(FailureClass.CHANGE_ASKED, "You asked for a change.", told=told), {})
    elif run.decision or not (run.plan or run.unmatched):
        turn.commands.append(Propose())
    elif (goal := _goal(turn)) is not None:
        _ask_planner(turn, goal)


def _goal(turn: Turn) -> Goal | None:
    """What the goal model adds to the request's goal. It is asked once, before any plan."""
    run = turn.run
    if run.plan or run.start.request.goal.success or "goal" not in turn.rulebook.models:
        return Goal()
    reply = consult(turn, "goal", "goal", WriteGoal())
    if not isinstance(reply, str):
        return None if reply is None else Goal()
    try:
        written = Goal.model_validate(json_in(reply))
    except (Malformed, ValidationError):
        return Goal()
    goal = Goal(constraints=written.constraints, success=written.success or None)
    sound = verify(run, turn.rulebook, "pass", goal, {}).ok
    return goal if sound else Goal(constraints=goal.constraints)


def _ask_planner(turn: Turn, added: Goal) -> None:
    run = turn.run
    refusals = sum(RECOVERY[each.failure_class].is_refusal for each in run.setbacks)
    escalates = refusals >= REFUSALS_BEFORE_ESCALATION and "escalation" in turn.rulebook.models
    goal = goal_of(run) if run.plan else both(goal_of(run), added)
    role = "escalation" if escalates else "planner"
    reply: str | Setback | None
    if is_judging_results(run) and turn.out_of_time():
        reply = Setback(FailureClass.TIME_BUDGET, "The run's time ran out.")
    else:
        reply = consult(turn, f"plan/{len(run.setbacks)}", role, WritePlan(goal))
    if isinstance(reply, Setback):
        _give_up(turn, reply)
    elif reply is not None:
        try:
            text = plan_in(reply)
        except Malformed as malformed:
            message = "The planner's reply was not a plan."
            return recover(turn, Setback(FailureClass.NOT_A_PLAN, message, told=str(malformed)))
        if _meaning(text) in map(_meaning, run.plans_seen):
            _give_up(turn, None)
        else:
            turn.commands.append(Propose(Proposal("model", text, goal=added)))
    return None


def _give_up(turn: Turn, trouble: Setback | None) -> None:
    """No new plan is coming: the planner is out of reach, or has repeated itself."""
    of_plans = (s for s in reversed(turn.run.wanted) if s.failure_class != FailureClass.NOT_A_PLAN)
    last = next(of_plans, None)
    if last and last.failure_class in (
        FailureClass.PLAN_CRITICISED,
        FailureClass.RESULT_CRITICISED,
    ):
        # An objection alone ends nothing: a person, or the evidence, has the last word.
        turn.record(e.Recovered(step=None, failure_class=last.failure_class, action="go_on"))
    elif last and (trouble is None or RECOVERY[last.failure_class].is_verdict):
        why = trouble.message if trouble else "The planner had no other plan to offer."
        stop(
            turn, Setback(last.failure_class, f"{last.message}\n{why}", last.step, last.diagnostics)
        )
    else:
        assert trouble
        stop(turn, trouble)


def _meaning(text: str) -> str:
    """The same for two plans that differ only in comments, quotes and spacing."""
    try:
        return ast.dump(ast.parse(text))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return text.strip()
