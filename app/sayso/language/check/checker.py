"""The checker's entry points: `check_plan` for plans and `check_expression` for contracts."""

from collections.abc import Callable, Collection, Mapping

from sayso.language.check.abstract_values import AbstractValue, Influence, Point
from sayso.language.check.expressions import ExpressionChecker
from sayso.language.check.findings import CheckedStep, CheckResult, Findings
from sayso.language.check.statements import StatementChecker
from sayso.language.check.types import ANY, Signature, Type, type_of
from sayso.language.eval.results import EvaluationFailed
from sayso.language.eval.scheduling import NoCalls
from sayso.language.eval.statements import Block, Cursor, StatementRunner
from sayso.language.limits import Fuel, TooLarge, fuel_for
from sayso.language.syntax import tree
from sayso.language.syntax.parser import Expression, ParsedPlan
from sayso.language.values import Value, unknown

__all__ = ["CheckResult", "CheckedStep", "check_expression", "check_plan"]

SignatureOf = Callable[[str], Signature | None]

_GIVEN = Influence(given=True)
_TOO_COMPLEX = EvaluationFailed(
    "over_budget", "The plan takes too much work to check.", 1, "Simplify it."
)


def check_plan(
    plan: ParsedPlan,
    signature_of: SignatureOf,
    tools: Collection[str],
    given: Mapping[str, Value],
    tool_calls: int | None = None,
) -> CheckResult:
    """Check a plan against the tools' types. `tools` are the names that hints may offer."""
    names = {
        name: AbstractValue(type_of(value) if name in plan.variables else ANY, _GIVEN, value)
        for name, value in given.items()
    }
    findings, fuel = Findings(signature_of, tools, folds=True), Fuel()
    try:
        StatementChecker(findings, fuel).run(plan.body, names)
    except TooLarge:
        return _result(findings, _TOO_COMPLEX)
    return _result(findings, _certain_error(plan.body, given, tool_calls))


def check_expression(
    expression: Expression,
    signature_of: SignatureOf,
    tools: Collection[str],
    names: Mapping[str, Type],
) -> CheckResult:
    """Check a contract's expression. For `undo`, it may be a write, or a conditional of writes."""
    findings, body = Findings(signature_of, tools, folds=True), expression.body
    inference = ExpressionChecker(findings, Fuel())
    at = Point({name: AbstractValue(type_) for name, type_ in names.items()})
    try:
        if isinstance(body, tree.Conditional):
            inference.visit_Conditional(body, at, may_write=True)
        else:
            inference.infer(body, at, may_write=True)
    except TooLarge:
        return _result(findings, _TOO_COMPLEX)
    error = _certain_error((tree.ExprStatement(body.line, body),), dict.fromkeys(names, unknown()))
    return _result(findings, error)


class _TrialRunner(StatementRunner):
    may_have_ended = False

    def _undecided(self, on: Value, may_exit: bool = False) -> None:
        self.may_have_ended |= may_exit


def _certain_error(
    body: tuple[tree.Statement, ...], given: Mapping[str, Value], tool_calls: int | None = None
) -> EvaluationFailed | None:
    """Evaluate with all results unknown, to find an inevitable error or an exceeded limit."""
    calls = NoCalls()
    runner = _TrialRunner(Cursor(Block(body), given, fuel_for(tool_calls or 0)), calls)
    end = runner.run()
    if not isinstance(end, EvaluationFailed):
        return None
    if end.code == "over_budget" and tool_calls is not None and calls.count > tool_calls:
        message = f"The plan makes more than the {tool_calls} tool calls that it may."
        hint = "Split the work, or ask an operator to raise limits.tool_calls."
        return EvaluationFailed(end.code, message, end.line, hint)
    return end if end.code == "over_budget" or not runner.may_have_ended else None


def _result(findings: Findings, error: EvaluationFailed | None) -> CheckResult:
    if error and (error.code == "over_budget" or not findings.has_error(error.line)):
        findings.report(error.code, error.message, error.line, error.hint)
    return findings.checked
