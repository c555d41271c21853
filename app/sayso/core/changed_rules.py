"""Decides whether a change of rules ends a run's wait, so that it is checked and asked again.

Any other wait is kept, with its digest and expiry. The run then passes the gates once it is
answered, so this decides only when a new rule shows, and never whether it holds.
"""

from sayso.contracts.rulebook import Rulebook
from sayso.core.state import RunState

_NOT_COMPARED_WHOLE = {"agents", "tools", "roles", "limits", "budgets", "models", "instructions"}
"""A change to any other field of the rulebook, such as a new one, ends every wait."""


def must_ask_again(run: RunState, old: Rulebook, new: Rulebook, now: float) -> bool:
    if run.open_write or run.plan is None:
        return False
    if run.waiting is None:
        return run.claim is not None  # Its lock and its `before` are those of the old contract.
    return now < run.waiting.expires_at and _rules_for(run, old) != _rules_for(run, new)


def _rules_for(run: RunState, rulebook: Rulebook) -> list[object]:
    """The parts of the rulebook that bear on what this run may do, and on who is asked."""
    shown = run.waiting.steps if run.waiting else ()
    names = {step.tool for step in run.planned.steps} | {step.tool for step in shown}
    tools = {name: rulebook.tools[name] for name in names & rulebook.tools.keys()}
    for contract in [tool.contract for tool in tools.values()]:
        called = rulebook.tools_in(contract.before, contract.after, contract.undo)
        tools |= {tool.name: tool for tool in called}
    allow, limits = rulebook.permissions(run.authority.user).allow, rulebook.limits
    return [
        {name: (tool, allow(tool.permission)) for name, tool in tools.items()},
        {name: rulebook.budgets_by_tool.get(name) for name in names | tools.keys()},
        rulebook.excluding_tools & names,
        (limits.tool_calls, limits.wait_seconds),
        rulebook.model_dump(exclude=_NOT_COMPARED_WHOLE),
    ]
