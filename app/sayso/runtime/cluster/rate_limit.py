"""A rate that holds across replicas. Each reports its requests in lots, not one by one."""

import time
from collections import Counter

from sayso.store.cluster.counters import Counters
from sayso.store.errors import Unavailable

WINDOW = 60
LOTS = 20
"""To the limit. So each replica may let a twentieth too many through before it learns."""


class ClusterRateLimit:
    def __init__(self, counters: Counters, what: str, per_minute: int) -> None:
        self._tallies, self._what, self._limit = counters, what, per_minute
        self._lot = max(1, per_minute // LOTS)
        self._unreported = Counter[str]()
        self._barred_until: dict[str, float] = {}
        self._forget_at = 0.0

    async def count(self, who: str) -> float:
        """Seconds until they may ask again, or 0 if they may now."""
        now = time.monotonic()
        if now > self._forget_at:
            self._unreported.clear()
            self._barred_until = {k: end for k, end in self._barred_until.items() if end > now}
            self._forget_at = now + WINDOW
        if (until := self._barred_until.get(who, 0)) > now:
            return until - now
        self._unreported[who] += 1
        if self._unreported[who] < self._lot:
            return 0
        lot = self._unreported.pop(who)
        try:
            total, left = await self._tallies.add(f"{self._limit} {self._what} {who}", lot, WINDOW)
        except Unavailable:
            return 0  # The replica's own count still holds.
        if total >= self._limit:
            self._barred_until[who] = now + left
        return left if total > self._limit else 0
