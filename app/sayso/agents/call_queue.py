"""One agent's calls wait here for a slot. Users take turns, and so do the runs of each user."""

import asyncio
import heapq
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from sayso.agents.concurrency import INITIAL, ConcurrencyLimit
from sayso.contracts.messages import ToolReply

RESERVED = 0.1
"""The share of an agent's slots that is kept for users who have none."""
BACKLOG = 6
"""Seconds of work that a tool may be given over its limit, in one call from each user."""


class QueuedCaller(NamedTuple):
    user: str
    backlog: int = 0
    """The run's other outstanding calls. Its user's runs with fewer go first."""
    urgent: bool = False
    """The call goes first, and waits only for `max_in_flight`."""


@dataclass(eq=False, slots=True)
class CallSlot:
    """Leave to make one call, once it is `granted`. Its holder must release it."""

    queue: "CallQueue"
    tool: str
    caller: QueuedCaller
    granted: asyncio.Event = field(default_factory=asyncio.Event)
    among: int = 0
    """The tool's calls in flight once it was granted."""
    lost: bool = False
    released: bool = False

    async def measure(self, call: Awaitable[ToolReply]) -> ToolReply:
        """Makes the call, and tells the queue how it went."""
        clock = asyncio.get_running_loop().time
        began, reply = clock(), await call
        self.lost = reply.kind == "lost"
        if reply.kind == "ok":
            self.queue.answered(self, clock() - began)
        return reply

    def release(self) -> None:
        if not self.released:
            self.released = True
            self.queue.release(self)


@dataclass(slots=True)
class _Lane:
    """One user's waiting calls to one tool, in the order of start-time fair queueing."""

    heap: list[tuple[int, int, CallSlot]] = field(default_factory=list)
    position: int = 0


@dataclass(slots=True)
class _ToolQueue:
    limit: ConcurrencyLimit
    in_flight: int = 0
    by_user: Counter[str] = field(default_factory=Counter)
    lanes: dict[str, _Lane] = field(default_factory=dict)
    lone: CallSlot | None = None
    """The call that has had this tool to itself since it left, if there is one."""

    def has_room_for(self, user: str) -> bool:
        """A user gets their share even of a full tool, since the others' calls may be hung."""
        limit, users = self.limit.value, len(self.by_user)
        if user not in self.by_user:
            return users < limit + INITIAL or users * (self.limit.usual or math.inf) < BACKLOG
        return self.in_flight < limit or self.by_user[user] < limit // users


class CallQueue:
    def __init__(self, size: int, failing: Callable[[], bool], check: Callable[[], None]) -> None:
        """While the agent is `failing`, its calls are refused at once, so they need not wait.

        `check` asks for a health check, after which `checked` is called.
        """
        self._size, self._failing, self._check = size, failing, check
        self._shared = size - math.ceil(size * RESERVED)
        self._tools = defaultdict[str, _ToolQueue](lambda: _ToolQueue(ConcurrencyLimit(size)))
        self._in_flight = 0
        self._by_user = Counter[str]()
        self._served: dict[str, int] = {}
        """When each user who has calls waiting was last given a slot."""
        self._lost: list[CallSlot] = []
        self._ticks = itertools.count(1)

    def reserve(self, tool: str, caller: QueuedCaller) -> CallSlot:
        slot = CallSlot(self, tool, caller)
        if self._has_room(slot):  # Then nobody who waits could have used that room.
            self._grant(slot)
        else:
            lane = self._tools[tool].lanes.setdefault(caller.user, _Lane())
            position = -1 if caller.urgent else lane.position + caller.backlog
            heapq.heappush(lane.heap, (position, next(self._ticks), slot))
        return slot

    def usual_seconds(self, tool: str) -> float:
        return self._tools[tool].limit.usual or 0

    def answered(self, slot: CallSlot, seconds: float) -> None:
        tool = self._tools[slot.tool]
        among = 0 if slot is tool.lone else slot.among
        tool.limit.answered(seconds, among=among, more_wanted=bool(tool.lanes))

    def release(self, slot: CallSlot) -> None:
        if slot.lost:
            # The server may still be working on it, so the slot stays taken for now.
            self._tools[slot.tool].limit.lost()
            self._lost.append(slot)
            self._check()
        elif slot.granted.is_set():
            self._count(slot, -1)
            self._dispatch()

    def checked(self) -> None:
        while self._lost:
            self._count(self._lost.pop(), -1)
        self._dispatch()

    def _has_room(self, slot: CallSlot) -> bool:
        user = slot.caller.user
        if self._in_flight >= self._size or (0 < self._shared <= self._by_user[user]):
            return False
        if self._in_flight >= self._shared and self._by_user[user] and not slot.caller.urgent:
            return False
        return slot.caller.urgent or self._tools[slot.tool].has_room_for(user) or self._failing()

    def _dispatch(self) -> None:
        while ready := [lane for lane in self._lanes() if self._has_room(lane.heap[0][2])]:
            lane = min(ready, key=self._precedence)
            position, _, slot = heapq.heappop(lane.heap)
            lane.position = max(lane.position, position)
            self._served[slot.caller.user] = next(self._ticks)
            self._grant(slot)
        if self._served:
            waiting = {user for tool in self._tools.values() for user in tool.lanes}
            self._served = {user: at for user, at in self._served.items() if user in waiting}

    def _precedence(self, lane: _Lane) -> tuple[bool, int, int]:
        """Of users with equally many slots, the one who has waited longest goes first."""
        _, arrived, slot = lane.heap[0]
        user = slot.caller.user
        return not slot.caller.urgent, self._by_user[user], self._served.get(user, arrived)

    def _lanes(self) -> list[_Lane]:
        """Those that still have a call waiting. The others are dropped."""
        for tool in self._tools.values():
            for user, lane in list(tool.lanes.items()):
                while lane.heap and lane.heap[0][2].released:
                    heapq.heappop(lane.heap)
                if not lane.heap:
                    del tool.lanes[user]
        return [lane for tool in self._tools.values() for lane in tool.lanes.values()]

    def _grant(self, slot: CallSlot) -> None:
        tool = self._tools[slot.tool]
        tool.lone = None if tool.in_flight else slot
        self._count(slot, +1)
        slot.among = tool.in_flight
        slot.granted.set()

    def _count(self, slot: CallSlot, change: int) -> None:
        tool, user = self._tools[slot.tool], slot.caller.user
        self._in_flight += change
        tool.in_flight += change
        for counts in (self._by_user, tool.by_user):
            counts[user] += change
            if not counts[user]:
                del counts[user]
