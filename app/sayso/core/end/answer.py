"""From a plan's `answer` or `explain` to the run's end: the critic, the goal, and the reply."""

from collections.abc import Mapping

from sayso.core import events as e
from sayso.core.context import Result, Setback, Turn
from sayso.core.end.changes import account
from sayso.core.end.not_tried import not_tried
from sayso.core.end.verdict import complete, is_success, stop, succeed, words_of
from sayso.core.models.calls import consult
from sayso.core.models.tasks import Criticise, Explain
from sayso.core.outcomes import FailureClass, Outcome, Status
from sayso.core.plan.critic import critic_lets_pass
from sayso.core.plan.replan import recover
from sayso.core.selectors import goal_of
from sayso.core.steps.read_step import read
from sayso.language.eval import evaluator as ev
from sayso.language.values import Value, text_of


def answer(turn: Turn, end: ev.Answer | ev.Explain, variables: Mapping[str, Value]) -> None:
    run = turn.run
    said, show = (end.text, end.show) if isinstance(end, ev.Answer) else (None, None)
    if run.start.request.mode == "dry_run":
        text = ("" if said is None else words_of(run, said)) or "The plan would change nothing."
        return complete(turn, Outcome.PLANNED, text, show, said=said)
    if run.exchanges and not critic_lets_pass(turn, Criticise(variables, said)):
        return None
    found = _goal_checks(turn)
    if found is None:
        return None
    checks, unmet = found
    if unmet:
        return recover(turn, unmet, variables)
    if isinstance(end, ev.Explain) and is_success(turn, checks):
        return _explain(turn, end, checks)
    return succeed(turn, said, show, checks)


def _explain(turn: Turn, end: ev.Explain, checks: list[e.Checked]) -> None:
    """The model's words stream as tokens, and only now that the verdict is known."""
    run, name = turn.run, turn.run.explanation_id
    asked = run.consultations.get(name)
    opening = "".join(f"{line}\n" for line in account(run, not_tried(turn, plan_is_over=True)))
    if opening and not (run.answer or asked):
        turn.record(e.Token(text=opening))
    has_spoken = bool(run.answer.removeprefix(opening))
    # Words that have gone out cannot be taken back, so a reply that broke off is not begun again.
    broke_off = not (asked and asked.reply) and (
        (asked and asked.interrupted and has_spoken) or turn.out_of_time()
    )
    reply = "" if broke_off else consult(turn, name, "reader", Explain(end.data, end.instruction))
    if reply is None or (opening and not (run.answer or asked)):
        return
    if not (has_spoken or run.writes):  # The reply was all that the run had to give.
        silent = Setback(FailureClass.MODEL_ERROR, "The reader model wrote no reply.")
        stop(turn, reply if isinstance(reply, Setback) else silent)
    elif has_spoken or (asked and broke_off):
        whole = reply and isinstance(reply, str)
        succeed(turn, None, None, checks, note="" if whole else "(The reply broke off here.)")
    else:
        why = f" {reply.message}" if isinstance(reply, Setback) else ""
        succeed(turn, None, None, checks, note=f"The reply could not be written.{why}")


def _goal_checks(turn: Turn) -> tuple[list[e.Checked], Setback | None] | None:
    """Runs the goal's success script against live state."""
    script = goal_of(turn.run).success
    if script is None:
        return [], None

    def results(call: ev.Call) -> Result:
        site = turn.site(call)
        return read(turn, site._replace(id=f"goal/{site.id}", step="goal", purpose="after"), call)

    progress = turn.advance("goal", script, results)
    checks = [_checked(name, "PASS") for name in progress.held]
    match progress.end:
        case None:
            return None
        case ev.CheckFailed(message, _, None):
            return checks, _unmet(turn, message, checks)
        case ev.CheckFailed(message, line):
            name = f"the check at line {line}" if message.origin.personal else text_of(message)
            checks.append(_checked(name, "UNKNOWN"))
        case ev.CallFailed(_, failure):
            checks.append(_checked(f"the success script's reads. {failure.message}", "UNKNOWN"))
        case ev.Answer() if checks:
            pass
        case _:
            checks.append(_checked("the success script did not get through its checks", "UNKNOWN"))
    return checks, None


def _unmet(turn: Turn, message: Value, held: list[e.Checked]) -> Setback:
    assert turn.run.plan
    name, by_model = text_of(message), turn.run.plan.planned.goal_by_model
    text = f"The goal was not met. This does not hold: {name.rstrip('.')}."
    return Setback(
        FailureClass.GOAL_DOUBTED if by_model else FailureClass.GOAL_UNMET,
        text,
        "goal",
        checks=(*held, _checked(name, "FAIL")),
        told="A check of the goal's success script is false." if message.origin.marked else text,
        said=message,
    )


def _checked(name: str, status: Status) -> e.Checked:
    return e.Checked(step="goal", layer=e.SUCCESS, name=name, status=status)
