"""Limits how many requests one caller may make in a minute."""

import math
import time
from collections import OrderedDict

from fastapi import HTTPException, Request

from sayso.runtime.cluster.rate_limit import WINDOW_SECONDS, ClusterRateLimit
from sayso.store.store import ClusterStore


class RateLimit:
    """Counts in fixed windows on the monotonic clock, which a change of time cannot stretch."""

    def __init__(self, per_minute: int, what: str, cluster: ClusterStore | None) -> None:
        self.limit, self._what = per_minute, what
        self._windows = OrderedDict[str, tuple[float, int]]()  # (end, count), oldest first.
        self._shared = cluster and ClusterRateLimit(cluster.counters, what, per_minute)

    async def count(self, caller: str) -> None:
        if wait := math.ceil(await self._seconds_to_wait(caller)):
            detail = f"You may make {self.limit} {self._what} a minute."
            raise HTTPException(429, detail, {"Retry-After": str(wait)})

    async def _seconds_to_wait(self, caller: str) -> float:
        now, windows = time.monotonic(), self._windows
        while windows and next(iter(windows.values()))[0] <= now:
            windows.popitem(last=False)
        end, count = windows.get(caller, (now + WINDOW_SECONDS, 0))
        if count >= self.limit:
            return end - now
        windows[caller] = end, count + 1
        return await self._shared.count(caller) if self._shared else 0

    async def count_by_address(self, request: Request) -> None:
        await self.count(request.client.host if request.client else "")
