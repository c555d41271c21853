"""Runs a plan with every result unknown, to find the errors that no result can prevent."""

from collections.abc import Mapping

from sayso.language.eval.results import EvaluationFailed, ToolCall
from sayso.language.eval.scheduling import ReadSchedule
from sayso.language.eval.statements import Block, Cursor, StatementRunner
from sayso.language.syntax import tree
from sayso.language.values import Value


class NoCalls(ReadSchedule):
    def __init__(self) -> None:
        super().__init__(lambda call: None)

    def make(self, call: ToolCall) -> None:
        return None

    def is_write(self, tool: str) -> bool:
        return False


class _Rehearsal(StatementRunner):
    may_have_ended = False

    def _undecided(self, on: Value, may_exit: bool = False) -> None:
        self.may_have_ended |= may_exit


def certain_fault(
    body: tuple[tree.Statement, ...], given: Mapping[str, Value]
) -> EvaluationFailed | None:
    """An error that keeps the plan from ever finishing, or a bomb on its main path."""
    rehearsal = _Rehearsal(Cursor(Block(body), given), NoCalls())
    end = rehearsal.run()
    if isinstance(end, EvaluationFailed) and (
        end.code == "over_budget" or not rehearsal.may_have_ended
    ):
        return end
    return None
