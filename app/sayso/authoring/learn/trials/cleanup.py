"""Takes back the writes that still stand, and counts those that it cannot."""

from collections import Counter

from sayso.authoring.learn.inference.restored import record_in
from sayso.authoring.learn.samples import Sample
from sayso.authoring.learn.study import Study
from sayso.authoring.learn.trials.experiments import Experiments
from sayso.authoring.learn.trials.trial_client import TrialClient


async def clean_up(experiments: Experiments, caller: TrialClient) -> dict[str, int]:
    """Goes newest first, and only by undos that were proved."""
    undos = {name: study.undo() for name, study in experiments.studies.items()}
    remaining: list[Sample] = []
    for sample in reversed(experiments.standing.copy()):
        study = experiments.studies[sample.tool.name]
        if await _stands(study, sample, caller):
            undo, is_undone = undos[sample.tool.name], False
            if call := undo and study.call_of(undo, sample):
                is_undone = (await experiments.undo(sample, *call)).reply.kind == "ok"
            remaining += [] if is_undone else [sample]
    left: list[Sample] = []
    for sample in reversed(remaining):  # Some have gone with the record that they were part of.
        study = experiments.studies[sample.tool.name]
        if _is_readable(study, sample):
            left += [sample] if await _stands(study, sample, caller) else []
        elif not sample.parents or any(parent in left for parent in sample.parents):
            left.append(sample)
    return dict(Counter(sample.tool.name for sample in left))


def _is_readable(study: Study, sample: Sample) -> bool:
    return study.hypothesis is not None and study.is_new(sample)


async def _stands(study: Study, sample: Sample, caller: TrialClient) -> bool:
    """Whether the write has left something. An edit of the run's own record goes with it."""
    if (hypothesis := study.hypothesis) is None:
        return not (sample.parents and study.write.action in ("edit", "delete"))
    view, replay = hypothesis.view, caller.replay
    if sample in study.samples and sample not in hypothesis.effective:
        return False
    is_new, renamed = study.is_new(sample), view.probe.renamed
    if hypothesis.removes or not (is_new or (renamed and renamed[1] in sample.args)):
        is_addition = any(clause.members and clause.at is None for clause in hypothesis.clauses)
        if sample.parents and (hypothesis.removes or not is_addition):
            return False
    now = await caller.read([(view.after, sample.scope)], {})
    if is_new:
        return record_in(view, view.after, sample, now, replay) not in ([], [None])
    return bool(replay.verdict(hypothesis.keys, sample.scope, sample.before, sample.after | now))
