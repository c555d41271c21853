"""A rate limit across replicas. Each replica adds to a shared counter in batches."""

import time
from collections import Counter

from sayso.store.cluster.counters import Counters
from sayso.store.errors import Unavailable

WINDOW_SECONDS = 60
BATCHES_PER_LIMIT = 20
"""So each replica may admit up to a twentieth of the limit too many before it finds out."""


class ClusterRateLimit:
    def __init__(self, counters: Counters, name: str, per_minute: int) -> None:
        self._counters, self._name, self._limit = counters, name, per_minute
        self._batch_size = max(1, per_minute // BATCHES_PER_LIMIT)
        self._unreported = Counter[str]()
        self._blocked_until: dict[str, float] = {}
        self._prune_at = 0.0

    async def count(self, who: str) -> float:
        """Counts a request. Returns the seconds until the next is allowed, or 0 to admit it."""
        now = time.monotonic()
        if now > self._prune_at:
            self._unreported.clear()
            self._blocked_until = {k: end for k, end in self._blocked_until.items() if end > now}
            self._prune_at = now + WINDOW_SECONDS
        if (until := self._blocked_until.get(who, 0)) > now:
            return until - now
        self._unreported[who] += 1
        if self._unreported[who] < self._batch_size:
            return 0
        key, batch = f"{self._limit} {self._name} {who}", self._unreported.pop(who)
        try:
            total, left = await self._counters.add(key, batch, WINDOW_SECONDS)
        except Unavailable:
            return 0  # The replica's own limit still applies.
        if total >= self._limit:
            self._blocked_until[who] = now + left
        return left if total > self._limit else 0
