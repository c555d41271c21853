"""The tasks that a model can be given. `planning/prompts` turns each into a prompt."""

from collections.abc import Mapping
from dataclasses import dataclass

from sayso.contracts.configuration import Goal
from sayso.language.values import Value


@dataclass(frozen=True)
class GoalTask:
    pass


@dataclass(frozen=True)
class PlanTask:
    goal: Goal


@dataclass(frozen=True)
class CriticTask:
    results: Mapping[str, Value] | None = None
    """The plan's variables at its end; None before it runs."""
    answer: Value | None = None


@dataclass(frozen=True)
class ExtractTask:
    data: Value
    instruction: Value
    fields: Mapping[str, str]
    mistake: str | None = None
    """What was wrong with the last reply."""


@dataclass(frozen=True)
class ExplainTask:
    data: Value
    instruction: Value


@dataclass(frozen=True)
class DelegateTask:
    agent: str
    objective: Value
    fields: Mapping[str, str]
    calls_left: int
    rounds: tuple[tuple[str, Value], ...]
    """Each earlier reply, with the result or error that it got."""


Task = GoalTask | PlanTask | CriticTask | ExtractTask | ExplainTask | DelegateTask
