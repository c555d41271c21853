"""Checks that each budget names writes, and has expressions that all of them can work out."""

from collections.abc import Iterator, Mapping

from sayso.config.contract_validation import ToolIndex, syntax_problems, validate_approval
from sayso.config.problem import ConfigProblem, Place, choose_from
from sayso.contracts.budget import SCOPE, Budget
from sayso.language.syntax.parser import ParseError, identifier, parse_expression


def validate_budgets(budgets: Mapping[str, Budget], index: ToolIndex) -> Iterator[ConfigProblem]:
    for name, budget in budgets.items():
        place = ("budgets", name)
        for position, tool in enumerate(budget.tool_names):
            if tool not in index.contracts:
                yield index.unlisted((*place, "tools", position), tool)
            elif not index.is_write(tool):
                hint = "A budget adds up writes."
                yield ConfigProblem((*place, "tools", position), f"{tool} is a read", hint)
            for typed in sorted(_wrappers_of(tool, index) - set(budget.tool_names)):
                cause = f"{typed} wraps {tool}, and its calls would not be counted"
                yield ConfigProblem((*place, "tools", position), cause, f"List {typed} too.")
        for key, source in budget.expressions():
            yield from _check_expression((*place, key), source, budget, index)
        if budget.over:
            yield from validate_approval((*place, "over"), budget.over)
            if budget.over.when:
                cause = "this rule applies whenever a write goes over `max`"
                yield ConfigProblem((*place, "over", "when"), cause, "Remove `when`.")


def _wrappers_of(tool: str, index: ToolIndex) -> set[str]:
    """The typed writes that send their calls to this tool, but count under their own names."""
    if tool not in index.contracts or index.contracts[tool].wraps:
        return set()
    return {
        name
        for name, contract in index.contracts.items()
        if contract.effect == "write"
        and contract.wraps
        and f"{name.partition('.')[0]}.{identifier(contract.wraps)}" == tool
    }


def _check_expression(
    place: Place, source: str, budget: Budget, index: ToolIndex
) -> Iterator[ConfigProblem]:
    try:
        expression = parse_expression(source, index.agents)
    except ParseError as error:
        yield from syntax_problems(place, error)
        return
    for name in sorted(expression.names - SCOPE):
        yield ConfigProblem(place, f"`{name}` is not known in a budget", choose_from(name, SCOPE))
    for call in expression.body.calls[:1]:
        hint = "Read it in the contract's `before`, and use that name here."
        yield ConfigProblem(place, f"a budget cannot call {call.tool}", hint, call.line)
    for tool in budget.tool_names if "before" in expression.names else ():
        if tool in index.contracts and not index.contracts[tool].before:
            cause = f"it uses `before`, which the contract of {tool} does not declare"
            yield ConfigProblem(place, cause, "Add `before` to that contract.")
