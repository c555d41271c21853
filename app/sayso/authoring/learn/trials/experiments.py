"""Makes a plan's write, and then the experiments that it allows: a repeat, other values, an undo.

They leave things as the write alone would have, so that the plan can go on.
"""

from collections.abc import Iterator
from typing import Any

from sayso.authoring.drill.mutations import keys_of, walk
from sayso.authoring.learn import data
from sayso.authoring.learn.examples.variation import (
    Args,
    Changes,
    Variation,
    new_values,
    with_changes,
)
from sayso.authoring.learn.inference.hypotheses import Hypothesis
from sayso.authoring.learn.inference.restored import is_restored
from sayso.authoring.learn.inference.undos import UndoTrial
from sayso.authoring.learn.probes import Probes
from sayso.authoring.learn.samples import Sample, SampleEvaluator
from sayso.authoring.learn.study import Study
from sayso.authoring.learn.trials.observer import Observer
from sayso.contracts.messages import ToolReply
from sayso.contracts.tool import Tool
from sayso.language.values import Value, lower


class Experiments:
    def __init__(
        self, observer: Observer, probes: dict[str, Probes], replay: SampleEvaluator
    ) -> None:
        self._observer, self._probes, self._replay = observer, probes, replay
        self.studies: dict[str, Study] = {}
        self.standing: list[Sample] = []  # The acknowledged writes that have not been undone.

    def study(self, tool: Tool) -> Study:
        if tool.name not in self.studies:
            self.studies[tool.name] = Study(tool, self._probes[tool.agent], self._replay)
        return self.studies[tool.name]

    async def write(
        self, step: str, tool: Tool, args: Args, variation: Variation, parents: list[Sample]
    ) -> Sample:
        """`parents` are the earlier writes whose results or names these arguments carry."""
        study, attempts = self.study(tool), list[tuple[Sample, Changes]]()

        async def send(varied: Args, changes: Changes) -> ToolReply:
            attempts.append((await self._send(study, varied, changes, parents), changes))
            return attempts[-1][0].reply

        await variation.send(step, study.write, args, send)
        sample, changes = attempts[-1]
        if sample.reply.kind != "ok":
            return sample
        states = [lower(each) for each in sample.after.values() if isinstance(each, Value)]
        if study.probes:
            variation.keep_ignored(step, args, changes, set(data.tokens([states, sample.result])))
        with study.contained():
            return await self._experiment(study, sample) if sample in study.samples else sample
        return sample

    async def undo(self, sample: Sample, name: str, args: Args) -> Sample:
        """An undo is observed like any write, so that its own contract can be learned too."""
        study = self.study(self._replay.policy.rulebook.tools[name])
        undo = await self._send(study, args, {}, [sample], restores=name == sample.tool.name)
        if undo.reply.kind == "ok":
            self.standing.remove(undo)
        return undo

    async def _send(
        self,
        study: Study,
        args: Args,
        changes: Changes,
        parents: list[Sample],
        repeats: Sample | None = None,
        restores: bool = False,
    ) -> Sample:
        call = self._replay.context(study.write.tool, args)
        fresh = frozenset(data.tokens(list(changes.values())))
        varied = frozenset(map(keys_of, changes))
        sample = Sample(call.tool, args, dict(call.scope), fresh, varied, parents, repeats)
        sample.restores = restores
        await self._observer.observe(study, call, sample)
        if sample.reply.kind == "ok":
            self.standing.append(sample)
        return sample

    async def _again(self, study: Study, sample: Sample, *, undone: bool = False) -> Sample:
        varied = {path: new for path, new in walk(sample.args) if keys_of(path) in sample.varied}
        changes, repeats = (varied, None) if undone else ({}, sample)
        return await self._send(study, sample.args, changes, sample.parents, repeats)

    async def _experiment(self, study: Study, sample: Sample) -> Sample:
        """Returns the write that stands in the end, whose result the plan gets."""
        hypothesis, write = study.hypothesis, study.write
        is_own = bool(sample.parents or sample.fresh)
        # In fresh data every id is 1, so what one sample suggests is not acted on, unless the
        # plan has nothing to vary and only an undo can make way for a second trial.
        if len(study.samples) < 2 and (is_own or not hypothesis or hypothesis.view.needs_result):
            return sample
        kind = (frozenset(sample.args), hypothesis and study.is_new(sample))
        if kind in study.tried or (hypothesis and sample not in hypothesis.effective):
            return sample
        study.tried.add(kind)
        if write.action != "delete" and not (hypothesis and hypothesis.removes):
            again = await self._again(study, sample)
            if study.hypothesis and again in study.hypothesis.effective:
                if await self._try_undos(study, again) and self._lacks_proof(study, again):
                    await self._try_undos(study, await self._again(study, sample))
                return sample
        if (hypothesis := study.hypothesis) is None:
            study.start_again()
            return sample
        edits = write.action == "edit" or write.method == "PUT" or not study.is_new(sample)
        if is_own and edits and not (hypothesis.removes or hypothesis.view.needs_result):
            await self._try_other_arguments(study, hypothesis, sample)
        for _ in range(2):
            if not await self._try_undos(study, sample):
                break
            once_more = self._lacks_proof(study, sample)
            redone = await self._again(study, sample, undone=True)
            sample = redone if redone.reply.kind == "ok" else sample
            if not once_more or sample is not redone:
                break
        return sample

    def _lacks_proof(self, study: Study, sample: Sample) -> bool:
        """Whether the write that has just undone this one needs a second trial of its own."""
        trial = study.undo_trials[-1]
        return sample not in self.standing and len(self.studies[trial.tool].samples) == 1

    async def _try_other_arguments(
        self, study: Study, hypothesis: Hypothesis, sample: Sample
    ) -> None:
        """Writes to the same record with other values, with defaults left out, and with nulls."""
        tool, is_changed = study.write.tool, False
        for args, changes in _other_arguments(tool, hypothesis, sample):
            if is_changed:
                await self._again(study, sample, undone=True)
            other = await self._send(study, args, changes, [sample])
            is_changed = other.reply.kind != "error"
            if changes and is_changed and await self._try_undos(study, other):
                is_changed = other in self.standing
        if is_changed:
            await self._again(study, sample, undone=True)

    async def _try_undos(self, study: Study, sample: Sample) -> bool:
        """Returns whether one was acknowledged."""
        hypothesis = study.hypothesis
        if not (hypothesis and sample in hypothesis.effective):
            return False
        for name, args in study.undo_calls(sample):
            undo = await self.undo(sample, name, args)
            if undo.reply.kind != "ok":
                study.undo_trials.append(UndoTrial(sample, name, args, False, undo.reply.text))
                continue

            def restored(now: Any, hypothesis: Hypothesis = hypothesis) -> bool:
                return is_restored(hypothesis.view, study.probes, sample, now, self._replay)

            sample.undone = await self._observer.state(study, sample, restored)
            is_back = restored(sample.undone)
            if not is_back and study.is_new(sample):
                is_back = restored(sample.undone, study.reconsider() or hypothesis)
            study.undo_trials.append(UndoTrial(sample, name, args, is_back))
            if is_back:
                self.standing.remove(sample)
            return True
        return False


def _other_arguments(
    tool: Tool, hypothesis: Hypothesis, sample: Sample
) -> Iterator[tuple[Args, Changes]]:
    required, places = tool.signature.required, hypothesis.view.arguments
    shown = [c.argument for c in hypothesis.clauses if c.covers and c.argument not in places]
    roots = {keys[0] for keys in (*shown, *places)}
    args = {name: v for name, v in sample.args.items() if name in roots or name in required}
    values = [(p, v) for p, v in walk(args) if any(keys_of(p)[: len(k)] == k for k in shown)]
    paths = [path for path, _ in values if keys_of(path) in sample.varied]
    paths = [path for path in paths if not data.is_id(keys_of(path)[-1])]
    changes = new_values(tool, args, paths, awkward=False)
    if changes := changes or {path: not v for path, v in values if isinstance(v, bool)}:
        yield with_changes(args, changes), changes
    optional = {keys[0] for keys in shown if len(keys) == 1} - required
    defaults = {name: lower(value) for name, value in tool.defaults.items()}
    if usual := {name for name in optional if defaults.get(name) not in (None, args.get(name))}:
        yield {name: value for name, value in args.items() if name not in usual}, {}
    names = (n for n in optional - defaults.keys() if n in args)
    if nullable := [n for n in names if "null" in tool.input.types_at((tool.server_name(n),))]:
        yield args | dict.fromkeys(nullable), {}
