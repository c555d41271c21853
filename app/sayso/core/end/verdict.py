"""How a run ends: its verdict and reply come from the evidence, whatever the plan wanted said."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sayso.contracts.messages import digest
from sayso.core import events as e
from sayso.core.context import DecisionContext, StepFailure
from sayso.core.end.carryover import carryover
from sayso.core.end.changes import NOTHING, account, maybe_undone
from sayso.core.end.changes import status_of as status_of
from sayso.core.end.model_text import is_a_models, may_claim_a_change, vetted
from sayso.core.end.not_tried import not_tried, pieces_of
from sayso.core.outcomes import RECOVERY, SUCCESSES, FailureClass, Outcome
from sayso.core.personal.fragments import fragments_in
from sayso.core.selectors import goal_of, may_undo
from sayso.core.state import RunState, WriteState
from sayso.language.values import Value, lower, text_of
from sayso.policy.past_calls import searchable


def stop(ctx: DecisionContext, setback: StepFailure) -> None:
    """Gives the plan up, or the undoing of it, and journals why."""
    run = ctx.run
    if setback.failure_class is FailureClass.GOAL_DOUBTED and _has_failed(ctx):
        setback = replace(setback, failure_class=FailureClass.WRITE_FAILED)
    undoing = (
        run.start.request.on_failure == "undo"
        and RECOVERY[setback.failure_class].undo
        and not (run.stops or run.cancelled or run.only_the_reply_is_left)
        and any(done.settled and done.settled.undo for done in run.writes.values())
    )
    recovered = e.Recovered(
        step=setback.step,
        failure_class=setback.failure_class,
        action="undo" if undoing else "stop",
        message=setback.message,
        diagnostics=setback.diagnostics,
        pieces=fragments_in(run.vault, setback.said),
    )
    ctx.record(*setback.checks, recovered)


def conclude(ctx: DecisionContext) -> None:
    """Ends a run that was stopped."""
    run = ctx.run
    outcome = Outcome.UNKNOWN if run.open_write else RECOVERY[run.stops[0].failure_class].outcome
    declined = run.stops[0].failure_class is FailureClass.DECLINED
    left = None if declined and not run.writes else not_tried(ctx)
    begun = run.answer and run.only_the_reply_is_left  # Then it begins with the account.
    lines = [*(each.message for each in run.stops), *([] if begun else account(run, left))]
    complete(ctx, outcome, on_a_new_line(run, "\n".join([*lines, *_offer(ctx)])), left=left)


def on_a_new_line(run: RunState, text: str) -> str:
    """`explain` may have begun the reply."""
    return f"\n{text}" if text and run.answer and not run.answer.endswith("\n") else text


def is_success(ctx: DecisionContext, checks: Sequence[e.Checked]) -> bool:
    """`checks` are those of the goal."""
    return _outcome(ctx, checks) in SUCCESSES


def _outcome(ctx: DecisionContext, checks: Sequence[e.Checked]) -> Outcome:
    run = ctx.run
    assert run.plan
    # Where a person's own success script has spoken, it decides what a failed write means.
    if _has_failed(ctx) and (run.plan.planned.goal_by_model or not checks):
        return Outcome.VERIFIED_FAILURE
    if "UNKNOWN" in (*map(status_of, run.writes.values()), *(check.status for check in checks)):
        return Outcome.UNKNOWN
    return Outcome.VERIFIED_SUCCESS if run.writes or checks else Outcome.ANSWERED


def _has_failed(ctx: DecisionContext) -> bool:
    """Whether a write failed, and no later one may have made up for it."""
    writes = list(ctx.run.writes.values())
    return any(
        not any(_makes_up_for(ctx, failed, later) for later in writes[index:])
        for index, failed in enumerate(writes)
        if status_of(failed) == "FAIL"
    )


def _makes_up_for(ctx: DecisionContext, failed: WriteState, later: WriteState) -> bool:
    """By another try or, unless it may be work that was due anyway, by a substitute."""
    if later.intent.tool != failed.intent.tool or status_of(later) == "FAIL":
        return False
    tool = ctx.rulebook.tools.get(failed.intent.tool)
    return not failed.more_to_come or all(
        searchable(failed.intent.args.get(name)) == searchable(later.intent.args.get(name))
        for name in (tool.grounded if tool else ())
    )


def succeed(
    ctx: DecisionContext,
    said: Value | None,
    show: Value | None,
    checks: Sequence[e.Checked],
    note: str = "",
) -> None:
    """Ends a run whose plan reached its end. Its own reply is used only if it succeeded."""
    run, outcome = ctx.run, _outcome(ctx, checks)
    if outcome is Outcome.VERIFIED_FAILURE:
        message = "Not all of this took effect."
        return stop(ctx, StepFailure(FailureClass.WRITE_FAILED, message, checks=tuple(checks)))
    left = not_tried(ctx, plan_is_over=True)
    if outcome is Outcome.UNKNOWN:
        lines = [
            "Not all of this could be verified.",
            *account(run, left),
            *(f"Not verified: {check.name}" for check in checks if check.status != "PASS"),
        ]
        return complete(ctx, outcome, "\n".join(lines), checks=checks, left=left)
    if run.answer:  # `explain` has written it, after the account.
        claims = not run.writes and may_claim_a_change(run.answer)
        text = on_a_new_line(run, "\n".join(filter(None, [note, NOTHING if claims else ""])))
    elif said is None:
        text = "\n".join([*account(run, left), note]).strip() or f"Done. {NOTHING}"
    elif is_a_models(run, said):
        text = "\n".join([*account(run, left), words_of(run, said)])
    else:
        text = text_of(said)
    return complete(ctx, outcome, text, show, checks=checks, said=said, left=left)


def hand_back(ctx: DecisionContext, question: Value) -> None:
    run = ctx.run
    left = not_tried(ctx) if run.writes else None
    text = "\n".join([*account(run, left), words_of(run, question)])
    complete(ctx, Outcome.NEEDS_INPUT, text, said=question, left=left)


def words_of(run: RunState, said: Value) -> str:
    """The plan's own part of a reply, as it may be shown."""
    text = vetted(run, said)
    claims = not run.writes and is_a_models(run, said) and may_claim_a_change(text)
    return f"{text}\n{NOTHING}" if claims else text


def complete(
    ctx: DecisionContext,
    outcome: Outcome,
    text: str,
    show: Value | None = None,
    *,
    checks: Sequence[e.Checked] = (),
    preview: Sequence[e.ShownStep] = (),
    said: Value | None = None,
    pieces: e.Pieces = (),
    left: e.NotTried | None = None,
) -> None:
    """`said` is the plan's own part of the text."""
    run = ctx.run
    if show is not None and (not show.known or show.data is None):
        show = None
    items = [] if show is None else lower(show)
    completed = e.Completed(
        not_tried=left,
        personal=(*pieces, *pieces_of(left), *fragments_in(run.vault, said, show)),
        outcome=outcome,
        shown=items if isinstance(items, list) else [items],
        verdict=_verdict(run, outcome, [*run.checks, *checks]),
        preview=tuple(preview),
        leaves=carryover(run, show, said if outcome is Outcome.NEEDS_INPUT else None),
    )
    ctx.record(*checks, *(e.Token(text=part) for part in _parts(text)), completed)


def _parts(text: str, most: int = 50) -> Iterator[str]:
    lines = text.splitlines(keepends=True)
    yield from lines[:most]
    if rest := "".join(lines[most:]):
        yield rest


def _verdict(run: RunState, outcome: Outcome, checks: list[e.Checked]) -> e.Verdict | None:
    of_goal = [check for check in checks if check.layer == e.SUCCESS]
    if not (run.writes or of_goal or outcome in SUCCESSES):
        return None
    unsure = [done for done in run.writes.values() if status_of(done) == "UNKNOWN"]
    missing = [f"{done.intent.step}: a read-back of {done.intent.tool}" for done in unsure]
    missing += (f"goal: {check.name}" for check in of_goal if check.status == "UNKNOWN")
    if goal_of(run).success and not of_goal:
        missing.append("goal: its success script was not reached")
    missing += _of_models(run)
    evidence = [
        [(done.intent.scope, done.reading and done.reading.after) for done in run.writes.values()],
        [
            each.answer.result
            for each in run.tool_calls_by_id.values()
            if each.called.step == "goal" and each.answer
        ],
    ]
    undecided = outcome in (Outcome.UNKNOWN, Outcome.NEEDS_INPUT)
    return e.Verdict(
        status="PASS" if outcome in SUCCESSES else "UNKNOWN" if undecided else "FAIL",
        state_id=digest(evidence),
        goal_checked=bool(of_goal) and all(check.status != "UNKNOWN" for check in of_goal),
        checks=tuple(checks),
        missing_checks=tuple(missing),
    )


def _of_models(run: RunState) -> Iterator[str]:
    """The checks that a configured model should have made, and did not."""
    for stage, critique in run.plan.critiques.items() if run.plan else ():
        if critique.problem:
            yield f"critic: its look at the {stage}. {critique.problem}"
    if (asked := run.model_calls_by_id.get("goal")) and not goal_of(run).success:
        why = asked.reply and asked.reply.error
        if why or run.writes:
            yield f"goal: {why or 'the goal model gave no success script that can be used'}"


def _offer(ctx: DecisionContext) -> Iterator[str]:
    run, undone = ctx.run, maybe_undone(ctx.run)
    standing = (done for done in run.writes.values() if done.intent.key not in undone)
    permissions = ctx.setting.permissions
    if not run.open_write and any(may_undo(done, ctx.rulebook, permissions) for done in standing):
        yield "You can ask to undo what took effect."
