"""How a run ends: its verdict and reply come from the evidence, whatever the plan wanted said."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sayso.contracts.wire import digest
from sayso.core import events as e
from sayso.core.carryover import leaves
from sayso.core.knowledge import goal_of, may_undo
from sayso.core.outcomes import RECOVERY, SUCCESSES, FailureClass, Outcome, Status
from sayso.core.remnants import pieces_in
from sayso.core.state import Run, Write
from sayso.core.turn import Setback, Turn
from sayso.language.values import Value, lift, lower, text_of
from sayso.policy.facts import searchable


def stop(turn: Turn, setback: Setback) -> None:
    """Gives the plan up, or the undoing of it, and journals why."""
    run = turn.run
    if setback.failure_class is FailureClass.GOAL_DOUBTED and _has_failed(turn):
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
        pieces=pieces_in(run.vault, setback.said),
    )
    turn.record(*setback.checks, recovered)


def conclude(turn: Turn) -> None:
    """Ends a run that was stopped."""
    run = turn.run
    outcome = Outcome.UNKNOWN if run.open_write else RECOVERY[run.stops[0].failure_class].outcome
    text = "\n".join([*(each.message for each in run.stops), *_effects(run), *_offer(turn)])
    complete(turn, outcome, f"\n{text}" if run.answer else text)  # `explain` may have begun.


def is_success(turn: Turn, checks: Sequence[e.Checked]) -> bool:
    """`checks` are those of the goal."""
    return _outcome(turn, checks) in SUCCESSES


def _outcome(turn: Turn, checks: Sequence[e.Checked]) -> Outcome:
    run = turn.run
    assert run.plan
    # Where a person's own success script has spoken, it decides what a failed write means.
    if _has_failed(turn) and (run.plan.planned.goal_by_model or not checks):
        return Outcome.VERIFIED_FAILURE
    if "UNKNOWN" in (*map(status_of, run.writes.values()), *(check.status for check in checks)):
        return Outcome.UNKNOWN
    return Outcome.VERIFIED_SUCCESS if run.writes or checks else Outcome.ANSWERED


def _has_failed(turn: Turn) -> bool:
    """Whether a write failed, and no later one may have made up for it."""
    writes = list(turn.run.writes.values())
    return any(
        not any(_makes_up_for(turn, failed, later) for later in writes[index:])
        for index, failed in enumerate(writes)
        if status_of(failed) == "FAIL"
    )


def _makes_up_for(turn: Turn, failed: Write, later: Write) -> bool:
    """By another try or, unless it may be work that was due anyway, by a substitute."""
    if later.intent.tool != failed.intent.tool or status_of(later) == "FAIL":
        return False
    tool = turn.rulebook.tools.get(failed.intent.tool)
    return not failed.more_to_come or all(
        searchable(failed.intent.args.get(name)) == searchable(later.intent.args.get(name))
        for name in (tool.grounded if tool else ())
    )


def succeed(
    turn: Turn, said: Value | None, show: Value | None, checks: Sequence[e.Checked], note: str = ""
) -> None:
    """Ends a run whose plan reached its end. Its own reply is used only if it succeeded."""
    run, outcome = turn.run, _outcome(turn, checks)
    if outcome is Outcome.VERIFIED_FAILURE:
        message = "Not all of this took effect."
        return stop(turn, Setback(FailureClass.WRITE_FAILED, message, checks=tuple(checks)))
    if outcome is Outcome.UNKNOWN:
        lines = [
            "Not all of this could be verified.",
            *_effects(run),
            *(f"Not verified: {check.name}" for check in checks if check.status != "PASS"),
        ]
        return complete(turn, outcome, "\n".join(lines), checks=checks)
    if said is None:
        said = lift("\n".join([*_effects(run), note]).strip() or "Done. Nothing was changed.")
    return complete(turn, outcome, text_of(said), show, checks=checks, said=said)


def hand_back(turn: Turn, question: Value) -> None:
    text = "\n".join([*_effects(turn.run), text_of(question)])
    complete(turn, Outcome.NEEDS_INPUT, text, said=question)


def complete(
    turn: Turn,
    outcome: Outcome,
    text: str,
    show: Value | None = None,
    *,
    checks: Sequence[e.Checked] = (),
    preview: Sequence[e.ShownStep] = (),
    said: Value | None = None,
    pieces: e.Pieces = (),
) -> None:
    """`said` is the plan's own part of the text."""
    run = turn.run
    if show is not None and (not show.known or show.data is None):
        show = None
    items = [] if show is None else lower(show)
    completed = e.Completed(
        personal=(*pieces, *pieces_in(run.vault, said, show)),
        outcome=outcome,
        shown=items if isinstance(items, list) else [items],
        verdict=_verdict(run, outcome, [*run.checks, *checks]),
        preview=tuple(preview),
        leaves=leaves(run, show, said if outcome is Outcome.NEEDS_INPUT else None),
    )
    turn.record(*checks, *(e.Token(text=part) for part in _parts(text)), completed)


def status_of(write: Write) -> Status:
    return write.settled.verdict if write.settled else "UNKNOWN"


def _parts(text: str, most: int = 50) -> Iterator[str]:
    lines = text.splitlines(keepends=True)
    yield from lines[:most]
    if rest := "".join(lines[most:]):
        yield rest


def _verdict(run: Run, outcome: Outcome, checks: list[e.Checked]) -> e.Verdict | None:
    of_goal = [check for check in checks if check.layer == e.SUCCESS]
    if not (run.writes or of_goal or outcome in SUCCESSES):
        return None
    unsure = [done for done in run.writes.values() if status_of(done) == "UNKNOWN"]
    missing = [f"{done.intent.step}: a read-back of {done.intent.tool}" for done in unsure]
    missing += (f"goal: {check.name}" for check in of_goal if check.status == "UNKNOWN")
    if goal_of(run).success and not of_goal:
        missing.append("goal: its success script was not reached")
    evidence = [
        [(done.intent.scope, done.reading and done.reading.after) for done in run.writes.values()],
        [
            each.answer.result
            for each in run.exchanges.values()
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


def _effects(run: Run) -> Iterator[str]:
    """A line for each write, and for each that an undo has left standing."""
    others = {each.write.key: each for each in run.undo.writes} if run.undo else {}
    summaries = {done.intent.key: done.intent.summary for done in run.writes.values()}
    summaries |= {key: each.write.summary for key, each in others.items()}
    for done in run.writes.values():
        intent, status = done.intent, status_of(done)
        summary = intent.summary.rstrip(".")
        if intent.undoes and status == "PASS":
            yield f"Undone: {summaries[intent.undoes].rstrip('.')}."
        elif status == "PASS":
            yield f"Took effect: {summary}."
        else:
            note = done.settled.note if done.settled else "Check it before you try again."
            yield f"{'Did not take effect' if status == 'FAIL' else 'Unknown'}: {summary}. {note}"
    for call_id, denied in run.denied.items():
        if call_id not in run.writes:
            summary = denied.intent.summary.rstrip(".")
            yield f"Not sent again: {summary}. A person says that the first send did not happen."
    if run.writes:
        undone = _maybe_undone(run)
        yield from (
            f"Still stands: {each.write.summary.rstrip('.')}."
            for key, each in others.items()
            if key not in undone
        )


def _offer(turn: Turn) -> Iterator[str]:
    run, undone = turn.run, _maybe_undone(turn.run)
    standing = (done for done in run.writes.values() if done.intent.key not in undone)
    permissions = turn.setting.permissions
    if not run.open_write and any(may_undo(done, turn.rulebook, permissions) for done in standing):
        yield "You can ask to undo what took effect."


def _maybe_undone(run: Run) -> set[str | None]:
    return {done.intent.undoes for done in run.writes.values() if status_of(done) != "FAIL"}
