"""Reports what a run changed. The text comes from the journal, never from a model."""

from collections import Counter
from collections.abc import Iterator

from sayso.core import events as e
from sayso.core.state import RunState
from sayso.core.writes.attempts import has_skipped_a_write
from sayso.core.writes.undo import UNDO_STEP

NO_CHANGES = "Nothing was changed."
MAX_LINES_PER_LABEL = 12
"""If there are more lines with one label, only the first and the last few are shown."""
LABELS = (
    *("Took effect", "Did not take effect", "Unknown", "Undone"),
    *("Not sent again", "Still stands", "Not tried"),
)
"""Each line of a change report begins with one of these."""


def change_summary(run: RunState, untried: e.NotTried | None) -> str:
    """Sums up the changes in one sentence."""
    untried = untried or e.NotTried()
    if not (run.writes or run.refused):
        return f"{NO_CHANGES} {_writes(untried.count)} not tried." if untried.count else NO_CHANGES
    writes, skipped, undone = (
        list(run.writes.values()),
        untried.count - untried_undos(run, untried),
        "",
    )
    if run.stops and run.stops[0].action == "undo":  # The user did not ask for these undos.
        undos = [write for write in writes if write.intent.undoes]
        writes = [write for write in writes if not write.intent.undoes]
        undone = f" Of those verified, {sum(write.verdict == 'PASS' for write in undos)} undone."
    statuses = Counter(each.verdict for each in writes)
    statuses["FAIL"] += len(run.refused)
    total = f"{'at least ' * untried.more}{_writes(statuses.total() + skipped)}"
    counts = {"failed": statuses["FAIL"], "unknown": statuses["UNKNOWN"], "not tried": skipped}
    parts = [f"{statuses['PASS']} of {total} verified"]
    if untried.more and statuses.total() + skipped == statuses["PASS"]:
        parts = [f"{_writes(statuses['PASS'])} verified"]
    parts += (f"{count} {what}" for what, count in counts.items() if count)
    ending = "; more not tried, number unknown." if untried.more else "."
    return ", ".join(parts) + ending + undone


def untried_undos(run: RunState, untried: e.NotTried | None) -> int:
    """Counts the undos of `on_failure` that were not tried. The user did not ask for those."""
    is_undoing = run.stops and run.stops[0].action == "undo"
    writes = untried.writes if untried and is_undoing else ()
    return sum(each.step.startswith(UNDO_STEP) for each in writes)


def change_report(run: RunState, untried: e.NotTried | None = None) -> list[str]:
    """Returns a line for each write, and a summary if some are not listed or were not tried."""
    lines = list(_effects(run))
    if not lines:
        return []
    went_on = has_skipped_a_write(run)
    if went_on or len(lines) > MAX_LINES_PER_LABEL:  # What went wrong must not be far down.
        lines.sort(key=lambda line: line[0] not in ("Did not take effect", "Unknown"))
    listed = untried.writes if untried else ()
    lines += (("Not tried", _sentence(each.summary)) for each in listed)
    totals, seen = Counter(label for label, _ in lines), Counter[str]()
    unlisted = untried.count - len(listed) if untried else 0
    shown, few = [], MAX_LINES_PER_LABEL // 4
    for label, text in lines:
        seen[label] += 1
        hidden = totals[label] - 2 * few
        if totals[label] <= MAX_LINES_PER_LABEL or not few < seen[label] <= few + hidden:
            shown.append(f"{label}: {text}")
        elif seen[label] == few + 1:
            shown.append(f"{label}: {hidden} more.")
    if unlisted:
        shown.append(f"Not tried: {_writes(unlisted)} after these.")
    if went_on:
        return [change_summary(run, untried), *shown]
    return [*shown, change_summary(run, untried)] if untried or len(shown) < len(lines) else shown


def _effects(run: RunState) -> Iterator[tuple[str, str]]:
    """Yields a label and a text for each write, and for each that an undo left in place."""
    others = {each.write.key: each for each in run.undo.writes} if run.undo else {}
    summaries = {write.intent.key: write.intent.summary for write in run.writes.values()}
    summaries |= {key: each.write.summary for key, each in others.items()}
    for write in run.writes.values():
        intent, status = write.intent, write.verdict
        summary = _sentence(intent.summary)
        if intent.undoes and status == "PASS":
            yield "Undone", _sentence(summaries[intent.undoes])
        elif status == "PASS":
            yield "Took effect", summary
        else:
            note = write.settled.note if write.settled else "Check it before you try again."
            yield "Did not take effect" if status == "FAIL" else "Unknown", f"{summary} {note}"
    for refused in run.refused.values():
        yield "Did not take effect", f"{_sentence(refused.summary)} It was not sent. {refused.note}"
    for call_id, denied in run.denied.items():
        if call_id not in run.writes:
            summary = _sentence(denied.intent.summary)
            yield "Not sent again", f"{summary} A person says that the first send did not happen."
    if run.writes:
        undone = maybe_undone(run)
        standing = (each.write for key, each in others.items() if key not in undone)
        yield from (("Still stands", _sentence(write.summary)) for write in standing)


def maybe_undone(run: RunState) -> set[str | None]:
    return {write.intent.undoes for write in run.writes.values() if write.verdict != "FAIL"}


def _sentence(summary: str) -> str:
    return f"{summary.rstrip('.')}."


def _writes(count: int) -> str:
    return f"{count} write{'s' * (count != 1)}"
