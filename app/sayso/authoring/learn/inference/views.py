"""A view says where a read shows the record that a write is about: as its result, or in a list."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from sayso.authoring.conventions.operation import ToolProfile
from sayso.authoring.conventions.vocabulary import plain, word_set
from sayso.authoring.learn import data
from sayso.authoring.learn.data import Keys
from sayso.authoring.learn.inference.comparisons import equalities, fields_showing
from sayso.authoring.learn.probes import Probe, attempted, is_from_result
from sayso.authoring.learn.samples import Sample, SampleEvaluator, representative
from sayso.language.values import Value, lower, record

MAX_LISTS = 4
_PAGE_FIELDS = word_set(
    "count cursor hasmore hasnext limit links next nextcursor nextpage nextpagetoken offset page "
    "pages pagination total totalcount"
)
_ARGUMENT = re.compile(r'\bargs(?:\.get\("(\w+)"\)|((?:\.\w+\b(?!\())+))')


@dataclass(frozen=True)
class View:
    probe: Probe
    before: str | None  # None if the read needs the write's result.
    after: str
    has_pages: bool = False
    selector: dict[str, str] = field(default_factory=dict)
    """For a list: each expression that tells the record `r` from the others, and its condition."""
    with_job: bool = False  # Then `after` is `{"record": ..., "job": ...}`.

    @property
    def whole(self) -> str:
        return "after.record" if self.with_job else "after"

    @property
    def record(self) -> str:
        """What conditions call the record."""
        return "r" if self.selector else self.whole

    @property
    def earlier(self) -> str:
        """The record before the write, given that there was one."""
        return f"next(r for r in before if {self.match})" if self.selector else "before"

    @property
    def existed(self) -> str:
        return f"any({self.match} for r in before)" if self.selector else "before is not None"

    @property
    def was_absent(self) -> str:
        return f"not {self.existed}" if self.selector else "before is None"

    @property
    def match(self) -> str:
        return " and ".join(self.selector.values())

    @property
    def key(self) -> str | None:
        """The expression that most closely names the record."""
        return [None, *self.probe.bindings.values(), *self.selector][-1]

    @property
    def needs_result(self) -> bool:
        return self.probe.needs_result or any(map(is_from_result, self.selector))

    @cached_property
    def arguments(self) -> list[Keys]:
        """The arguments that lead to the record."""
        found = _ARGUMENT.findall(" ".join([self.probe.later, *self.selector]))
        return list(dict.fromkeys(tuple(filter(None, (a + b).split("."))) for a, b in found))

    def record_source(self, whole: str) -> str:
        return f"next((r for r in {whole} if {self.match}), None)" if self.selector else whole


@dataclass(frozen=True)
class ViewedSample:
    """One sample, as a view shows it."""

    sample: Sample
    before: Any  # The record, or None.
    after: Any
    scope: dict[str, Value]  # For conditions on the view's `record`.

    def has_dropped(self, keys: Keys) -> bool:
        """Whether the server acknowledged this argument's new value, and kept nothing of it."""
        new = self.sample.fresh.intersection(data.tokens(data.get(self.sample.args, keys)))
        reads = [lower(each) for each in self.sample.after.values() if isinstance(each, Value)]
        shown = reads if self.after is None else self.after
        return bool(new) and new.isdisjoint(data.tokens(shown))


def cases(
    view: View, samples: Sequence[Sample], replay: SampleEvaluator
) -> list[ViewedSample] | None:
    """None if the view has no value in one of the samples."""
    found = []
    for sample in samples:
        before = replay.value(view.before or "None", sample.scope, sample.before)
        after = replay.value(view.after, sample.scope, sample.after)
        if before is None or after is None:
            return None
        whole = record({"record": after}) if view.with_job else after
        scope = sample.scope | {"before": before, "after": whole}
        old, new = (
            replay.value(view.record_source(name), scope) for name in ("before", view.whole)
        )
        if old is None or new is None:
            return None
        found.append(ViewedSample(sample, lower(old), lower(new), scope | {"r": new}))
    return found


def views(
    write: ToolProfile, probe: Probe, samples: Sequence[Sample], replay: SampleEvaluator
) -> Iterator[View]:
    if probe.given:
        yield View(probe, None if probe.needs_result else probe.given, probe.given)
        return
    earlier, later = probe.earlier, probe.later

    def states() -> tuple[list[Any], list[Any]]:
        old = [replay.data(attempted(earlier), s.scope, s.before) for s in samples]
        new = [replay.data(attempted(later), s.scope, s.after) for s in samples]
        return [] if probe.needs_result else old, new

    def undone() -> list[Any]:
        """For a create, only these may show how the server says that there is no such record."""
        return [replay.data(attempted(later), s.scope, s.undone) for s in samples if s.undone]

    raw = [each for state in (*states(), undone()) for each in state]
    if inner := next(filter(None, map(data.embedded, raw)), None):
        is_always = all(each is None or data.embedded(each) for each in raw)
        earlier, later = (_parsed(each, *inner[:2], is_always) for each in (earlier, later))
    old, new = states()
    if probe.renamed and not _is_renaming(probe, samples, old):
        return
    seen = [*old, *new]
    paged = probe.has_pages or (not probe.read.ends_in_variable and any(map(_is_page, seen)))
    sources = [_record(each, [*seen, *undone()]) for each in (earlier, later)]
    has_list = any(len(keys) < 2 for each in seen for keys, _ in data.lists(each))
    yield View(probe, None if probe.needs_result else sources[0], sources[1], paged and has_list)
    changed = (
        keys
        for one, other in zip(old, new, strict=False)
        for keys, _ in (*data.lists(one), *data.lists(other))
        if data.get(one, keys) != data.get(other, keys)
    )
    for keys in list(dict.fromkeys(changed))[:MAX_LISTS]:
        sources = [_list(each, keys, seen) for each in (earlier, later)]
        base = View(probe, sources[0], sources[1], paged)
        for sample in representative(samples):
            states_of_list = [data.get(each[samples.index(sample)], keys) for each in (old, new)]
            found = _selectors(write, base, sample, keys, *map(_as_list, states_of_list))
            yield from (replace(base, selector=selector) for selector in found)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _is_page(result: Any) -> bool:
    return any(_PAGE_FIELDS.intersection(map(plain, keys[:2])) for keys, _ in data.parts(result))


def _parsed(call: str, keys: Keys, function: str, is_always: bool) -> str:
    text = data.field(call, keys)
    if is_always:
        return f"{function}({text})"
    return f'next(({function}(t) for t in [{text}] if t.lstrip()[:1] in ["{{", "["]), None)'


def _record(call: str, seen: list[Any]) -> str:
    """The read, made to give None however the server says that there is no such record."""
    full = max((each for each in seen if isinstance(each, dict)), key=len, default={})
    if len(full) == 1 and any(each == dict.fromkeys(full) for each in seen):
        return f"({attempted(call)} or {{}}).get({data.quoted(*full)})"
    for other in seen:
        shared = full.keys() & other.keys() if isinstance(other, dict) else ()
        marks = [key for key in full if key not in str(other)]
        if other is not None and 2 * len(shared) < len(full) and marks:
            test = f"r and {data.quoted(marks[0])} in r"
            return f"next((r for r in [{attempted(call)}] if {test}), None)"
    return attempted(call)


def _list(call: str, keys: Keys, seen: list[Any]) -> str:
    source = attempted(call) if None in seen else call
    found = data.field(source, keys, seen)
    return f"{found} or []" if keys or None in seen else found


def _is_renaming(probe: Probe, samples: Sequence[Sample], old: list[Any]) -> bool:
    """Whether the argument sets the very field by which the record is read."""
    assert probe.renamed
    key, new = probe.renamed
    return any(
        str(value).lower() == str(sample.args[key]).lower() and data.likeness(new, keys)
        for sample, before in zip(samples, old, strict=True)
        for keys, value in data.leaves(before)
    ) or any(new in sample.args and plain(new) != "name" for sample in samples)


def _selectors(
    write: ToolProfile, view: View, sample: Sample, at: Keys, old: list[Any], new: list[Any]
) -> Iterator[dict[str, str]]:
    """Ways to pick out the member that the write added, changed or removed, best first."""
    added, removed = ([x for x in a if x not in b] for a, b in ((new, old), (old, new)))
    is_removal = len(removed) > len(added) or not added
    given = [
        (keys, data.field("args", keys), value)
        for keys, value in data.leaves(sample.args)
        if keys and keys not in view.arguments and value is not None
    ]
    ids = [each for each in data.result_fields(sample.result) if data.is_id(each[0][-1])]
    for member in (removed if is_removal else added)[:3]:
        tests: dict[str, str] = {}
        for keys, source, value in (*given, *ids[:2]):
            is_place = keys[0] in write.variables
            for found in fields_showing(keys[-1], value, member, at, is_key=is_place)[:1]:
                shown = data.get(member, found)
                forms = equalities(keys[-1], value, shown, data.field("r", found), source)
                if test := next((form for form in forms), None):
                    tests[source] = test
        places = {s: tests[s] for keys, s, _ in given if s in tests and keys[0] in write.variables}
        others = {s: tests[s] for _, s, _ in given if s in tests}
        names = [s for keys, s, _ in given if s in tests and data.is_key(keys[-1])]
        options = [places]
        if not is_removal:
            options += ({s: tests[s]} for _, s, _ in ids if s in tests)
            options += ({s: tests[s]} for s in names[:1])
        yield from filter(None, (*options, others))
