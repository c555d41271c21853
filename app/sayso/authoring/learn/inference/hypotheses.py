"""Builds a contract from each view, and keeps those that no sample contradicts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sayso.authoring.conventions.operation import ToolProfile
from sayso.authoring.learn import data
from sayso.authoring.learn.data import Keys
from sayso.authoring.learn.inference.clauses import Clauses, EnsureClause
from sayso.authoring.learn.inference.proof import DrillResult, Judge, drill
from sayso.authoring.learn.inference.states import StateChange, as_in_examples, state_changes
from sayso.authoring.learn.inference.unchecked import unchecked_arguments
from sayso.authoring.learn.inference.views import View, ViewedSample, cases, views
from sayso.authoring.learn.jobs import FAILED, has_failed, is_pending, starts_a_job, status_field
from sayso.authoring.learn.probes import Probe
from sayso.authoring.learn.samples import Sample, SampleEvaluator
from sayso.contracts.tool import Tool

_PAGES = 1.5
"""The cost of a read that shows only one page."""


@dataclass(frozen=True)
class Hypothesis:
    view: View
    clauses: tuple[EnsureClause, ...]
    keys: dict[str, Any]  # `after` and `ensure`, and any `before` and `failed_when`.
    unchecked: tuple[str, ...]
    removes: bool
    cost: float  # The lowest is the best.
    change: StateChange | None = None
    effective: tuple[Sample, ...] = ()  # Those before which `ensure` did not hold.


def hypotheses(
    write: ToolProfile, probes: Sequence[Probe], samples: Sequence[Sample], replay: SampleEvaluator
) -> list[Hypothesis]:
    """The best of each view, best first."""
    job = _job(probes, samples, replay)
    found, seen = [], set()
    for probe in probes:
        earlier = (replay.data(probe.later, each.scope, each.before) for each in samples)
        if probe.needs_result and None not in earlier:
            continue  # The arguments led to this record already, so the write did not make it.
        for view in views(write, probe, samples, replay):
            view = replace(view, with_job=job is not None and job.probe is not probe)
            if (view.after, view.match) in seen or not (shown := cases(view, samples, replay)):
                continue
            seen.add((view.after, view.match))
            if not job and any(starts_a_job(c.sample) and _is_unfinished(c.after) for c in shown):
                continue  # It shows that the work was taken on, and not that it was done.
            judge = Judge(write, probes, view, shown, replay)
            for each in _for_view(write, view, shown, replay):
                each = job.added_to(each) if job else each
                effective = judge.effective(each.keys, each.unchecked)
                drilled = drill(each.keys, effective, replay) or DrillResult()
                if effective and not drilled.miss:
                    unnoticed = [n for n in drilled.unnoticed if not _within(n, each.unchecked)]
                    unchecked = tuple(dict.fromkeys([*each.unchecked, *unnoticed]))
                    cost = each.cost + len(unchecked) - len(each.unchecked)
                    found.append(replace(each, effective=effective, unchecked=unchecked, cost=cost))
                    break
    return sorted(found, key=lambda each: (len(each.effective) < min(2, len(samples)), each.cost))


def _within(path: str, paths: Iterable[str]) -> bool:
    return any(f"{path}.".startswith(f"{each}.") for each in paths)


def _for_view(
    write: ToolProfile, view: View, shown: list[ViewedSample], replay: SampleEvaluator
) -> Iterator[Hypothesis]:
    def build(clauses: Sequence[EnsureClause], ensure: list[str], cost: float = 0) -> Hypothesis:
        unchecked = unchecked_arguments(write, view, clauses, shown)
        keys: dict[str, Any] = {"after": view.after, "ensure": ensure}
        if view.before and any("before" in replay.names(each) for each in ensure):
            keys = {"before": before_of(write, view), **keys}
        missed = {name for case in shown for name in _given(write.tool, unchecked, case.sample)}
        cost += len(missed) - 0.01 * len(clauses) + _weakness(write, view, shown)
        removes = all(case.after is None for case in shown) or any(c.is_removal for c in clauses)
        return Hypothesis(view, tuple(clauses), keys, unchecked, removes, cost)

    if all(case.after is None for case in shown):
        if view.before and not view.probe.renamed:  # Under a wrong name, any record is missing.
            yield build((), _gone(view))
        return
    clauses = list(Clauses(write, view, [c for c in shown if c.after is not None], replay).find())
    conditions = _conditions(view, clauses)
    if clauses or not view.probe.needs_result:  # A faked answer can name any record that exists.
        yield build(clauses, _there(view, conditions))
    if view.selector and not view.needs_result and not view.has_pages:
        test = " and ".join([view.match, *(f"({each})" for each in conditions)])
        counts = (f"len([r for r in {each} if {test}])" for each in (view.whole, "before"))
        yield build(clauses, [" > ".join(counts)], 0.2)
    unchecked = unchecked_arguments(write, view, clauses, shown)
    for change in state_changes(write, view, shown):
        if (condition := as_in_examples(write, change, unchecked, shown)) is None:
            continue
        each = build(clauses, _there(view, [*conditions, condition]), change.cost)
        cost = each.cost - _PAGES * (view.has_pages and change.empties)  # No page follows.
        removes = write.action == "delete" or change.empties
        yield replace(each, removes=removes, cost=cost, change=change)


def _weakness(write: ToolProfile, view: View, shown: list[ViewedSample]) -> float:
    """How much a view counts against a contract, where each unchecked argument counts as 1."""
    probe = view.probe
    has_optional_key = any(not is_always_given(write.tool, each) for each in view.arguments[:9])
    comes_or_goes = any(case.before is None or case.after is None for case in shown)
    is_by_key = probe.read.ends_in_variable and not view.selector and comes_or_goes
    return (
        _PAGES * view.has_pages
        + 0.6 * (has_optional_key and not probe.renamed)  # Some calls could not be read back.
        + 0.5 * bool(view.selector)
        + 0.3 * view.needs_result  # A lost answer would leave the write in doubt.
        + 0.03 * probe.rank  # This and the next only break ties.
        - 0.02 * bool(probe.renamed)
        # A list may be of one folder or one state, so a read by key is worth an argument or two.
        - 1.6 * (is_by_key and not (view.needs_result and write.action != "create"))
    )


def _conditions(view: View, clauses: Sequence[EnsureClause]) -> list[str]:
    """Optional arguments that the record shows under their own names share one condition."""

    def is_plain(clause: EnsureClause) -> bool:
        name = clause.argument[0]
        same = f"{data.field(view.record, (name,))} == {data.field('args', (name,))}"
        return clause.source == f'"{name}" not in args or {same}'

    if len(plain := [clause.argument[0] for clause in clauses if is_plain(clause)]) < 2:
        return [clause.source for clause in clauses]
    shared = f"all({view.record}[k] == args[k] for k in {data.quoted_all(plain)} if k in args)"
    return [*(clause.source for clause in clauses if not is_plain(clause)), shared]


def _there(view: View, conditions: list[str]) -> list[str]:
    """The parts of an `ensure` that the record exists and meets the conditions."""
    if not view.selector:
        return [f"{view.whole} is not None", *conditions]
    test = " and ".join([view.match, *(f"({c})" if " or " in c else c for c in conditions)])
    if not view.has_pages:
        return [f"any({test} for r in {view.whole})"]
    # The record may be on another page. `next` then has no value, and the write is in doubt.
    shown = f"any({test} for r in {view.whole})" if conditions else "True"
    return [f"len({view.whole}) > 0", f"next({shown} for r in {view.whole} if {view.match})"]


def _gone(view: View) -> list[str]:
    """404 also means "no access", so only a record that was there can be seen to have gone."""
    if not view.selector:
        return [view.existed, f"{view.whole} is None"]
    gone = [view.existed, f"not any({view.match} for r in {view.whole})"]
    if not view.has_pages:
        return gone
    # A page that has become shorter is the last. Otherwise only finding the record decides.
    last = " and ".join([*gone, f"len({view.whole}) < len(before)"])
    return [f"({last}) or next(False for r in {view.whole} if {view.match})"]


def is_always_given(tool: Tool, keys: Keys) -> bool:
    path = (tool.server_name(keys[0]), *keys[1:])
    required = all(key in tool.input.required_at(path[:depth]) for depth, key in enumerate(path))
    return required or (len(keys) == 1 and keys[0] in tool.defaults)


def before_of(write: ToolProfile, view: View) -> str:
    """A `before` that fails would stop the write, so it is skipped if its key is left out."""
    assert view.before
    keys = [
        each
        for each in view.arguments
        if data.field("args", each) in (*view.probe.bindings.values(), view.probe.each)
        and not is_always_given(write.tool, each)
    ]
    given = " and ".join(data.field("args", each, [{}]) for each in keys)
    return (
        f"({view.before}) if {given} else {'[]' if view.selector else None}"
        if keys
        else view.before
    )


def _given(tool: Tool, unchecked: Iterable[str], sample: Sample) -> tuple[str, ...]:
    return tool.with_contract(unchecked=tuple(unchecked)).unchecked_in(sample.args)


@dataclass(frozen=True)
class _Job:
    """The record of work that goes on after the answer."""

    probe: Probe
    status: Keys
    done: str

    def added_to(self, hypothesis: Hypothesis) -> Hypothesis:
        keys, is_apart = dict(hypothesis.keys), hypothesis.view.with_job
        status = data.field("after.job" if is_apart else "after", self.status)
        if is_apart:
            keys["after"] = {"record": keys["after"], "job": self.probe.later}
        keys["ensure"] = [*keys["ensure"], f"{status} == {data.quoted(self.done)}"]
        listed = self.probe.read.tool.output.words
        failed = [word for word in sorted(listed) if word.lower() in FAILED - {"error"}]
        failed = failed or ["failed", "error", "cancelled", "canceled"]
        keys["failed_when"] = f"{status}.lower() in {data.quoted_all(map(str.lower, failed))}"
        return replace(hypothesis, keys=keys, cost=hypothesis.cost + 0.5 * (not is_apart))


def _job(
    probes: Sequence[Probe], samples: Sequence[Sample], replay: SampleEvaluator
) -> _Job | None:
    for probe in probes if all(map(starts_a_job, samples)) else ():
        record = replay.data(probe.later, samples[0].scope, samples[0].after)
        if probe.needs_result and (status := status_field(record)) and not _is_unfinished(record):
            return _Job(probe, status, data.get(record, status))
    return None


def _is_unfinished(record: Any) -> bool:
    return is_pending(record) or has_failed(record)
