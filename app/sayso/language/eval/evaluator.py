"""The evaluator's entry points. Progress is a pure function of the plan and the results so far."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from sayso.language.eval.expressions import Env, Interpreter
from sayso.language.eval.results import (
    Answer,
    Ask,
    CallFailed,
    CallFailure,
    CheckFailed,
    End,
    EvaluationFailed,
    Explain,
    Refuse,
    Replan,
    Results,
    ToolCall,
)
from sayso.language.eval.scheduling import (
    CallError,
    Halt,
    ReadSchedule,
    Schedule,
    TimeAfter,
    WriteCollector,
)
from sayso.language.eval.statements import Block, Cursor, StatementRunner
from sayso.language.limits import FUEL, EvaluationError, Fuel
from sayso.language.syntax.parser import Expression, ParsedPlan
from sayso.language.values import Value, unknown

__all__ = [
    "Answer", "Ask", "CallFailed", "CallFailure", "CheckFailed", "Cursor", "End",
    "EvaluationFailed", "Explain", "Lookahead", "PlanProgress", "Refuse", "Replan", "Results",
    "ToolCall", "advance", "evaluate", "look_ahead", "start",
]  # fmt: skip


class PlanProgress(NamedTuple):
    cursor: Cursor
    ready: tuple[ToolCall, ...]
    """Calls that have no result and may be made now: any number of reads, or one write."""
    end: End | None
    """How the plan ends. It is None exactly when some call is ready."""
    passed_checks: tuple[str, ...]
    """The checks that have passed so far, in order, named as in `ParsedPlan.checks`."""
    remembered: Mapping[str, Value]
    """What `remember` has definitely stored so far. A value of None forgets the name."""


class Lookahead(NamedTuple):
    writes: tuple[ToolCall, ...]
    """In order. Each will be sent with the arguments that are known here, or not at all."""
    complete: bool
    """Whether the plan ends after these writes, so that there are no others."""
    error: EvaluationFailed | None
    """An error that the plan is certain to reach, unless something before it fails."""


def start(plan: ParsedPlan, given: Mapping[str, Value], fuel: int = FUEL) -> Cursor:
    return Cursor(Block(plan.body), dict(given), fuel)


def advance(
    cursor: Cursor,
    results: Results,
    is_write: Callable[[str], bool],
    time_after: TimeAfter = lambda write: None,
) -> PlanProgress:
    """Evaluate from the cursor, and return the calls that are ready or else how the plan ends.

    The plan ends only once every earlier call has a result. Otherwise timing would decide how.
    """
    schedule = Schedule(results, is_write, time_after)
    runner = StatementRunner(cursor, schedule)
    end = runner.run()
    cursor, ready = runner.cursor, tuple(schedule.pending)
    return PlanProgress(
        cursor, ready, None if ready else end, cursor.passed_checks, cursor.remembered
    )


def look_ahead(
    cursor: Cursor,
    results: Results,
    is_write: Callable[[str], bool],
    time_after: TimeAfter = lambda write: None,
) -> Lookahead:
    """List the writes that have no result yet, as far as the known results determine them."""
    schedule = WriteCollector(results, is_write, time_after)
    end = StatementRunner(cursor, schedule).run()
    complete = isinstance(end, (Answer, Explain, Ask, Refuse))
    error = end if isinstance(end, EvaluationFailed) else None
    return Lookahead(tuple(schedule.writes), complete, error)


def evaluate(
    expression: Expression, scope: Mapping[str, Value], results: Results = lambda call: None
) -> Value | CallFailure | None:
    """The value of a contract's expression, or None while one of its calls is pending."""
    reads = ReadSchedule(results)
    outcome: Value | CallFailure
    try:
        outcome = Interpreter(scope, reads, Fuel()).value(expression.body, Env({}, ""))
    except Halt:
        outcome = unknown()
    except CallError as failed:
        outcome = failed.end.failure
    except EvaluationError as error:
        outcome = CallFailure(error.message, answered=False)
    return None if reads.pending else outcome
