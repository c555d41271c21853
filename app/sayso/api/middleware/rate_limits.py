"""How much one caller gets: requests in a minute, and streams at once."""

import math
import time
from collections import Counter, OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import HTTPException, Request

from sayso.runtime.cluster.rate_limit import WINDOW, ClusterRateLimit
from sayso.runtime.errors import TooMany
from sayso.store.cluster.cluster import ClusterStore


class RateLimit:
    """Fixed windows on the monotonic clock. On the wall clock, one could last an hour."""

    def __init__(self, per_minute: int, what: str, cluster: ClusterStore | None) -> None:
        self._limit, self._what = per_minute, what
        self._windows = OrderedDict[str, tuple[float, int]]()
        """Each caller's window, oldest first: its end, and the requests in it."""
        self._shared = cluster and ClusterRateLimit(cluster.counters, what, per_minute)

    async def count(self, who: str) -> None:
        if wait := math.ceil(await self._seconds_to_wait(who)):
            detail = f"You may make {self._limit} {self._what} a minute."
            raise HTTPException(429, detail, {"Retry-After": str(wait)})

    async def _seconds_to_wait(self, who: str) -> float:
        now, windows = time.monotonic(), self._windows
        while windows and next(iter(windows.values()))[0] <= now:
            windows.popitem(last=False)
        end, count = windows.get(who, (now + WINDOW, 0))
        if count >= self._limit:
            return end - now
        windows[who] = end, count + 1
        return await self._shared.count(who) if self._shared else 0

    async def count_address(self, request: Request) -> None:
        await self.count(request.client.host if request.client else "")


class StreamLimit:
    def __init__(self, limit: int) -> None:
        self._limit, self._open = limit, Counter[str]()

    @contextmanager
    def held_by(self, who: str) -> Iterator[None]:
        if self._open[who] >= self._limit:
            raise TooMany(f"You may hold {self._limit} event streams and long polls. Close one.")
        self._open[who] += 1
        try:
            yield
        finally:
            self._open[who] -= 1
            if not self._open[who]:
                del self._open[who]
