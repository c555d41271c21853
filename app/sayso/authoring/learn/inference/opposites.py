"""Fills in the call of an opposite write, such as a create's delete, for the very same record."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from sayso.authoring.conventions.candidate import Candidate
from sayso.authoring.conventions.operation import ToolProfile
from sayso.authoring.learn import data
from sayso.authoring.learn.inference.members import Members
from sayso.authoring.learn.inference.views import View, ViewedSample
from sayso.authoring.learn.probes import Probes, is_from_result
from sayso.authoring.learn.samples import Sample, SampleEvaluator


@dataclass(frozen=True)
class OppositeCalls:
    _write: ToolProfile
    _view: View
    _cases: Mapping[Sample, ViewedSample]
    _probes: Probes
    _replay: SampleEvaluator

    def bindings(self, other: Candidate, sample: Sample) -> dict[str, str | None]:
        """What led to the record is the first choice, since a read has shown where it leads."""
        view, read, found = self._view, self._view.probe.read, dict[str, str | None]()
        places = {at: view.probe.bindings.get(name) for name, at in read.variables.items()}
        operation = other.operation
        for name in dict.fromkeys((*operation.variables, *operation.required, *other.arguments)):
            place = operation.variables.get(name)
            known = places.get(place) if place else view.probe.bindings.get(name)
            if not known and view.selector and place and place == operation.shape:
                known = self._key_for(name) if place[:-1] == read.shape else None
            usual = [*other.arguments.get(name, ()), f"args.{name}"][: 1 if place else None]
            usual = [known, *usual] if known and not view.probe.each else usual
            sources = self._probes.sources(self._write, operation, name, usual, sample)
            if sources or name in operation.required:
                found[name] = next(iter(sources), None)
        return found

    def _key_for(self, name: str) -> str | None:
        """Of several fields that tell a record from the rest, the one that this argument means."""
        paths = {source: tuple(source.split(".")[1:]) for source in self._view.selector}
        if len(paths) < 2:
            return self._view.key
        alike = (source for source, keys in paths.items() if data.likeness(name, keys) > 1)
        keys = (
            source
            for source, at in reversed(paths.items())
            if at and (at[0] in self._write.variables or data.is_key(at[-1]))
        )
        return next(chain(alike, keys), None)

    def call(self, other: Candidate, sample: Sample, *, whole: bool = False) -> str | None:
        """None unless the call names this very record: a `clear` would remove others too."""
        bindings = self.bindings(other, sample)
        if None in bindings.values() or (whole and other.tool.parameters.keys() - bindings.keys()):
            return None
        sources = " ".join(map(str, bindings.values()))
        key = self._key_for([*bindings, ""][len(bindings) - 1]) or self._view.key or ""
        key = key.removeprefix("str(").removeprefix("int(").removesuffix(")")
        is_new = self._cases[sample].before is None
        if key not in sources and not (is_new and is_from_result(sources)):
            return None
        if is_from_result(sources) and not self._shows_result_ids(bindings, sample):
            return None
        return _source(other, bindings)

    def _shows_result_ids(self, bindings: dict[str, str | None], sample: Sample) -> bool:
        """The id that names the record must be its own, and not that of its owner."""
        record = self._cases[sample].after
        own = {str(value) for _, _, value in data.result_fields(record, own_only=True)}
        last = list(bindings.values())[-1:]
        used = (s for s in last if s and is_from_result(s) and s != self._view.key)
        values = (self._replay.data(source, sample.scope) for source in used)
        return all(str(v[0] if isinstance(v, list) else v) in own for v in values)

    def without_members(
        self, other: Candidate, members: Members, sample: Sample
    ) -> tuple[str, tuple[str, ...]] | None:
        """The call that removes what the write added to a list, and when it must not be made."""
        bindings, operation = self.bindings(other, sample), other.operation
        bindings = {n: None if s and is_from_result(s) else s for n, s in bindings.items()}
        elements, unless, parts = members.elements, [], None
        first = data.get(sample.args, members.argument)[0]
        for name in operation.required or list(other.tool.parameters)[:1]:
            path = (other.tool.server_name(name), 0)
            if isinstance(first, dict) and (wanted := other.tool.input.fields_at(path)):
                bindings[name], parts = _reshaped(elements, first, wanted)
            elif bindings.get(name) is None and not isinstance(first, dict):
                is_list = "array" in other.tool.input.types_at(path[:1])
                bindings[name] = elements if is_list else f"{elements}[0]"
                unless += [] if is_list else [f"len({elements}) != 1"]
            elif elements in (source := bindings.get(name) or ""):
                parts = [
                    keys for keys in data.element_fields(first) if data.field("e", keys) in source
                ]
        if None in bindings.values() or not any(elements in str(s) for s in bindings.values()):
            return None
        existed = members.any_in("before", parts)
        if self._view.has_pages:
            existed = f"len({members.within('before')}) > 0"
        return _source(other, bindings), (*unless, existed)


def _reshaped(
    elements: str, first: dict[str, Any], wanted: set[str]
) -> tuple[str | None, list[data.Keys] | None]:
    """The elements with the field names that another tool gives them."""
    if wanted == first.keys():
        return elements, None
    pairs = {name: name for name in sorted(wanted) if name in first}
    missing, spare = sorted(wanted - first.keys()), sorted(first.keys() - wanted)
    if len(missing) == len(spare) == 1:
        pairs[missing[0]] = spare[0]
    fields = ", ".join(f"{data.quoted(k)}: {data.field('e', (v,))}" for k, v in pairs.items())
    parts: list[data.Keys] = [(name,) for name in pairs.values()]
    return f"[{{{fields}}} for e in {elements}]" if pairs else None, parts


def _source(other: Candidate, bindings: dict[str, str | None]) -> str:
    return f"{other.tool.name}({', '.join(f'{name}={s}' for name, s in bindings.items())})"
