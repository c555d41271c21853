"""Lists the reads that may show a write, each with the expressions for its arguments."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, product
from typing import Any

from sayso.authoring.conventions.arguments import Sources
from sayso.authoring.conventions.conventions import Conventions
from sayso.authoring.conventions.operation import ToolProfile
from sayso.authoring.conventions.vocabulary import plain, stem, word_set
from sayso.authoring.learn import data
from sayso.authoring.learn.jobs import JOBS, starts_a_job
from sayso.authoring.learn.samples import Sample, SampleEvaluator
from sayso.contracts.tool import Tool
from sayso.planning.prompts.type_signatures import words

MAX_NEAR_READS = 8
MAX_READS = 60
MAX_BINDINGS = 3

PAGING = word_set(
    "after cursor limit max next offset page pagination size skip start take token top"
)
_PLACES = word_set(
    "account branch database db environment folder namespace org project ref region schema scope "
    "tenant workspace"
)
"""Optional arguments that say where a record is. A read must look in the same place."""


@dataclass(frozen=True)
class Probe:
    read: ToolProfile
    bindings: Mapping[str, str]
    rank: int
    passed_on: Mapping[str, str] = field(default_factory=dict)  # Its argument -> the write's.
    each: str | None = None  # A list. The read is made once for each `e` in it.
    renamed: tuple[str, str] | None = None
    """The write's argument that names the record, and the one that may give it a new name."""

    is_bare: bool = False  # It answers only yes or no, as with 204 or 404.
    given: str | None = None  # The user's own `after`, which stands in for the call.

    @property
    def is_job(self) -> bool:
        return self.needs_result and bool(JOBS & self.read.nouns)

    def _call(self, bindings: Mapping[str, str]) -> str:
        if self.given:
            return self.given
        keywords = [f"{name}={source}" for name, source in bindings.items()]
        for name, own in self.passed_on.items():
            keywords.append(f'**({{"{name}": args.{own}}} if args.get("{own}") else {{}})')
        call = f"{self.read.tool.name}({', '.join(keywords)})"
        call += " or True" * self.is_bare  # Otherwise both answers would be None.
        return f"[x for x in [attempt({call}) for e in {self.each}] if x]" if self.each else call

    @cached_property
    def earlier(self) -> str:
        """The read before the write."""
        return self._call(self.bindings)

    @cached_property
    def later(self) -> str:
        if not self.renamed:
            return self.earlier
        old, new = f"args.{self.renamed[0]}", f'args.get("{self.renamed[1]}")'
        return self._call({n: f"{new} or {s}" if s == old else s for n, s in self.bindings.items()})

    @cached_property
    def needs_result(self) -> bool:
        return any(map(is_from_result, (*self.bindings.values(), self.given or "")))

    @cached_property
    def has_pages(self) -> bool:
        """Whether its parameters say so. Its result may say so too."""
        names = self.read.tool.parameters.keys() - self.bindings.keys()
        may_list = not self.read.ends_in_variable or self.read.tool.output.is_array
        return may_list and any(PAGING & {*words(n)} for n in names)


def is_from_result(source: str) -> bool:
    return bool(re.search(r'(?<![\w."])result\b', source))


def is_place(name: str) -> bool:
    return not _PLACES.isdisjoint(words(name))


def attempted(source: str) -> str:
    return f"attempt({source})"


class Probes:
    """For one agent."""

    def __init__(self, tools: Iterable[Tool], replay: SampleEvaluator) -> None:
        usable = [tool for tool in tools if tool.definition and not tool.changed]
        self.conventions, self._replay = Conventions(usable), replay
        self._reads = [self.conventions.operation(tool) for tool in usable if not tool.is_write]

    def for_sample(self, sample: Sample, *, wide: bool) -> list[Probe]:
        """Those that need the result come only once the sample has one."""
        write = self.conventions.operation(sample.tool)
        own = sample.tool.contract
        if own.after and not own.ensure:
            tools = self._replay.policy.rulebook.tools_in(own.after)
            mine = [read for read in self._reads if read.tool in tools]
            return [Probe(read, {}, 0, given=own.after) for read in mine[:1]]
        near = [each.operation for each in self.conventions.reads(sample.tool)]
        reads = near if wide else near[:MAX_NEAR_READS]
        if "result" in sample.scope and starts_a_job(sample):
            reads += (read for read in self._reads if JOBS & read.nouns and read.required)
        if wide or len(self._reads) <= MAX_NEAR_READS:
            reads += sorted(self._reads, key=lambda read: _distance(write, read))[:MAX_READS]
        ranked = enumerate(dict.fromkeys(reads))
        return [probe for rank, read in ranked for probe in self._bind(write, read, rank, sample)]

    def _bind(
        self, write: ToolProfile, read: ToolProfile, rank: int, sample: Sample
    ) -> Iterator[Probe]:
        usual = Sources(write).for_call(read)
        options = {name: self.sources(write, read, name, usual[name], sample) for name in usual}
        passed_on = _places(write, read, usual)
        for chosen in islice(product(*options.values()), MAX_BINDINGS):
            if len(set(chosen)) == len(chosen):
                probe = Probe(read, dict(zip(options, chosen, strict=True)), rank, passed_on)
                if renamed := _renaming(write, probe):
                    yield replace(probe, renamed=renamed)
                yield probe
        if len(unbound := [name for name in options if not options[name]]) == 1:
            others = {name: sources[0] for name, sources in options.items() if sources}
            for each, source in islice(_elements(unbound[0], sample.args), 2):
                fitted = _fitted(read, unbound[0], source, self._element(each, source, sample))
                if fitted:
                    yield Probe(read, others | {unbound[0]: fitted}, rank, passed_on, each)

    def sources(
        self,
        write: ToolProfile,
        other: ToolProfile,
        name: str,
        usual: Iterable[str],
        sample: Sample,
    ) -> list[str]:
        """The expressions that may give another tool's argument, by convention and by the data."""
        found = [_plainly(source, sample) for source in usual]
        is_shared = other.variables.get(name) in write.variables.values()
        if not is_shared:
            found += _by_name(write, other, name, sample)
            if "array" in _types(other, name):
                pairs = _elements(name, sample.args)
                found += (each if s == "e" else f"[{s} for e in {each}]" for each, s in pairs)
                found += (f"[{source}]" for source in _by_name(write, other, name, sample))
        values = {source: self._replay.data(source, sample.scope) for source in found}
        fitted = (_fitted(other, name, source, value) for source, value in values.items())
        return [source for source in fitted if source]

    def _element(self, each: str, source: str, sample: Sample) -> Any:
        return self._replay.data(f"[{source} for e in {each}][0]", sample.scope)


def _distance(write: ToolProfile, read: ToolProfile) -> tuple[int, int]:
    pairs = enumerate(zip(write.shape, read.shape, strict=False))
    shared = next((i for i, (a, b) in pairs if a != b), min(len(write.shape), len(read.shape)))
    return -len(write.nouns & read.nouns) - shared, len(read.shape)


def _plainly(source: str, sample: Sample) -> str:
    """`args.x` for `args.get("x")`: a contract that lacks its key cannot tell, and says so."""
    return next((f"args.{n}" for n in sample.args if source == f'args.get("{n}")'), source)


def _by_name(write: ToolProfile, other: ToolProfile, name: str, sample: Sample) -> Iterator[str]:
    fields = [
        (keys, data.field("args", keys), value)
        for keys, value in data.leaves(sample.args)
        if keys and keys[0] not in write.variables
    ]
    if "result" in sample.scope and write.action != "delete":
        fields = [*data.result_fields(sample.result), *fields]
    subject = {stem(other.subject)}

    def fit(keys: data.Keys) -> int:
        own = tuple(key for key in keys[:-1] if stem(key) not in subject) + keys[-1:]
        return max(data.likeness(name, keys), data.likeness(name, own))

    scores = {source: fit(keys) for keys, source, _ in fields}
    yield from sorted((source for source in scores if scores[source]), key=lambda s: -scores[s])
    if name in [*other.required, *other.variables][-1:]:
        yield from (source for keys, source, _ in fields if _is_key(keys))


def _is_key(keys: data.Keys) -> bool:
    last = words(keys[-1])[-1:]
    return bool(last) and last[0] in data.IDS | data.NAMES and data.likeness(keys[-1], keys) == 3


def _elements(name: str, args: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each list among the arguments, with what in an element `e` may be this argument."""
    for keys, elements in data.lists(args):
        found = [at for at, _ in data.leaves(elements[0])] if elements else []
        found = [at for at in found if not at or data.likeness(name, at) or _is_key(at)]
        for at in sorted(found, key=lambda at: -data.likeness(name, at))[:2]:
            yield data.field("args", keys), data.field("e", at)


def _types(other: ToolProfile, name: str) -> frozenset[str]:
    return other.tool.input.types_at((other.tool.server_name(name),))


def _fitted(other: ToolProfile, name: str, source: str, value: Any) -> str | None:
    """The source, converted if need be, if its value suits the argument."""
    forms: list[tuple[str, Callable[[Any], Any]]] = [("{}", lambda same: same)]
    if type(value) is int:
        forms.append(("str({})", str))
    elif isinstance(value, str) and value.isdecimal():
        forms.append(("int({})", int))
    schema, remote = other.tool.input.without_required, other.tool.server_name(name)
    for form, convert in () if value in (None, "") else forms:
        if not any(path for path, _ in schema.mismatches({remote: convert(value)})):
            return form.format(source)
    return None


def _places(write: ToolProfile, read: ToolProfile, bound: Iterable[str]) -> dict[str, str]:
    found = {}
    for name in sorted(read.tool.parameters.keys() - {*bound, *read.tool.bound}):
        if is_place(name):
            likely = ("branch", name) if name == "ref" else (name,)
            if own := next((each for each in likely if each in write.tool.parameters), None):
                found[name] = own
    return found


def _renaming(write: ToolProfile, probe: Probe) -> tuple[str, str] | None:
    key = [*probe.bindings.values(), ""][len(probe.bindings) - 1].removeprefix("args.")
    if key not in write.required or write.action in ("create", "delete"):
        return None
    bare = plain(key).removeprefix("old")
    likely = ("new" + bare, "newname", bare + "name", bare, "name", "slug", "to", "destination")
    others = {plain(name): name for name in write.tool.parameters if name != key}
    return next(((key, others[name]) for name in likely if name in others), None)
