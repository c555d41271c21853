"""All that is known so far about one write."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sayso.authoring.learn.inference.hypotheses import Hypothesis, hypotheses
from sayso.authoring.learn.inference.proof import DrillResult, drill
from sayso.authoring.learn.inference.restored import record_in
from sayso.authoring.learn.inference.undos import Undos, UndoTrial
from sayso.authoring.learn.probes import Probe, Probes
from sayso.authoring.learn.samples import Sample, SampleEvaluator
from sayso.contracts.tool import Tool
from sayso.language.limits import EvaluationError

MAX_SAMPLES = 16
MAX_EXPLORATIONS = 3
KEPT_HYPOTHESES = 3


class Study:
    def __init__(self, tool: Tool, finder: Probes, replay: SampleEvaluator) -> None:
        self.write, self.replay, self._finder = finder.conventions.operation(tool), replay, finder
        self.probes: list[Probe] = []  # The reads that are made around each write.
        self.samples: list[Sample] = []
        self.undo_trials: list[UndoTrial] = []
        self.tried: set[object] = set()  # The experiments that need no repeating.
        self.changed_reads: list[str] = []
        self.explorations = self.acknowledged = 0
        self.is_slow = False  # It has shown later than its answer came.
        self.failure: str | None = None  # Why a plan could not make it.
        self.defect: str | None = None
        self._ranked: list[Hypothesis] = []
        self._inferred_from = 0

    @property
    def is_exploring(self) -> bool:
        return not self.probes and self.explorations < MAX_EXPLORATIONS

    @property
    def may_yet_be_proved(self) -> bool:
        """Whether another round could add to what is known."""
        if self.samples:
            is_varied = any(each.args != self.samples[0].args for each in self.samples)
            return len(self.samples) < (MAX_SAMPLES // 2 if is_varied else 3)
        return 0 < self.explorations < MAX_EXPLORATIONS - (not self.changed_reads)

    @property
    def has_own_ensure(self) -> bool:
        return self.write.tool.contract.ensure is not None

    @property
    def seconds(self) -> float:
        return max((sample.seconds for sample in self.samples), default=0)

    @contextmanager
    def contained(self) -> Iterator[None]:
        """Servers answer in shapes without end. One that we mishandle costs only this write."""
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError, EvaluationError) as error:
            self.defect = f"{type(error).__name__}: {error}"

    def explored(self, probes: list[Probe]) -> None:
        self.probes, self.explorations = probes, self.explorations + 1
        if changed := [probe.read.tool.name for probe in probes if not probe.needs_result]:
            self.changed_reads = list(dict.fromkeys(changed))

    def add(self, sample: Sample) -> None:
        self.acknowledged += 1
        if (self.probes or self.has_own_ensure) and len(self.samples) < MAX_SAMPLES:
            self.samples.append(sample)

    def start_again(self) -> None:
        """The reads that were kept have led nowhere, so the next write tries more."""
        if not self.has_own_ensure:
            self.probes, self.samples, self._inferred_from = [], [], 0
            self.tried.clear()

    @property
    def hypothesis(self) -> Hypothesis | None:
        if self._inferred_from != len(self.samples):
            found: list[Hypothesis] = []
            with self.contained():
                found = hypotheses(self.write, self.probes, self.samples, self.replay)
            found = [each for each in found if self._fits_own_keys(each)]
            self._ranked, self._inferred_from = found, len(self.samples)
            if found and len(found[0].effective) > 1:
                useful = [each.view.probe for each in found[:KEPT_HYPOTHESES]]
                self.probes = [p for p in self.probes if p in useful or p.rank < 2 or p.is_job]
        return next(iter(self._ranked), None)

    def reconsider(self) -> Hypothesis | None:
        """Infers anew, after reads have been added to a sample."""
        self._inferred_from = 0
        return self.hypothesis

    def _fits_own_keys(self, hypothesis: Hypothesis) -> bool:
        own = self.write.tool.contract
        pairs = (("before", own.before), ("after", own.after))
        differs = any(mine and hypothesis.keys.get(key, mine) != mine for key, mine in pairs)
        return self.has_own_ensure or not differs

    @property
    def keys(self) -> dict[str, Any]:
        """The contract under test: the user's own keys, and what has been inferred beside them."""
        own = self.write.tool.contract.model_dump(
            include={"before", "after", "ensure"}, exclude_none=True
        )
        inferred = None if self.has_own_ensure else self.hypothesis
        return (inferred.keys if inferred else {}) | own

    @property
    def effective(self) -> list[Sample]:
        """The samples that turned `ensure` from false to true."""
        if not self.has_own_ensure:
            return list(self.hypothesis.effective) if self.hypothesis else []
        keys, verdict = self.keys, self.replay.verdict
        return [
            each
            for each in self.samples
            if verdict(keys, each.scope, each.before, each.after)
            and not verdict(keys, each.scope, each.before, each.before)
        ]

    @property
    def drilled(self) -> DrillResult | None:
        return drill(self.keys, self.effective, self.replay) if "ensure" in self.keys else None

    @property
    def needs_drill(self) -> bool:
        return "ensure" in self.keys and bool(self.samples) and self.drilled is None

    def is_new(self, sample: Sample) -> bool:
        """Whether there was no such record before this write."""
        if (hypothesis := self.hypothesis) is None or hypothesis.removes:
            return False
        view = hypothesis.view
        return record_in(view, view.before or "None", sample, sample.before, self.replay) == [None]

    def undos(self) -> Undos:
        assert self.hypothesis
        return Undos(
            self.write, self._ranked, self.samples, self.undo_trials, self._finder, self.replay
        )

    def undo_calls(self, sample: Sample) -> Iterator[tuple[str, dict[str, Any]]]:
        """The calls to try for reversing this write. The user's own `undo` is the only one."""
        own = self.write.tool.contract.undo
        for source in [own] if own else (each.source for each in self.undos().candidates(sample)):
            if call := self.call_of(source, sample):
                yield call

    def call_of(self, undo: str, sample: Sample) -> tuple[str, dict[str, Any]] | None:
        if not self.write.tool.contract.undo:
            return self.undos().call_for(undo, sample)
        scope = self.replay.scope_before(self.keys, sample.scope, sample.before)
        return None if scope is None else self.replay.write_of(undo, scope)

    def undo(self) -> str | None:
        """The `undo` that trials have proved."""
        own, trials = self.write.tool.contract, self.undo_trials
        if own.undo or not self.hypothesis:
            return own.undo if trials and all(trial.restored for trial in trials) else None
        with self.contained():
            undos = self.undos()
            if (found := undos.proved()) and "before" in self.replay.names(found):
                return found if self.keys.get("before", undos.before) == undos.before else None
            return found
        return None
