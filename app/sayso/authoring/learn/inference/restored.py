"""Judges whether an undo has put back what was there before a write."""

from collections.abc import Sequence
from typing import Any

from sayso.authoring.learn import data
from sayso.authoring.learn.inference.views import View
from sayso.authoring.learn.probes import Probe, attempted
from sayso.authoring.learn.samples import Reads, Sample, SampleEvaluator
from sayso.language.values import lower


def record_in(
    view: View, source: str, sample: Sample, reads: Reads, replay: SampleEvaluator
) -> list[Any]:
    """A list of the record, which may be None. It is empty if the read failed."""
    found = replay.value(view.record_source(f"({source})"), sample.scope, reads)
    return [] if found is None else [lower(found)]


def is_restored(
    view: View, probes: Sequence[Probe], sample: Sample, now: Reads, replay: SampleEvaluator
) -> bool:
    """The record must be as it was, and no other read may have lost anything."""
    states = [
        [replay.data(attempted(probe.earlier), sample.scope, r) for r in (sample.before, now)]
        + [replay.data(attempted(probe.earlier), sample.scope, sample.after)]
        for probe in probes
        if not probe.needs_result
    ]
    if any(_has_lost(old, new) for old, new, _ in states):
        return False
    old = record_in(view, view.before, sample, sample.before, replay) if view.before else [None]
    new = record_in(view, view.before or view.after, sample, now, replay)
    written = [key for keys, _ in data.parts(sample.args) for key in keys[-1:]]
    if old and data.stable(old, written) == data.stable(new, written):
        return True
    # A service may keep a deleted record, with a flag or behind an error. Its list then decides.
    return old == [None] and any(
        data.stable(before) == data.stable(after_undo) != data.stable(after)
        and any(data.lists(after))
        for before, after_undo, after in states
    )


def _has_lost(old: Any, new: Any) -> bool:
    if old is not None and new is None:
        return True
    return any(
        isinstance(now := data.get(new, keys) or [], list) and len(now) < len(members)
        for keys, members in data.lists(old)
    )
