"""Evaluates an example plan statement by statement, so that a failure costs only what needs it."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import NamedTuple

from sayso.language.eval import evaluator
from sayso.language.eval.evaluator import CallFailure, Cursor, ToolCall
from sayso.language.eval.statements import Block
from sayso.language.syntax import tree
from sayso.language.syntax.parser import ParsedPlan
from sayso.language.values import Value, text_of

MakeCall = Callable[[ToolCall], Awaitable[Value | CallFailure]]


class FailedStatement(NamedTuple):
    line: int
    tools: tuple[str, ...]  # Those that it, or the rest of the plan, would have called.
    why: str
    is_cause: bool  # False if it only needed a statement that failed earlier.
    is_check: bool = False


async def run_plan(
    plan: ParsedPlan, names: Mapping[str, Value], is_write: Callable[[str], bool], make: MakeCall
) -> AsyncIterator[FailedStatement]:
    scope = dict(names)
    lost: dict[str, int] = {}  # A variable that has no value -> the line that failed.
    for index, statement in enumerate(plan.body):
        tools = tuple(call.tool for call in statement.calls)
        used = (node.name for node in statement.walk() if isinstance(node, tree.Name))
        line = next((lost[name] for name in used if name in lost), None)
        if line is not None and not statement.early_exits:
            yield FailedStatement(statement.line, tools, f"it needs line {line}", is_cause=False)
            lost |= dict.fromkeys(statement.assigns, line)
            continue
        cursor, end = await _run(Cursor(Block((statement,)), scope), is_write, make)
        if end == evaluator.Answer(None, None):
            scope = dict(cursor.scope)
            lost = {name: at for name, at in lost.items() if name not in statement.assigns}
        elif statement.early_exits:  # What follows a `check` may rely on it.
            rest = tuple(call.tool for each in plan.body[index:] for call in each.calls)
            if rest and not isinstance(end, evaluator.Answer):
                yield FailedStatement(statement.line, rest, _why(end), line is None, is_check=True)
            return
        else:
            yield FailedStatement(statement.line, tools, _why(end), is_cause=True)
            lost |= dict.fromkeys(statement.assigns, statement.line)
            scope = {name: value for name, value in scope.items() if name not in lost}


async def _run(
    cursor: Cursor, is_write: Callable[[str], bool], make: MakeCall
) -> tuple[Cursor, evaluator.End]:
    done: dict[str, Value | CallFailure] = {}
    while True:
        progress = evaluator.advance(cursor, lambda call: done.get(call.step), is_write)
        cursor = progress.cursor
        if progress.end is not None:
            return cursor, progress.end
        for call in progress.ready:
            done[call.step] = await make(call)


def _why(end: evaluator.End) -> str:
    match end:
        case evaluator.CallFailed():
            return f"{end.call.tool} failed: {end.failure.message}"
        case evaluator.EvaluationFailed():
            return end.message
        case evaluator.CheckFailed():
            return f"its check failed: {text_of(end.message)}"
    return "the plan ends here"
