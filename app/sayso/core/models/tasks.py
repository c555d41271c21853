"""What a model can be asked to do. `planning.briefs` turns each into the words that it sees."""

from collections.abc import Mapping
from dataclasses import dataclass

from sayso.contracts.configuration import Goal
from sayso.language.values import Value


@dataclass(frozen=True)
class WriteGoal:
    pass


@dataclass(frozen=True)
class WritePlan:
    goal: Goal


@dataclass(frozen=True)
class Criticise:
    results: Mapping[str, Value] | None = None
    """The plan's variables at its end; None before it runs."""
    answer: Value | None = None


@dataclass(frozen=True)
class Extract:
    data: Value
    instruction: Value
    fields: Mapping[str, str]
    mistake: str | None = None
    """What was wrong with the last reply."""


@dataclass(frozen=True)
class Explain:
    data: Value
    instruction: Value


@dataclass(frozen=True)
class Delegate:
    agent: str
    objective: Value
    fields: Mapping[str, str]
    calls_left: int
    rounds: tuple[tuple[str, Value], ...]
    """Each earlier reply, and what came of it."""


Task = WriteGoal | WritePlan | Criticise | Extract | Explain | Delegate
