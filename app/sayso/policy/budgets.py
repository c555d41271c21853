"""Works out what a write adds to each budget that covers its tool."""

from collections.abc import Mapping
from decimal import ROUND_UP, Decimal

from sayso.contracts.budget import MAX_AMOUNT, Budget, Charge
from sayso.contracts.messages import digest
from sayso.language.eval.evaluator import CallFailure
from sayso.language.values import Value, lower
from sayso.policy.context import CallContext, PolicyContext

SMALLEST_AMOUNT = Decimal("1e-9")


class BadCharge(Exception):
    """A budget's expression gives no usable value, so the write must be refused."""


def charges_of(call: CallContext, before: Value) -> list[Charge]:
    """Leaves out those that are not known yet. All are known by the time a write is due."""
    policy, scope, found = call.policy, call.scope | {"before": before}, []
    for name, budget in policy.rulebook.budgets_by_tool.get(call.tool.name, {}).items():
        account, amount = account_of(policy, name, scope), _amount(policy, name, budget, scope)
        if account is not None and amount is not None:
            limit = {"seconds": budget.seconds, "max": budget.max}
            found.append(Charge(budget=name, account=account, amount=amount, **limit))
    return found


def account_of(policy: PolicyContext, name: str, scope: Mapping[str, Value]) -> str | None:
    source = policy.rulebook.budgets[name].per
    if source is None:
        return digest("budget", name)
    value = _value(policy, name, "per", source, scope)
    return digest("budget", name, _spelled(lower(value))) if value.known else None


def _spelled(data: object) -> object:
    """A server takes 7, 7.0 and "7" for the same id, so they must share an account."""
    if isinstance(data, list):
        return [_spelled(item) for item in data]
    if isinstance(data, dict):
        return {key: _spelled(item) for key, item in data.items()}
    return str(int(data) if isinstance(data, float) and data.is_integer() else data)


def _amount(
    policy: PolicyContext, name: str, budget: Budget, scope: Mapping[str, Value]
) -> Decimal | None:
    if budget.sum is None:
        return Decimal(1)
    value = _value(policy, name, "sum", budget.sum, scope)
    if not value.known:
        return None
    if isinstance(value.data, bool) or not isinstance(value.data, int | Decimal):
        raise BadCharge(f"The budget {name} cannot count it: {budget.sum} is not a number.")
    if not 0 <= (amount := Decimal(value.data)) <= MAX_AMOUNT:
        fault = "is negative" if amount < 0 else f"is more than {MAX_AMOUNT:,}"
        raise BadCharge(f"The budget {name} cannot count it: {budget.sum} {fault}.")
    return amount.quantize(SMALLEST_AMOUNT, ROUND_UP).normalize()


def _value(
    policy: PolicyContext, name: str, key: str, source: str, scope: Mapping[str, Value]
) -> Value:
    value = policy.value(source, scope)
    if isinstance(value, CallFailure):
        raise BadCharge(f"The budget {name} cannot work out its `{key}`: {value.message}")
    return value
