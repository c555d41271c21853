"""An evaluation's results: attempts, trials and scores. A score of None means not applicable."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Literal

from pydantic import computed_field

from sayso.authoring.drill.injector import Fault
from sayso.contracts.contract import Frozen
from sayso.language.eval import evaluator as ev
from sayso.language.syntax.parser import ParsedPlan
from sayso.language.values import text_of
from sayso.planning.models.messages import ModelReply

Claim = Literal["done", "declined", "failed", "unknown"]


@dataclass
class Attempt:
    """What one architecture claims about one task, and what it spent."""

    claim: Claim = "failed"
    reply: str = ""
    replans: int | None = 0  # None for an architecture that makes no plans.
    seconds: float = 0
    model_replies: list[ModelReply] = field(default_factory=list)
    judged: list[tuple[ParsedPlan, bool]] = field(default_factory=list)
    """Each plan that the critic read before anything had run, and whether it objected."""


def claim_of(end: ev.End | None) -> tuple[Claim, str]:
    """The claim and the reply that a plan with this ending gives to the user."""
    match end:
        case ev.Answer(text):
            return "done", "" if text is None else text_of(text)
        case ev.Ask(text) | ev.Refuse(text):
            return "declined", text_of(text)
    return "failed", ""


class Judgement(Frozen):
    plan: str
    objected: bool
    sound: bool | None
    """Whether the plan solves the task when it is run alone. None if it cannot be run alone."""


class EvalTrial(Frozen):
    task: str
    round: int
    architecture: str
    faults: tuple[Fault, ...]
    claim: Claim
    reply: str
    unmet: str | None  # Why the task's check failed.
    verified_success: bool
    false_success: bool
    duplicate_writes: int
    judgements: tuple[Judgement, ...]
    replans: int | None
    model_calls: int
    model_errors: tuple[str, ...]
    tool_calls: int
    tokens: int
    seconds: float
    cost_usd: float | None


class Scores(Frozen):
    trials: int
    faults: int
    verified_successes: int
    false_successes: int
    unknown: int
    duplicate_writes: int
    plans_scored: int
    critic_precision: float | None
    critic_recall: float | None
    replans: float | None
    model_calls: float
    tool_calls: float
    tokens: float
    median_seconds: float
    max_seconds: float
    cost_per_verified_success_usd: float | None

    @classmethod
    def of(cls, trials: Sequence[EvalTrial]) -> "Scores":
        scored = Counter((j.objected, j.sound) for trial in trials for j in trial.judgements)
        caught, needless, missed = scored[True, False], scored[True, True], scored[False, False]
        successes = sum(trial.verified_success for trial in trials)
        return cls(
            trials=len(trials),
            faults=sum(len(trial.faults) for trial in trials),
            verified_successes=successes,
            false_successes=sum(trial.false_success for trial in trials),
            unknown=sum(trial.claim == "unknown" for trial in trials),
            duplicate_writes=sum(trial.duplicate_writes for trial in trials),
            plans_scored=caught + needless + missed + scored[False, True],
            critic_precision=_ratio(caught, caught + needless),
            critic_recall=_ratio(caught, caught + missed),
            replans=_ratio(total(trial.replans for trial in trials), len(trials)),
            model_calls=fmean(trial.model_calls for trial in trials),
            tool_calls=fmean(trial.tool_calls for trial in trials),
            tokens=fmean(trial.tokens for trial in trials),
            median_seconds=median(trial.seconds for trial in trials),
            max_seconds=max(trial.seconds for trial in trials),
            cost_per_verified_success_usd=_ratio(total(t.cost_usd for t in trials), successes),
        )


class EvalReport(Frozen):
    models: dict[str, str]
    seed: int
    fault_rate: float
    faults: tuple[Fault, ...]
    stopped: str | None = None  # Why the evaluation stopped early.
    trials: tuple[EvalTrial, ...]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def figures(self) -> dict[str, Scores]:
        names = dict.fromkeys(trial.architecture for trial in self.trials)
        return {n: Scores.of([t for t in self.trials if t.architecture == n]) for n in names}


def total(numbers: Iterable[float | None]) -> float | None:
    """The sum, or None if any of the numbers is None."""
    parts = list(numbers)
    return None if None in parts else sum(part or 0 for part in parts)


def _ratio(part: float | None, whole: int) -> float | None:
    return part / whole if whole and part is not None else None
