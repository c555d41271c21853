"""Finds approval thresholds that a loop of smaller writes would get around."""

from collections.abc import Iterator

from sayso.config.problem import ConfigProblem
from sayso.config.type_check import place_of
from sayso.contracts.rulebook import Rulebook
from sayso.contracts.tool import Tool
from sayso.language.syntax import tree

_ORDERINGS = frozenset({"<", "<=", ">", ">="})


def unbacked_thresholds(rulebook: Rulebook, tool: Tool) -> Iterator[ConfigProblem]:
    if tool.name in rulebook.budgets_by_tool:
        return
    for position, rule in enumerate(tool.contract.approval):
        if rule.when and any(map(_is_threshold, rulebook.expression(rule.when).body.walk())):
            cause = "no budget backs this threshold, so several smaller writes get around it"
            hint = f"Add one under `budgets`, with `tools: [{tool.name}]` and the amount as `sum`."
            yield ConfigProblem((*place_of(tool), "approval", position, "when"), cause, hint)


def _is_threshold(node: tree.Node) -> bool:
    """Whether it orders something of the write against a limit that is the same for all writes."""
    if not isinstance(node, tree.Compare):
        return False
    operands = [node.left, *(operand for _, operand in node.links)]
    return any(
        operator in _ORDERINGS and _is_limit(limit) and _is_amount(other)
        for (operator, right), left in zip(node.links, operands, strict=False)
        for limit, other in ((left, right), (right, left))
    )


def _is_amount(node: tree.Expr) -> bool:
    is_length = isinstance(node, tree.BuiltinCall) and node.name == "len"
    return not is_length and not tree.free_names(node).isdisjoint({"args", "before"})


def _is_limit(node: tree.Expr) -> bool:
    """Zero only tests a sign, and text or a time is no amount."""
    if isinstance(node, tree.Constant):
        return bool(node.value.data) and not isinstance(node.value.data, str)
    is_arithmetic = not any(isinstance(each, tree.BuiltinCall) for each in node.walk())
    return is_arithmetic and tree.free_names(node) <= {"user"}
