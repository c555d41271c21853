"""Tests a contract against the samples, and drills it.

The drill's faults are worked out from recorded reads. To see whether a contract notices a changed
argument, it is asked about the real write as if another value had been meant. So no wrong write is
sent, and no `settle` has to pass.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sayso.authoring.conventions.operation import ToolProfile
from sayso.authoring.drill.direct_client import Scope
from sayso.authoring.drill.injector import Fault
from sayso.authoring.drill.mutations import (
    ValuePath,
    keys_of,
    leaf_paths,
    mutations,
    replace_at,
    value_at,
)
from sayso.authoring.learn import data
from sayso.authoring.learn.inference.views import View, ViewedSample
from sayso.authoring.learn.probes import Probe, attempted
from sayso.authoring.learn.samples import Sample, SampleEvaluator, expression
from sayso.language.values import lift, unknown

MAX_CHANGED_VALUES = 6  # Per argument.
_NEAREST = 3
_SPOILT = {Fault.LOST: unknown(), Fault.EMPTY: lift(""), Fault.MALFORMED: lift('{"result": [{"id')}

ContractKeys = Mapping[str, Any]


@dataclass(frozen=True)
class Judge:
    write: ToolProfile
    probes: Sequence[Probe]
    view: View
    cases: Sequence[ViewedSample]
    replay: SampleEvaluator

    def effective(self, keys: ContractKeys, unchecked: Sequence[str]) -> tuple[Sample, ...]:
        """The samples that turned `ensure` true. There are none if one contradicts the contract."""
        tool, found = self.write.tool.with_contract(unchecked=tuple(unchecked)), []
        for case in self.cases:
            sample = case.sample
            if not self.replay.verdict(keys, sample.scope, sample.before, sample.after):
                is_dropped = any(case.has_dropped(each) for each in sample.varied)
                is_idle = (
                    sample.repeats and case.before == case.after and not self.view.needs_result
                )
                if is_dropped or is_idle:
                    continue
                return ()
            if self._is_new(case) if self.view.probe.needs_result else not self._held(keys, case):
                found.append(sample)
            elif self._did_something(case) and not tool.unchecked_in(sample.args):
                return ()  # Had this write been dropped, it would have passed.
            elif sample.repeats and self._did_something(case):
                return ()
        return tuple(found)

    def _held(self, keys: ContractKeys, case: ViewedSample) -> bool:
        sample = case.sample
        if isinstance(keys["after"], dict):  # The job did not exist yet.
            keys = {**keys, "after": {"record": keys["after"]["record"]}}
            keys["ensure"] = keys["ensure"][:-1]
        return bool(self.replay.verdict(keys, sample.scope, sample.before, sample.before))

    def _is_new(self, case: ViewedSample) -> bool:
        """For a record that only the result leads to: a search would lead to one too."""
        sample = case.sample
        if sample.repeats:
            return self._did_something(case)
        again = (each for each in self.cases if each.sample.repeats is sample)
        shown = sample.fresh.intersection(data.tokens(case.after))
        return bool(shown) or self._grew(sample) or any(map(self._did_something, again))

    def _did_something(self, case: ViewedSample) -> bool:
        sample = case.sample
        if not (first := sample.repeats):
            return case.before is not None and data.stable(case.before) != data.stable(case.after)
        if case.before is not None and _tokens(case.after) > _tokens(case.before):
            return True
        if self.write.action not in ("create", "other"):
            return False
        is_another = self._ids(first) != self._ids(sample) and sample.reply.status != 202
        return is_another or self._grew(sample)

    def _ids(self, sample: Sample) -> list[Any]:
        """What a result calls its record."""
        if self.view.needs_result:
            sources = (*self.view.probe.bindings.values(), *self.view.selector)
            return [self.replay.data(source, sample.scope) for source in sources]
        fields = data.result_fields(sample.result, own_only=True)
        return [value for keys, _, value in fields if keys[-1].lower() in data.IDS]

    def _grew(self, sample: Sample) -> bool:
        for probe in self.probes:
            if probe.rank < _NEAREST and not probe.needs_result:
                old = self.replay.data(attempted(probe.earlier), sample.scope, sample.before)
                new = self.replay.data(attempted(probe.later), sample.scope, sample.after)
                grown = (
                    len(part) > len(data.get(old, keys) or ())
                    for keys, part in data.lists(new)
                    if isinstance(data.get(old, keys), list | None)
                )
                if any(grown):
                    return True
        return False


def _tokens(record: Any) -> int:
    return len(data.tokens(record))


def wrong_arguments(sample: Sample) -> Iterator[tuple[ValuePath, dict[str, Any]]]:
    """The drill's changed arguments. A list keeps only the changed element, which must decide."""
    tool = sample.tool.with_contract(grounded={})  # They are only read with, and never sent.
    sent = {tool.server_name(name): value for name, value in sample.args.items()}
    for name in sent:
        for path in leaf_paths(sent, name)[:MAX_CHANGED_VALUES]:
            changes = (args for args, how in mutations(tool, sent, path, ()) if how != "left out")
            if args := next(changes, None):
                for depth in reversed(range(len(path))):
                    if isinstance(path[depth], int):
                        only = [value_at(args, path[: depth + 1])]
                        args = replace_at(args, path[:depth], only)
                plain = {tool.plan_name(each): value for each, value in args.items()}
                yield (tool.plan_name(name), *path[1:]), plain


@dataclass
class DrillResult:
    faults: int = 0
    unnoticed: list[str] = field(default_factory=list)  # Arguments whose change went unseen.
    miss: str | None = None


def drill(
    keys: ContractKeys, samples: Sequence[Sample], replay: SampleEvaluator
) -> DrillResult | None:
    """None if no sample has the reads that this contract's drill needs."""
    result = DrillResult()
    for sample in samples:
        faked = [] if sample.faked is None else [{**sample.scope, "result": sample.faked}]
        scopes = [{**sample.scope, "args": scope["args"]} for _, scope in sample.wrong]
        if not faked or not all(_was_read(keys, scope, sample, replay) for scope in scopes):
            continue
        result.faults += 1 + len(_SPOILT) + len(scopes)
        if replay.verdict(keys, faked[0], sample.before, sample.before):
            result.miss = "it passes a write that was acknowledged and never arrived"
        for fault, answer in _SPOILT.items():
            scope = {**sample.scope, "result": answer}
            is_refused = fault is not Fault.LOST and sample.tool.output.mismatches(answer.data)
            if not is_refused and replay.verdict(keys, scope, sample.before, sample.after) is False:
                result.miss = f"it fails a write that happened ({fault.replace('_', ' ')})"
        for (path, _), scope in zip(sample.wrong, scopes, strict=True):
            passes = replay.verdict(keys, scope, sample.before, sample.after)
            is_new = passes and not replay.verdict(keys, scope, sample.before, sample.before)
            if is_new and not sample.tool.is_unchecked(path):
                result.unnoticed.append(".".join(keys_of(path)))
    return result if result.faults else None


def _was_read(keys: ContractKeys, scope: Scope, sample: Sample, replay: SampleEvaluator) -> bool:
    if replay.outcome(keys.get("before", "None"), scope, sample.before) is None:
        return False
    known = replay.scope_before(keys, scope, sample.before)
    after = expression(keys.get("after", "None"))
    return known is None or replay.outcome(after, known, sample.after) is not None
