"""Weighs writes against their budgets: each fits, needs the `over` approval, or is refused.

This judges by a balance that was read under the write's claim. The commit that journals the write
checks again, atomically, and if another run came first the write is judged anew.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal

from sayso.contracts.budget import Balance, Budget, Charge, amount_text
from sayso.core import events as e
from sayso.core.commands import ReadBalances
from sayso.core.context import DecisionContext, StepFailure
from sayso.core.outcomes import FailureClass
from sayso.core.writes.preview import WritePreview
from sayso.language.eval.evaluator import CallFailure
from sayso.language.values import now_at, text_of
from sayso.policy.approval_rules import Need, approvers, need_for
from sayso.policy.budgets import BadCharge

MAX_SHOWN = 10


def opens_a_budget(ctx: DecisionContext, this: WritePreview) -> bool:
    """Whether it is the plan's first write under some budget, so that the rest must be weighed."""
    return any(each.budget not in ctx.run.current_plan.budgets for each in this.charges)


def weigh(
    ctx: DecisionContext, previews: Sequence[WritePreview]
) -> list[WritePreview] | CallFailure | None:
    """Adds the approvals that these writes need, in this order, to go over a budget.

    If they exceed one together, each needs the yes. It then holds whichever of them the total
    passes at, and nothing is spent before the approver has seen the whole.
    """
    if not ctx.rulebook.budgets:
        return list(previews)
    if not _has_balances(ctx, (charge for each in previews for charge in each.charges)):
        return None
    weighed, adding = [], defaultdict[str, Decimal](Decimal)
    for position, preview in enumerate(previews):
        short = next((c for c in preview.charges if _is_refused(ctx, c, adding[c.account])), None)
        if preview.warning or not (short or isinstance(preview.charged, BadCharge)):
            for charge in () if preview.warning else preview.charges:
                adding[charge.account] += charge.amount
            weighed.append(preview)
            continue
        message = str(preview.charged)
        stops = _stops_the_plan(ctx, preview, short, is_due=not position)
        if short:
            wanted = short.model_copy(update={"amount": short.amount + adding[short.account]})
            if stops and not _has_balances(ctx, [wanted], exactly=True):
                return None
            message = _refusal(ctx, wanted, several=bool(adding[short.account]), dated=stops)
        if stops:
            return _failure(preview, message, is_over=short is not None)
        weighed.append(replace(preview, warning=message))
    return [_with_needs(ctx, each, adding) for each in weighed]


def uses_of(ctx: DecisionContext, previews: Sequence[WritePreview]) -> tuple[e.BudgetUse, ...]:
    """What these writes would take from each account, the tightest first."""
    found: dict[str, e.BudgetUse] = {}
    for preview in previews:
        for charge in preview.charges:
            budget = ctx.rulebook.budgets[charge.budget]
            use = found.get(charge.account) or e.BudgetUse(
                name=charge.budget,
                step=preview.proposed.site.step,
                window=budget.window,
                max=budget.max,
                used=ctx.run.balances[charge.account].used,
                adds=Decimal(0),
            )
            adds = use.adds + (0 if preview.warning else charge.amount)
            found[charge.account] = use.model_copy(update={"adds": adds})
    tightest = sorted(found.values(), key=lambda use: -(use.used + use.adds) / (use.max or 1))
    return tuple(tightest[:MAX_SHOWN])


def reservations(this: WritePreview, *, already_sent: bool = False) -> tuple[Charge, ...]:
    """The charges to journal with a write that has all its approvals."""
    return tuple(
        each.model_copy(update={"max": None}) if already_sent or each.budget in this.over else each
        for each in this.charges
    )


def moment_text(seconds: float) -> str:
    return text_of(now_at(math.ceil(seconds))).replace("T", " ").replace("Z", " UTC")


def _has_balances(
    ctx: DecisionContext, charges: Iterable[Charge], *, exactly: bool = False
) -> bool:
    """Asks for those that are missing. With `exactly`, also for when that amount will fit."""
    missing: dict[str, Charge] = {}
    for charge in charges:
        known = ctx.run.balances.get(charge.account)
        if known is None or (exactly and known.wanted != charge.amount):
            is_soft = ctx.rulebook.budgets[charge.budget].over is not None
            missing.setdefault(
                charge.account, charge.model_copy(update={"max": None}) if is_soft else charge
            )
    if missing:
        ctx.commands.append(ReadBalances(tuple(missing.values()), ctx.now))
    return not missing


def _exceeds(ctx: DecisionContext, charge: Charge, total: Decimal) -> bool:
    used = ctx.run.balances[charge.account].used
    return bool(charge.amount) and used + total > ctx.rulebook.budgets[charge.budget].max


def _is_refused(ctx: DecisionContext, charge: Charge, earlier: Decimal) -> bool:
    is_hard = ctx.rulebook.budgets[charge.budget].over is None
    return is_hard and _exceeds(ctx, charge, earlier + charge.amount)


def _stops_the_plan(
    ctx: DecisionContext, preview: WritePreview, charge: Charge | None, *, is_due: bool
) -> bool:
    """A later write stops it only if the plan cannot go on without it, and its amount is sure."""
    proposed = preview.proposed
    if is_due and not ctx.is_dry_run:
        return True
    if proposed.guessed or proposed.call.attempted:
        return False
    budgets = ctx.rulebook.budgets_by_tool[preview.call.tool.name]
    concerned = [budgets[charge.budget]] if charge else budgets.values()
    sources = (source for budget in concerned for _, source in budget.expressions())
    return is_due or not any("before" in ctx.rulebook.expression(each).names for each in sources)


def _failure(preview: WritePreview, message: str, *, is_over: bool) -> CallFailure:
    if not is_over:
        return StepFailure.refusal([preview.call.error("bad_arguments", message)]).as_result()
    refusal = StepFailure.refusal([preview.call.error("budget", message)])
    return replace(refusal, failure_class=FailureClass.OVER_BUDGET).as_result()


def _refusal(ctx: DecisionContext, wanted: Charge, *, several: bool, dated: bool) -> str:
    budget, balance = ctx.rulebook.budgets[wanted.budget], ctx.run.balances[wanted.account]
    left = amount_text(max(budget.max - balance.used, Decimal(0)))
    needs = "the plan needs at least" if several else "this write needs"
    return (
        f"The budget {wanted.budget} has {left} left of {_limit(budget)}, and {needs} "
        f"{amount_text(wanted.amount)}.{_outlook(balance) if dated else ''}"
    )


def _outlook(balance: Balance) -> str:
    if balance.frees_at is None:
        return " That is more than it ever allows."
    return f" That much is free again at {moment_text(balance.frees_at)}."


def _limit(budget: Budget) -> str:
    return f"{amount_text(budget.max)} in {budget.window}"


def _with_needs(
    ctx: DecisionContext, preview: WritePreview, adding: dict[str, Decimal]
) -> WritePreview:
    needs: dict[str, Need] = {}
    for charge in preview.charges:
        budget = ctx.rulebook.budgets[charge.budget]
        if budget.over and _exceeds(ctx, charge, adding[charge.account]):
            reason = (
                f"Going over the budget {charge.budget}, of {_limit(budget)}, "
                f"needs {approvers(budget.over)}."
            )
            needs[charge.budget] = need_for(budget.over, reason)
    if not needs:
        return preview
    return replace(preview, needs=(*preview.needs, *needs.values()), over=tuple(needs))
