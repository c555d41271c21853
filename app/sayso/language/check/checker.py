"""Finds a plan's steps and its mistakes, on every branch, before anything runs."""

from collections.abc import Callable, Collection, Mapping

from sayso.language.check.abstract_values import AbstractValue, Influence, Point
from sayso.language.check.certain_errors import certain_fault
from sayso.language.check.expressions import Inference
from sayso.language.check.findings import CheckedStep, CheckResult, Findings
from sayso.language.check.statements import Pass
from sayso.language.check.types import ANY, Signature, Type, type_of
from sayso.language.eval.results import EvaluationFailed
from sayso.language.limits import Fuel, TooLarge
from sayso.language.syntax import tree
from sayso.language.syntax.parser import Expression, ParsedPlan
from sayso.language.values import Value, unknown

__all__ = ["CheckResult", "CheckedStep", "check_expression", "check_plan"]

SignatureOf = Callable[[str], Signature | None]

_GIVEN = Influence(given=True)
_TOO_INTRICATE = EvaluationFailed(
    "over_budget", "The plan takes too much work to check.", 1, "Simplify it."
)


def check_plan(
    plan: ParsedPlan, signature_of: SignatureOf, tools: Collection[str], given: Mapping[str, Value]
) -> CheckResult:
    """Check a plan against the tools' types. `tools` are the names that hints may offer."""
    names = {
        name: AbstractValue(type_of(value) if name in plan.variables else ANY, _GIVEN, value)
        for name, value in given.items()
    }
    findings, fuel = Findings(signature_of, tools, folds=True), Fuel()
    try:
        Pass(findings, fuel).run(plan.body, names)
    except TooLarge:
        return _concluded(findings, _TOO_INTRICATE)
    return _concluded(findings, certain_fault(plan.body, given))


def check_expression(
    expression: Expression,
    signature_of: SignatureOf,
    tools: Collection[str],
    names: Mapping[str, Type],
) -> CheckResult:
    """Check a contract's expression. As in `undo`, a write may be all of it, or of either arm."""
    findings, body = Findings(signature_of, tools, folds=True), expression.body
    inference = Inference(findings, Fuel())
    at = Point({name: AbstractValue(type_) for name, type_ in names.items()})
    try:
        if isinstance(body, tree.Conditional):
            inference.choice(body, at, may_write=True)
        else:
            inference.fact(body, at, may_write=True)
    except TooLarge:
        return _concluded(findings, _TOO_INTRICATE)
    fault = certain_fault((tree.Do(body.line, body),), dict.fromkeys(names, unknown()))
    return _concluded(findings, fault)


def _concluded(findings: Findings, fault: EvaluationFailed | None) -> CheckResult:
    if fault and (fault.code == "over_budget" or not findings.has_error(fault.line)):
        findings.report(fault.code, fault.message, fault.line, fault.hint)
    return findings.checked
