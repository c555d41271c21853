"""For each argument of a write, finds a condition on the record that holds in every case."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sayso.authoring.conventions.operation import ToolProfile
from sayso.authoring.learn import data
from sayso.authoring.learn.data import Keys
from sayso.authoring.learn.inference.comparisons import equalities, fields_showing, partial_matches
from sayso.authoring.learn.inference.members import Members, members_of
from sayso.authoring.learn.inference.views import View, ViewedSample
from sayso.authoring.learn.samples import SampleEvaluator, representative
from sayso.language.values import lower

MAX_FIELDS = 3
HIDDEN = "!"
"""Ends the path of a field that an otherwise covered object does not show."""


@dataclass(frozen=True)
class EnsureClause:
    argument: Keys
    condition: str
    covers: frozenset[Keys]
    """What it proves. A clause that another value could meet too proves nothing."""
    at: Keys | None = None  # The field that holds the argument's value, if one does.
    members: Members | None = None
    guard: str = ""  # When the condition need not hold, because the argument was left out.
    is_removal: bool = False

    @property
    def source(self) -> str:
        return f"{self.guard} or {self.condition}" if self.guard else self.condition


class Clauses:
    def __init__(
        self, write: ToolProfile, view: View, cases: Sequence[ViewedSample], replay: SampleEvaluator
    ) -> None:
        self._write, self._view, self._cases, self._replay = write, view, cases, replay
        self._records = [r for case in cases for r in (case.before, case.after) if r is not None]
        self._earlier = [case.before for case in cases if case.before is not None]

    def find(self) -> Iterator[EnsureClause]:
        # What a server gave, it takes back unchanged. That says nothing about other values.
        cases = [case for case in self._cases if not case.sample.restores]
        _, new_name = self._view.probe.renamed or (None, None)
        given = (keys for case in cases for keys in self._arguments(case.sample.args, ()))
        for keys in dict.fromkeys(given):
            having = [case for case in cases if data.get(case.sample.args, keys) is not None]
            is_key = keys in self._view.arguments and keys[0] != new_name
            if not having or (is_key and _is_scalar(data.get(having[0].sample.args, keys))):
                continue
            few = representative([case.sample for case in having])
            if clause := self._best(keys, [case for case in having if case.sample in few]):
                yield clause

    def _arguments(self, args: dict[str, Any], within: Keys) -> Iterator[Keys]:
        """An object with fixed fields counts as one argument for each."""
        for name, value in args.items():
            keys = (*within, name)
            if isinstance(value, dict) and not self._write.tool.input.is_open_at(self._path(keys)):
                yield from self._arguments(value, keys)
            else:
                yield keys

    def _path(self, keys: Keys) -> Keys:
        return (self._write.tool.server_name(keys[0]), *keys[1:])

    def _best(self, keys: Keys, having: list[ViewedSample]) -> EnsureClause | None:
        candidates = {c.condition: c for case in having for c in self._candidates(keys, case)}
        for guard, is_whole in self._guards(keys):
            for clause in sorted(candidates.values(), key=lambda clause: not clause.covers):
                if not clause.is_removal:
                    covers = clause.covers if is_whole else frozenset()
                    clause = replace(clause, guard=guard, covers=covers)
                if found := next(filter(self._holds, self._with_nulls(clause)), None):
                    return found
        return None

    def _with_nulls(self, clause: EnsureClause) -> Iterator[EnsureClause]:
        """The clause, and then forms for a null that clears the field and has no `.strip()`."""
        yield clause
        given = (data.get(each.sample.args, clause.argument[:-1]) for each in self._cases)
        has_null = any(a and a.get(clause.argument[-1], ...) is None for a in given)
        if has_null and clause.at is not None and not clause.guard.endswith("is None"):
            field, source = self._field(clause.at), data.field("args", clause.argument)
            for cleared in (f"{field} is None", f"not {field}"):
                condition = f"({cleared} if {source} is None else {clause.condition})"
                yield replace(clause, condition=condition)

    def _holds(self, clause: EnsureClause) -> bool:
        return all(
            self._replay.holds(clause.source, case.scope)
            or (case.sample.repeats and clause.is_removal)
            or (not clause.is_removal and case.has_dropped(clause.argument))
            for case in self._cases
        )

    def _guards(self, keys: Keys) -> Iterator[tuple[str, bool]]:
        """Each guard, strictest first, and whether it lets no given value through unseen."""
        tool, path = self._write.tool, self._path(keys)
        default = tool.defaults.get(keys[0]) if len(keys) == 1 else None
        source, nested = "args", False
        for depth, key in enumerate(keys):
            is_there = path[depth] in tool.input.required_at(path[:depth])
            source = f"({source} or {{}})" if nested else source
            nested = nested or not is_there
            source = f"{source}.get({data.quoted(key)})" if nested else data.field(source, (key,))
        null_means_default = not self._earlier and "null" in tool.input.types_at(path)
        if not nested:
            yield "", True
        elif default is not None and default.data is not None:
            yield "", True
            yield f"args.{keys[0]} == {data.quoted(lower(default))}", False
        elif len(keys) == 1 and default is None and not null_means_default:
            yield f'"{keys[0]}" not in args', True
        if nested:
            yield f"{source} is None", True

    def _candidates(self, keys: Keys, case: ViewedSample) -> Iterator[EnsureClause]:
        value = data.get(case.sample.args, keys)
        if isinstance(value, dict):
            yield from self._objects(keys, value, case)
        elif isinstance(value, list):
            # What a delete names, such as the owner of a member, may well be there afterwards.
            if self._write.action != "delete":
                yield from self._additions(keys, case)
            yield from self._removals(keys, case)
        else:
            yield from self._scalars(keys, value, case)

    def _field(self, at: Keys) -> str:
        return data.field(self._view.record, at, self._records)

    def _scalars(self, keys: Keys, value: Any, case: ViewedSample) -> Iterator[EnsureClause]:
        name, source, whole = keys[-1], data.field("args", keys), frozenset({keys})
        steps = list(self._steps(keys, value, case))
        is_new = keys in case.sample.varied and not (type(value) is int and value < 20)
        for at in fields_showing(name, value, case.after, is_new=is_new)[:MAX_FIELDS]:
            found, field = data.get(case.after, at), self._field(at)
            for condition in equalities(name, value, found, field, source):
                yield EnsureClause(keys, condition, whole, at)
            if not self._view.has_pages or self._view.selector:
                partial = partial_matches(value, found, field, source)
                steps += (EnsureClause(keys, condition, frozenset()) for condition in partial)
        if self._write.action != "edit":  # A first deposit leaves a balance that equals it.
            yield from steps
        for at, members in data.lists(case.after) if not self._view.has_pages else ():
            listed = data.items(self._view.record, at, self._records)
            for member in members[:50]:
                for inner in fields_showing(name, value, member, at)[:1] if at else ():
                    found, field = data.get(member, inner), data.field("x", inner)
                    for test in equalities(name, value, found, field, source):
                        if self._view.selector or case.before is None:
                            yield EnsureClause(keys, f"any({test} for x in {listed})", whole)
        yield from steps

    def _steps(self, keys: Keys, value: Any, case: ViewedSample) -> Iterator[EnsureClause]:
        """The argument may be added to what was there."""
        source = data.field("args", keys)
        for at, new in data.leaves(case.after) if case.before is not None else ():
            old, pair = data.get(case.before, at), (self._field(at), self._view.earlier)
            field, earlier = pair[0], data.field(pair[1], at, self._earlier)
            if all(type(each) in (int, float) for each in (value, old, new)) and value:
                for sign, step in (("+", value), ("-", -value)):
                    if abs(old + step - new) < 1e-9 and not data.is_key(keys[-1]):
                        yield EnsureClause(
                            keys, f"{field} == {earlier} {sign} {source}", frozenset({keys})
                        )
            elif value and type(value) is type(old) is str and old + value == new:
                yield EnsureClause(keys, f"{field} == {earlier} + {source}", frozenset({keys}))

    def _objects(
        self, keys: Keys, value: dict[str, Any], case: ViewedSample
    ) -> Iterator[EnsureClause]:
        """An object whose fields are free. Other calls will have other fields."""
        source, whole = data.field("args", keys), frozenset({keys})
        places = [(at, part) for at, part in data.parts(case.after) if isinstance(part, dict)]
        for at, found in sorted(places, key=lambda each: -data.likeness(keys[-1], each[0])):
            field, hidden = self._field(at), [k for k in value if found.get(k) != value[k]]
            are_lists = all(isinstance(each, list) for each in value.values())
            if len(hidden) < len(value) and (found == value or not are_lists):
                but = f" if k not in {data.quoted_all(hidden)}" * bool(hidden)
                test = f"all({field}.get(k) == v for k, v in {source}.items(){but})"
                covers = whole | {(*keys, key, HIDDEN) for key in hidden}
                if self._write.method == "PUT" and not hidden:  # It removes what it leaves out.
                    own = (found.keys() - value) | self._write.tool.input.fields_at(
                        self._path(keys)
                    )
                    rest = f"set({field}) - set({source}) <= set({data.quoted_all(sorted(own))})"
                    yield EnsureClause(keys, f"{test} and {rest}", covers, at)
                yield EnsureClause(keys, test, covers, at)
            if value and are_lists:  # The server may add members, such as the owner.
                test = f"c in {field}.get(k, []) for k, v in {source}.items() for c in v"
                yield EnsureClause(keys, f"all({test})", frozenset())

    def _additions(self, keys: Keys, case: ViewedSample) -> Iterator[EnsureClause]:
        view, write = self._view, self._write
        for members in members_of(write, keys, case.sample.args, case.after, self._records):
            paged = view.has_pages and not view.selector
            there = members.all_in(view.record, paged=paged)
            adds = write.action in ("create", "other") and bool(self._earlier)
            lost = any(members.were_lost(each.before, each.after) for each in self._cases)
            if lost or not (adds or "add" in (*write.words, *keys[-1].split("_"))):
                exact = f"{members.no_others(view.record)} and {there}"
                yield EnsureClause(keys, exact, members.covers, members.at, members)
                yield EnsureClause(keys, there, frozenset() if self._earlier else members.covers)
            else:
                yield EnsureClause(keys, there, members.covers, None, members)

    def _removals(self, keys: Keys, case: ViewedSample) -> Iterator[EnsureClause]:
        view, write = self._view, self._write
        if view.selector or not view.before:
            return
        for members in members_of(write, keys, case.sample.args, case.before, self._records):
            gone = members.removed(view.record, paged=view.has_pages)
            yield EnsureClause(keys, gone, members.covers, None, members, is_removal=True)


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, dict | list)
