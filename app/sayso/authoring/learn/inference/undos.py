"""Proposes the calls that may reverse a write, and joins the proved ones into an `undo`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from sayso.authoring.conventions.candidate import Candidate
from sayso.authoring.conventions.operation import ToolProfile
from sayso.authoring.conventions.vocabulary import word_set
from sayso.authoring.learn import data
from sayso.authoring.learn.inference.comparisons import fields_showing
from sayso.authoring.learn.inference.hypotheses import Hypothesis, before_of
from sayso.authoring.learn.inference.opposites import OppositeCalls
from sayso.authoring.learn.inference.restores import restoring_call
from sayso.authoring.learn.inference.unchecked import diverting_arguments
from sayso.authoring.learn.inference.views import ViewedSample, cases
from sayso.authoring.learn.probes import Probes, is_place
from sayso.authoring.learn.samples import Sample, SampleEvaluator
from sayso.planning.prompts.type_signatures import words

MAX_CANDIDATES = 3
_CREATED = 201
_REUSING = word_set("exist existing exists force merge overwrite replace reuse update upsert")

Branch = Literal["new", "existing"]
"""Whether the write made the record, or found it there."""


@dataclass(frozen=True)
class UndoCall:
    branch: Branch
    call: str
    unless: tuple[str, ...] = ()  # When it would not restore what was there.

    @property
    def source(self) -> str:
        return f"None if {' or '.join(self.unless)} else {self.call}" if self.unless else self.call


@dataclass(frozen=True)
class UndoTrial:
    sample: Sample
    tool: str
    args: dict[str, Any]
    restored: bool
    error: str = ""


class Undos:
    def __init__(
        self,
        write: ToolProfile,
        ranked: Sequence[Hypothesis],
        samples: Sequence[Sample],
        trials: Sequence[UndoTrial],
        probes: Probes,
        replay: SampleEvaluator,
    ) -> None:
        self._write, self._trials, self._probes, self._replay = write, trials, probes, replay
        self._hypothesis, self._view = ranked[0], ranked[0].view
        self._cases = {case.sample: case for case in cases(self._view, samples, replay) or ()}
        self._opposites = OppositeCalls(write, self._view, self._cases, probes, replay)
        # A record that only the result leads to may still be looked for by another read.
        lookups = (each.view for each in ranked if each.view.before and not each.view.has_pages)
        usable = (v for v in lookups if v.selector or not ranked[0].view.selector)
        self._lookup = self._view if self._view.before else next(usable, None)
        self.before = before_of(write, self._lookup) if self._lookup else None

    def call_for(self, source: str, sample: Sample) -> tuple[str, dict[str, Any]] | None:
        scope = sample.scope
        if "before" in self._replay.names(source):
            before = self._replay.value(self.before or "None", scope, sample.before)
            if before is None:
                return None
            scope = scope | {"before": before}
        return self._replay.write_of(source, scope)

    def candidates(self, sample: Sample) -> list[UndoCall]:
        if sample not in self._cases:
            return []
        found = list(dict.fromkeys(self._candidates(self._cases[sample])))[:MAX_CANDIDATES]
        # With a branch or a namespace that the undo does not get, it would hit another record.
        view, unchecked = self._view, self._hypothesis.unchecked
        places = [*view.probe.passed_on.values(), *filter(is_place, unchecked)]
        places = [
            n for n in places if n in self._write.tool.parameters.keys() - self._write.required
        ]
        return [
            replace(each, unless=(*each.unless, *(f'args.get("{name}")' for name in lost)))
            for each in found
            for lost in [[name for name in places if f"args.{name}" not in each.call]]
        ]

    def proved(self) -> str | None:
        """Each branch needs a trial that restored the record, and none that did not."""
        found: dict[Branch, UndoCall] = {}
        for trial in (each for each in self._trials if each.restored):
            for candidate in self.candidates(trial.sample):
                made = [
                    each
                    for each in self._trials
                    if self._branch(each.sample) == candidate.branch
                    and self.call_for(candidate.source, each.sample) == (each.tool, each.args)
                ]
                if trial in made and all(each.restored for each in made):
                    found.setdefault(candidate.branch, candidate)
        new, old = found.get("new"), found.get("existing")
        if new and old:
            rest = replace(new, unless=tuple(c for c in new.unless if c != self._view.existed))
            return f"({old.source}) if {self._view.existed} else ({rest.source})"
        if old and any(case.before is None for case in self._cases.values()):
            old = replace(old, unless=(self._view.was_absent, *old.unless))
        return each.source if (each := new or old) else None

    def _branch(self, sample: Sample) -> Branch:
        return "new" if sample in self._cases and self._cases[sample].before is None else "existing"

    def _candidates(self, case: ViewedSample) -> Iterator[UndoCall]:
        hypothesis, sample = self._hypothesis, case.sample
        opposites = [
            each
            for each in self._probes.conventions.opposites(self._write.tool)
            if each.tool.name != self._write.tool.name
        ]
        if hypothesis.removes:
            if case.after is None and not isinstance(case.before, dict):  # Nothing else was lost.
                calls = (self._opposites.call(each, sample, whole=True) for each in opposites)
                yield from (UndoCall("existing", call) for call in calls if call)
            return
        opposites = [each for each in opposites if each.relation in ("delete", "reverse")]
        added = [c.members for c in hypothesis.clauses if c.members and c.at is None]
        if case.before is None:
            if (unless := self._unless_it_existed()) is not None:
                for other in opposites:
                    if call := self._opposites.call(other, sample):
                        yield UndoCall("new", call, self._narrowed(unless, other, sample))
        elif added and not self._view.selector:
            found = (self._opposites.without_members(each, added[0], sample) for each in opposites)
            yield from (UndoCall("existing", *each) for each in found if each)
        elif change := hypothesis.change:
            if not hypothesis.clauses:
                unless = tuple(filter(None, [change.unless]))
                same = [Candidate(self._write, "reverse", {})] if change.flips else []
                calls = (self._opposites.call(each, sample) for each in (*same, *opposites))
                yield from (UndoCall("existing", call, unless) for call in calls if call)
        elif restoring := restoring_call(
            self._write, hypothesis, list(self._cases.values()), self._refused_blanks()
        ):
            yield UndoCall("existing", *restoring)

    def _refused_blanks(self) -> bool:
        return any(not each.restored and "" in each.args.values() for each in self._trials)

    def _unless_it_existed(self) -> tuple[str, ...] | None:
        """Conditions under which the record may be older than the write. None if none can tell."""
        view, new = self._view, self._hypothesis.effective
        if view.before and not view.has_pages:
            return (view.existed,)
        made = [s for s in new if s in self._cases and self._cases[s].before is None]
        found_again = [s for s in self._cases if s.repeats and s not in new]
        unless = [view.existed] if view.before else []
        if all(sample.reply.status == _CREATED for sample in made):
            unless.append(f"call.status != {_CREATED}")
            found_again = [s for s in found_again if s.reply.status == _CREATED]
        else:
            unless += self._own_ids()
        if not found_again:
            return tuple(dict.fromkeys([*unless, *self._untried_keys()]))
        if view.before:
            return ("len(before) > 0",)  # Only an empty page shows that it was on no page.
        return (*unless, self._lookup.existed) if self._lookup else None

    def _narrowed(
        self, unless: tuple[str, ...], other: Candidate, sample: Sample
    ) -> tuple[str, ...]:
        """Looks in `before` for the key that the undo deletes, whatever the other fields held."""
        lookup, bindings = self._lookup, list(self._opposites.bindings(other, sample).items())
        if not (lookup and lookup.selector and bindings and lookup.existed in unless):
            return unless
        name, source = bindings[-1]
        test = lookup.selector.get(source or "")
        if source and not test and (shown := cases(lookup, [sample], self._replay)):
            key, record = self._replay.data(source, sample.scope), shown[0].after
            fields = fields_showing(name, key, record, is_key=True)
            if at := next((each for each in fields if data.get(record, each) == key), None):
                test = f"{data.field('r', at)} == {source}"
        test = test or " or ".join(lookup.selector.values())
        return tuple(f"any({test} for r in before)" if c == lookup.existed else c for c in unless)

    def _untried_keys(self) -> Iterator[str]:
        """With a key or a switch that no trial gave, the server may answer with an old record."""
        samples = list(self._cases)
        for name in diverting_arguments(self._write.tool, self._hypothesis.unchecked, samples):
            is_header = self._write.location_of(name) == "header"
            if not is_header and (data.is_key(name) or not _REUSING.isdisjoint(words(name))):
                yield f'args.get("{name}") is not None'

    def _own_ids(self) -> Iterator[str]:
        """A call that brings its own id may mean a record that exists."""
        tool = self._write.tool
        for name in tool.parameters.keys() - self._write.variables.keys() - tool.bound.keys():
            path = (tool.server_name(name),)
            if name.lower() in data.IDS:
                yield f'args.get("{name}") is not None'
            elif "object" in tool.input.types_at(path) and (
                tool.input.is_open_at(path) or "id" in tool.input.fields_at(path)
            ):
                yield f'"id" in (args.get("{name}") or {{}})'
