"""Budgets' totals in memory, for runs that are tried rather than made."""

from collections import defaultdict
from decimal import Decimal
from heapq import heappop, heappush

from sayso.contracts.budget import Balance, Charge, Spend


class Spent:
    """Give it runs oldest first: a spend that has left its window is forgotten."""

    def __init__(self) -> None:
        self._amounts: defaultdict[str, dict[str, Decimal]] = defaultdict(dict)  # By key, account.
        self._ends: defaultdict[str, list[tuple[float, str]]] = defaultdict(list)
        self._totals: defaultdict[str, Decimal] = defaultdict(Decimal)

    def record(self, spend: Spend) -> None:
        for account, amount in self._amounts.pop(spend.key, {}).items():
            self._totals[account] -= amount
        for charge in spend.charges:
            self._amounts[spend.key][charge.account] = charge.amount
            self._totals[charge.account] += charge.amount
            heappush(self._ends[charge.account], (spend.at + charge.seconds, spend.key))

    def balance(self, wanted: Charge, now: float) -> Balance:
        account, ends = wanted.account, self._ends[wanted.account]
        while ends and ends[0][0] <= now:
            self._totals[account] -= self._amounts[heappop(ends)[1]].pop(account, 0)
        used, frees_at = self._totals[account], None
        if wanted.max is not None and wanted.amount <= wanted.max:
            excess, later = used + wanted.amount - wanted.max, []
            while excess > 0 and ends:
                later.append(heappop(ends))
                frees_at, key = later[-1]
                excess -= self._amounts[key].get(account, 0)
            for each in later:
                heappush(ends, each)
        return Balance(account=account, used=used, frees_at=frees_at, wanted=wanted.amount)
