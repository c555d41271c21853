"""From a plan's `answer` or `explain` to the run's end: the critic, the goal, and the reply."""

from collections.abc import Mapping

from sayso.core import events as e
from sayso.core.context import DecisionContext, Result, StepFailure
from sayso.core.end.changes import account
from sayso.core.end.not_tried import not_tried
from sayso.core.end.verdict import complete, is_success, stop, succeed, words_of
from sayso.core.models.calls import call_model
from sayso.core.models.tasks import CriticTask, ExplainTask
from sayso.core.outcomes import FailureClass, Outcome, Status
from sayso.core.plan.critic import critic_lets_pass
from sayso.core.plan.replan import recover
from sayso.core.selectors import goal_of
from sayso.core.steps.read_step import read
from sayso.language.eval import evaluator as ev
from sayso.language.values import Value, text_of


def answer(
    ctx: DecisionContext, end: ev.Answer | ev.Explain, variables: Mapping[str, Value]
) -> None:
    run = ctx.run
    said, show = (end.text, end.show) if isinstance(end, ev.Answer) else (None, None)
    if run.start.request.mode == "dry_run":
        text = ("" if said is None else words_of(run, said)) or "The plan would change nothing."
        return complete(ctx, Outcome.PLANNED, text, show, said=said)
    if run.tool_calls_by_id and not critic_lets_pass(ctx, CriticTask(variables, said)):
        return None
    found = _goal_checks(ctx)
    if found is None:
        return None
    checks, unmet = found
    if unmet:
        return recover(ctx, unmet, variables)
    if isinstance(end, ev.Explain) and is_success(ctx, checks):
        return _explain(ctx, end, checks)
    return succeed(ctx, said, show, checks)


def _explain(ctx: DecisionContext, end: ev.Explain, checks: list[e.Checked]) -> None:
    """The model's words stream as tokens, and only now that the verdict is known."""
    run, name = ctx.run, ctx.run.explanation_id
    asked = run.model_calls_by_id.get(name)
    opening = "".join(f"{line}\n" for line in account(run, not_tried(ctx, plan_is_over=True)))
    if opening and not (run.answer or asked):
        ctx.record(e.Token(text=opening))
    has_spoken = bool(run.answer.removeprefix(opening))
    # Words that have gone out cannot be taken back, so a reply that broke off is not begun again.
    broke_off = not (asked and asked.reply) and (
        (asked and asked.interrupted and has_spoken) or ctx.out_of_time()
    )
    reply = (
        "" if broke_off else call_model(ctx, name, "reader", ExplainTask(end.data, end.instruction))
    )
    if reply is None or (opening and not (run.answer or asked)):
        return
    if not (has_spoken or run.writes):  # The reply was all that the run had to give.
        silent = StepFailure(FailureClass.MODEL_ERROR, "The reader model wrote no reply.")
        stop(ctx, reply if isinstance(reply, StepFailure) else silent)
    elif has_spoken or (asked and broke_off):
        whole = reply and isinstance(reply, str)
        succeed(ctx, None, None, checks, note="" if whole else "(The reply broke off here.)")
    else:
        why = f" {reply.message}" if isinstance(reply, StepFailure) else ""
        succeed(ctx, None, None, checks, note=f"The reply could not be written.{why}")


def _goal_checks(ctx: DecisionContext) -> tuple[list[e.Checked], StepFailure | None] | None:
    """Runs the goal's success script against live state."""
    script = goal_of(ctx.run).success
    if script is None:
        return [], None

    def results(call: ev.ToolCall) -> Result:
        site = ctx.site(call)
        return read(ctx, site._replace(id=f"goal/{site.id}", step="goal", purpose="after"), call)

    progress = ctx.advance("goal", script, results)
    checks = [_checked(name, "PASS") for name in progress.held]
    match progress.end:
        case None:
            return None
        case ev.CheckFailed(message, _, None):
            return checks, _unmet(ctx, message, checks)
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


def _unmet(ctx: DecisionContext, message: Value, held: list[e.Checked]) -> StepFailure:
    assert ctx.run.plan
    name, by_model = text_of(message), ctx.run.plan.planned.goal_by_model
    text = f"The goal was not met. This does not hold: {name.rstrip('.')}."
    return StepFailure(
        FailureClass.GOAL_DOUBTED if by_model else FailureClass.GOAL_UNMET,
        text,
        "goal",
        checks=(*held, _checked(name, "FAIL")),
        told="A check of the goal's success script is false." if message.origin.marked else text,
        said=message,
    )


def _checked(name: str, status: Status) -> e.Checked:
    return e.Checked(step="goal", layer=e.SUCCESS, name=name, status=status)
