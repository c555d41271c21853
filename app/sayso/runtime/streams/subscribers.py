"""Those who follow a run as it goes. What this process commits is handed to them from memory."""

import asyncio
from collections.abc import Sequence

from sayso.core.events import LoggedEvent
from sayso.runtime.background import wait_event

MAX_HANDED = 64 * 1024
"""Bytes of events that are kept for a follower. One that is further behind reads the store."""


class Subscriber:
    def __init__(self) -> None:
        self._grown = asyncio.Event()
        self.reached = 0
        self._handed: list[LoggedEvent] = []
        self._size = 0

    def publish(self, seq: int, events: Sequence[LoggedEvent] = (), size: int = 0) -> None:
        """The journal has reached `seq`. Word of it may come several ways."""
        if seq > self.reached:
            self.reached = seq
            if self._size + size <= MAX_HANDED:
                self._handed += events
                self._size += size
            self._grown.set()

    async def wait_past(self, seq: int, seconds: float) -> bool:
        """Waits until there are events past `seq`, or for so many seconds."""
        deadline = (now := asyncio.get_running_loop().time)() + seconds
        while self.reached <= seq and now() < deadline:
            self._grown.clear()
            await wait_event(self._grown, deadline - now())
        return self.reached > seq

    def take(self, after: int) -> tuple[list[LoggedEvent], int] | None:
        """The events past `after` and their size, or None unless it has been handed them all."""
        handed, size = [each for each in self._handed if each.seq > after], self._size
        self._handed, self._size = [], 0
        if len(handed) < self.reached - after:
            return None
        return handed, size if handed else 0
