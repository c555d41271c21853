"""The coordinator: plain code that looks at a run and says what is next."""

from collections.abc import Mapping, Sequence

from sayso.contracts.rulebook import Rulebook
from sayso.core import events as e
from sayso.core.approvals import wait
from sayso.core.authority import has_lapsed, hold_if_lapsed
from sayso.core.commands import Command, Send, Sleep
from sayso.core.context import Setback, Turn
from sayso.core.end.not_tried import plan_writes
from sayso.core.end.verdict import conclude, stop
from sayso.core.models.calls import is_judging_results, over_budget
from sayso.core.models.tasks import Criticise
from sayso.core.outcomes import MAX_DEATHS, FailureClass
from sayso.core.plan.adopt import verification, verify
from sayso.core.plan.critic import critic_lets_pass
from sayso.core.plan.replan import next_plan, recover
from sayso.core.state import PlanState, Run
from sayso.core.steps.run_plan import run_plan
from sayso.core.writes.settle import settle
from sayso.core.writes.undo import standing_writes, undo
from sayso.language.eval.evaluator import Failure


def decide(run: Run, rulebooks: Mapping[str, Rulebook], now: float) -> list[Command]:
    """`rulebooks` holds, by digest, the run's rulebook and that of its open write."""
    commands = _still_due(run, now)
    if commands is None:
        commands = _take_turn(run, rulebooks, now)
    run.memo.last_decision = run.seq, tuple(commands)
    return commands


def _still_due(run: Run, now: float) -> list[Command] | None:
    """The last turn's alarms, if it only made calls and nothing else has happened since."""
    seq, last = run.memo.last_decision
    sent = [run.exchanges.get(each.called.id) for each in last if isinstance(each, Send)]
    if not sent or run.seq != seq + len(sent) or not all(each and each.in_flight for each in sent):
        return None
    alarms: list[Command] = [each for each in last if isinstance(each, Sleep) and now < each.until]
    return alarms if len(sent) + len(alarms) == len(last) else None


def _take_turn(run: Run, rulebooks: Mapping[str, Rulebook], now: float) -> list[Command]:
    turn = Turn(run, rulebooks[run.rulebook], now)
    if run.end:
        pass
    elif run.stops and run.stops[-1].action == "stop":
        conclude(turn)
    elif write := run.open_write:  # Nothing, not even a cancel, comes before settling it.
        turn.rulebook = rulebooks[write.rulebook]
        unchanged = (write.rulebook, write.authority) == (run.rulebook, run.authority)
        settle(turn, write, may_resend=unchanged and not (run.cancelled or has_lapsed(turn)))
    elif setback := _interruption(turn):
        stop(turn, setback)
    elif run.waiting:
        pass
    elif run.stops:
        _undo_own_writes(turn)
    elif run.plan is None or run.decision or run.wanted:
        next_plan(turn)
    elif _cleared(turn, run.plan):
        run_plan(turn)
        hold_if_lapsed(turn)  # Settling and undoing go on: they only finish what was allowed.
    return turn.commands


def _interruption(turn: Turn) -> Setback | None:
    run = turn.run
    if run.cancelled:
        return Setback(FailureClass.CANCELLED, "The run was cancelled.")
    if run.decision and run.decision.action == "reject":
        note = f" The note says: {run.decision.note}" if run.decision.note else ""
        return Setback(FailureClass.REJECTED, f"The request was rejected, so I stopped.{note}")
    if run.deaths >= MAX_DEATHS:
        message = f"Sayso stopped {run.deaths} times in a row while working on this run."
        return Setback(FailureClass.CRASH_LOOP, message)
    if run.waiting:
        expired = turn.reached(run.waiting.expires_at)
        return Setback(FailureClass.EXPIRED, "Nobody decided in time.") if expired else None
    # Once the writes are verified, the time limit cuts a model short and leaves the verdict.
    finishing = run.only_the_reply_is_left or is_judging_results(run)
    if not (run.stops or finishing) and turn.out_of_time():
        message = f"The run used up its {turn.limits.seconds:g} seconds."
        return Setback(FailureClass.TIME_BUDGET, message)
    # Once it has begun to act, a run finishes its plan, and the budget only bars further models.
    acts = run.exchanges or run.stops or run.answer
    return None if acts or run.spending.in_flight or not run.spending.tokens else over_budget(turn)


def _cleared(turn: Turn, plan: PlanState) -> bool:
    """Whether the plan has passed the gates under today's rulebook and, if need be, a review."""
    run, planned = turn.run, plan.planned
    if plan.verified is None:
        report = verify(run, turn.rulebook, planned.text, planned.goal, planned.slots)
        turn.record(verification(planned.version, report))
        return False
    if not plan.verified.ok:
        revisable = planned.source == "model" and not _goal_is_unsound(plan.verified)
        (recover if revisable else stop)(turn, _refused(plan.verified))
        return False
    if not critic_lets_pass(turn, Criticise()):
        return False
    critique = plan.critiques.get("plan")
    findings, reason = critique.findings if critique else (), ""
    if critique and critique.problem and plan_writes(run):
        reason = f"This plan writes, and the critic has not checked it. {critique.problem}"
    if plan.reviewed or not _wants_review(run, plan.verified, findings, unchecked=bool(reason)):
        return True
    steps = [_for_review(step, plan.verified) for step in planned.steps]
    wait(turn, "review", steps, findings=findings, reason=reason)
    return False


def _wants_review(
    run: Run, verified: e.Verified, findings: Sequence[e.CriticFinding], *, unchecked: bool
) -> bool:
    request = run.start.request
    if request.mode != "auto":
        return request.mode == "review"
    wary = request.strictness == "strict" and bool(verified.diagnostics or findings)
    objected = any(each.severity == "error" for each in findings)
    return wary or unchecked or objected or run.under_review


def _goal_is_unsound(verified: e.Verified) -> bool:
    """The goal never changes, so a new plan helps it only with calls that it needs made first."""
    errors = (each for each in verified.diagnostics if each.severity == "error")
    return any(
        each.step == "goal" and each.code not in ("ungrounded", "bad_order") for each in errors
    )


def _refused(verified: e.Verified) -> Setback:
    errors = [each for each in verified.diagnostics if each.severity == "error"]
    denied = [each for each in errors if each.code == "forbidden"]
    lines = dict.fromkeys(
        f"Line {each.line}: {each.message} {each.hint or ''}".strip()
        if each.line and not denied
        else each.message
        for each in denied or errors
    )
    failure_class = FailureClass.FORBIDDEN if denied else FailureClass.PLAN_INVALID
    opening = "You may not do that." if denied else "The plan cannot run."
    told = (f"Line {each.line}, {each.code}: {each.message} {each.hint or ''}" for each in errors)
    return Setback(failure_class, "\n".join([opening, *lines]), told="\n".join(told))


def _for_review(step: e.PlannedStep, verified: e.Verified) -> e.ShownStep:
    return e.ShownStep(
        id=step.id,
        tool=step.tool,
        args=step.args,
        summary=f"{step.effect.capitalize()} with {step.tool}",
        reasons=tuple(each.message for each in verified.diagnostics if each.step == step.id),
        undoable=step.effect == "write" and step.reversible,
    )


def _undo_own_writes(turn: Turn) -> None:
    result = undo(turn, standing_writes(turn.run, turn.rulebook))
    if isinstance(result, Failure):
        stop(turn, Setback.of(result, None))
    elif result is not None:
        conclude(turn)
