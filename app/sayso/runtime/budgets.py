"""Lists the budgets, with what is left of each for one user."""

from datetime import UTC, datetime
from decimal import Decimal

from sayso.contracts.budget import Charge
from sayso.contracts.roles import AUDIT, User
from sayso.contracts.rulebook import Rulebook
from sayso.language.values import unknown
from sayso.policy.budgets import BadCharge, account_of
from sayso.policy.context import PolicyContext
from sayso.store.spending import Spending
from sayso.views.budgets import budget_view
from sayso.views.schemas import BudgetView


async def list_budgets(
    spending: Spending, rulebook: Rulebook, user: User, now: float
) -> list[BudgetView]:
    """A total is shown only to someone who may add to it, approve going over it, or audit."""
    today = datetime.fromtimestamp(now, UTC).date().isoformat()
    policy, found = PolicyContext(rulebook, user, today, ()), []
    for name, budget in rulebook.budgets.items():
        permissions = [AUDIT, *(rulebook.tools[tool].permission for tool in budget.tool_names)]
        permissions += [budget.over.by] if budget.over and budget.over.by else []
        used = None
        if any(map(policy.permissions.allow, permissions)) and (account := _account(policy, name)):
            nothing = Charge(
                budget=name, account=account, amount=Decimal(0), seconds=budget.seconds, max=None
            )
            used = (await spending.balance(nothing, now)).used
        found.append(budget_view(name, budget, used))
    return found


def _account(policy: PolicyContext, name: str) -> str | None:
    """There is none if `per` depends on the write, or on a claim that this user lacks."""
    try:
        return account_of(policy, name, {"args": unknown(), "before": unknown()})
    except BadCharge:
        return None
