"""Code's account of what a run changed, from the journal and in no model's words."""

from collections import Counter
from collections.abc import Iterator

from sayso.core import events as e
from sayso.core.outcomes import Status
from sayso.core.state import RunState, WriteState
from sayso.core.writes.undo import UNDO_STEP

NOTHING = "Nothing was changed."
MOST_LINES = 12
"""Of one kind. Beyond that, the first and the last few stand for all."""
LABELS = (
    *("Took effect", "Did not take effect", "Unknown", "Undone"),
    *("Not sent again", "Still stands", "Not tried"),
)
"""What each line of an account begins with."""


def status_of(write: WriteState) -> Status:
    return write.settled.verdict if write.settled else "UNKNOWN"


def tally(run: RunState, left: e.NotTried | None) -> str:
    """The account in one sentence."""
    left = left or e.NotTried()
    if not run.writes:
        return f"{NOTHING} {_writes(left.count)} not tried." if left.count else NOTHING
    writes, untried, undone = list(run.writes.values()), left.count, ""
    if run.stops and run.stops[0].action == "undo":  # Its undos are no part of what was asked for.
        undos = [done for done in writes if done.intent.undoes]
        writes = [done for done in writes if not done.intent.undoes]
        untried -= sum(each.step.startswith(UNDO_STEP) for each in left.writes)
        undone = f" Of those verified, {sum(status_of(done) == 'PASS' for done in undos)} undone."
    statuses = Counter(map(status_of, writes))
    total = f"{'at least ' * left.more}{_writes(len(writes) + untried)}"
    counts = {"failed": statuses["FAIL"], "unknown": statuses["UNKNOWN"], "not tried": untried}
    parts = [f"{statuses['PASS']} of {total} verified"]
    if left.more and len(writes) + untried == statuses["PASS"]:
        parts = [f"{_writes(statuses['PASS'])} verified"]
    parts += (f"{count} {what}" for what, count in counts.items() if count)
    return ", ".join(parts) + ("; more not tried, number unknown." if left.more else ".") + undone


def account(run: RunState, left: e.NotTried | None = None) -> list[str]:
    """A line for each write, and the tally if they are not all listed or were not all tried."""
    lines = list(_effects(run))
    if not lines:
        return []
    listed = left.writes if left else ()
    lines += (("Not tried", _sentence(each.summary)) for each in listed)
    totals, seen = Counter(label for label, _ in lines), Counter[str]()
    unlisted = left.count - len(listed) if left else 0
    shown, few = [], MOST_LINES // 4
    for label, text in lines:
        seen[label] += 1
        hidden = totals[label] - 2 * few
        if totals[label] <= MOST_LINES or not few < seen[label] <= few + hidden:
            shown.append(f"{label}: {text}")
        elif seen[label] == few + 1:
            shown.append(f"{label}: {hidden} more.")
    if unlisted:
        shown.append(f"Not tried: {_writes(unlisted)} after these.")
    return [*shown, tally(run, left)] if left or len(shown) < len(lines) else shown


def _effects(run: RunState) -> Iterator[tuple[str, str]]:
    """Each write, and each that an undo has left standing."""
    others = {each.write.key: each for each in run.undo.writes} if run.undo else {}
    summaries = {done.intent.key: done.intent.summary for done in run.writes.values()}
    summaries |= {key: each.write.summary for key, each in others.items()}
    for done in run.writes.values():
        intent, status = done.intent, status_of(done)
        summary = _sentence(intent.summary)
        if intent.undoes and status == "PASS":
            yield "Undone", _sentence(summaries[intent.undoes])
        elif status == "PASS":
            yield "Took effect", summary
        else:
            note = done.settled.note if done.settled else "Check it before you try again."
            yield "Did not take effect" if status == "FAIL" else "Unknown", f"{summary} {note}"
    for call_id, denied in run.denied.items():
        if call_id not in run.writes:
            summary = _sentence(denied.intent.summary)
            yield "Not sent again", f"{summary} A person says that the first send did not happen."
    if run.writes:
        undone = maybe_undone(run)
        standing = (each.write for key, each in others.items() if key not in undone)
        yield from (("Still stands", _sentence(write.summary)) for write in standing)


def maybe_undone(run: RunState) -> set[str | None]:
    return {done.intent.undoes for done in run.writes.values() if status_of(done) != "FAIL"}


def _sentence(summary: str) -> str:
    return f"{summary.rstrip('.')}."


def _writes(count: int) -> str:
    return f"{count} write{'s' * (count != 1)}"
