"""The planner's loop: when it is asked, what is done with its reply, and when that stops."""

import ast
from collections.abc import Mapping
from dataclasses import replace

from pydantic import ValidationError

from sayso.contracts.configuration import Goal
from sayso.core import events as e
from sayso.core.commands import PlanProposal, ProposePlan
from sayso.core.context import DecisionContext, StepFailure
from sayso.core.end.not_tried import not_tried, pieces_of
from sayso.core.end.verdict import stop
from sayso.core.models.calls import MalformedReply, call_model, is_judging_results, json_in, plan_in
from sayso.core.models.tasks import GoalTask, PlanTask
from sayso.core.outcomes import RECOVERY, FailureClass
from sayso.core.personal.fragments import fragments_in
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


def recover(
    ctx: DecisionContext, setback: StepFailure, variables: Mapping[str, Value] | None = None
) -> None:
    """Sends a setback to the planner if the table, the models and the budget allow; else stops."""
    recovery = RECOVERY[setback.failure_class]
    # A model's own way of reversing a write would have none of an undo's safeguards.
    of_undo = (setback.step or "").startswith(UNDO_STEP)
    if recovery.budget is None or of_undo or "planner" not in ctx.rulebook.models:
        return stop(ctx, setback)
    if not within_budget(ctx, setback.failure_class):
        failure_class, why = _SPENT[recovery.budget]
        if not recovery.is_verdict:
            setback = replace(setback, failure_class=failure_class)
        return stop(ctx, replace(setback, message=f"{why}\n{setback.message}"))
    return _go_back(ctx, setback, variables or {})


def within_budget(ctx: DecisionContext, failure_class: FailureClass) -> bool:
    budget = RECOVERY[failure_class].budget
    assert budget
    used = sum(RECOVERY[each.failure_class].budget == budget for each in ctx.run.setbacks)
    return bool(used < getattr(ctx.limits, budget))


def _go_back(ctx: DecisionContext, setback: StepFailure, variables: Mapping[str, Value]) -> None:
    revises = RECOVERY[setback.failure_class].budget in ("revisions", None)
    # A plan that was sent back before it ran, or that asked for a new one, leaves nothing undone.
    is_over = revises or setback.failure_class is FailureClass.LOOK_ASKED
    carries = ctx.run.writes and setback.failure_class is not FailureClass.CHANGE_ASKED
    left = not_tried(ctx, plan_is_over=is_over) if carries else None
    recovered = e.Recovered(
        not_tried=left,
        step=setback.step,
        failure_class=setback.failure_class,
        action="revise" if revises else "replan",
        message=setback.message,
        diagnostics=setback.diagnostics,
        told=setback.told,
        variables=_bequest(variables),
        pieces=(*fragments_in(ctx.run.vault, setback.said), *pieces_of(left)),
    )
    ctx.record(*setback.checks, recovered)


def _bequest(variables: Mapping[str, Value]) -> dict[str, Dumped]:
    """Those that are known, smallest first, as far as they would fit in one value."""
    room, kept = MAX_SIZE, dict[str, Dumped].fromkeys(variables)
    for name, value in sorted(variables.items(), key=lambda pair: pair[1].size):
        if value.known and value.size <= room:
            kept[name], room = dump(value), room - value.size
    return kept


def next_plan(ctx: DecisionContext) -> None:
    run = ctx.run
    if run.decision and run.decision.action == "revise":
        told = f"The user saw this plan and asks for a change: {run.decision.note}"
        _go_back(
            ctx, StepFailure(FailureClass.CHANGE_ASKED, "You asked for a change.", told=told), {}
        )
    elif run.decision or not (run.plan or run.unmatched):
        ctx.commands.append(ProposePlan())
    elif (goal := _goal(ctx)) is not None:
        _ask_planner(ctx, goal)


def _goal(ctx: DecisionContext) -> Goal | None:
    """What the goal model adds to the request's goal. It is asked once, before any plan."""
    run = ctx.run
    if run.plan or run.start.request.goal.success or "goal" not in ctx.rulebook.models:
        return Goal()
    reply = call_model(ctx, "goal", "goal", GoalTask())
    if not isinstance(reply, str):
        return None if reply is None else Goal()
    try:
        written = Goal.model_validate(json_in(reply))
    except (MalformedReply, ValidationError):
        return Goal()
    goal = Goal(constraints=written.constraints, success=written.success or None)
    sound = verify(run, ctx.rulebook, "pass", goal, {}).ok
    return goal if sound else Goal(constraints=goal.constraints)


def _ask_planner(ctx: DecisionContext, added: Goal) -> None:
    run = ctx.run
    refusals = sum(RECOVERY[each.failure_class].is_refusal for each in run.setbacks)
    escalates = refusals >= REFUSALS_BEFORE_ESCALATION and "escalation" in ctx.rulebook.models
    goal = goal_of(run) if run.plan else both(goal_of(run), added)
    role = "escalation" if escalates else "planner"
    reply: str | StepFailure | None
    if is_judging_results(run) and ctx.out_of_time():
        reply = StepFailure(FailureClass.TIME_BUDGET, "The run's time ran out.")
    else:
        reply = call_model(ctx, f"plan/{len(run.setbacks)}", role, PlanTask(goal))
    if isinstance(reply, StepFailure):
        _give_up(ctx, reply)
    elif reply is not None:
        try:
            text = plan_in(reply)
        except MalformedReply as malformed:
            message = "The planner's reply was not a plan."
            return recover(ctx, StepFailure(FailureClass.NOT_A_PLAN, message, told=str(malformed)))
        if _meaning(text) in map(_meaning, run.plans_seen):
            _give_up(ctx, None)
        else:
            ctx.commands.append(ProposePlan(PlanProposal("model", text, goal=added)))
    return None


def _give_up(ctx: DecisionContext, trouble: StepFailure | None) -> None:
    """No new plan is coming: the planner is out of reach, or has repeated itself."""
    of_plans = (s for s in reversed(ctx.run.wanted) if s.failure_class != FailureClass.NOT_A_PLAN)
    last = next(of_plans, None)
    if last and last.failure_class in (
        FailureClass.PLAN_CRITICISED,
        FailureClass.RESULT_CRITICISED,
    ):
        # An objection alone ends nothing: a person, or the evidence, has the last word.
        ctx.record(e.Recovered(step=None, failure_class=last.failure_class, action="go_on"))
    elif last and (trouble is None or RECOVERY[last.failure_class].is_verdict):
        why = trouble.message if trouble else "The planner had no other plan to offer."
        stop(
            ctx,
            StepFailure(last.failure_class, f"{last.message}\n{why}", last.step, last.diagnostics),
        )
    else:
        assert trouble
        stop(ctx, trouble)


def _meaning(text: str) -> str:
    """The same for two plans that differ only in comments, quotes and spacing."""
    try:
        return ast.dump(ast.parse(text))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return text.strip()
