"""The drill's faults, dealt by a seed to a caller whose writes are not known beforehand."""

import random
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from sayso.authoring.drill.direct_client import request_key
from sayso.authoring.drill.injector import IN_PLACE_OF_THE_ANSWER, Fault
from sayso.authoring.drill.mutations import changed, leaves
from sayso.authoring.drill.proxy import ServerProxy
from sayso.contracts.messages import ToolReply, digest
from sayso.contracts.tool import Tool
from sayso.runtime.ports import Servers

FAULTS = tuple(fault for fault in Fault if fault is not Fault.DEAD)
"""A read that is dead for a moment tells nothing: every architecture tries it again."""

Deal = Callable[[int], Fault | None]
"""The fault for a trial's nth distinct write."""
Acknowledgements = dict[str, ToolReply]
"""Real ones, by write and by tool."""


def dealer(seed: str, rate: float, faults: tuple[Fault, ...]) -> Deal:
    def deal(nth: int) -> Fault | None:
        dice = random.Random(f"{seed}/{nth}")
        return dice.choice(faults) if dice.random() < rate else None

    return deal


class Faulty(ServerProxy):
    """Serves one trial, and counts what really reached the servers. A repeat meets no fault."""

    def __init__(
        self,
        servers: Servers,
        tools: Iterable[Tool],
        deal: Deal = lambda nth: None,
        rehearsed: Acknowledgements | None = None,
    ) -> None:
        super().__init__(servers)
        self._deal, self._rehearsed = deal, rehearsed or {}
        self._tools = {(tool.agent, tool.remote_name): tool for tool in tools}
        self._tried: set[str] = set()
        self._taken: dict[str, list[dict[str, Any]]] = {}
        self._late: list[tuple[Tool, dict[str, Any]]] = []
        self._read: dict[str, ToolReply] = {}
        self._stale: dict[str, ToolReply] = {}
        self.calls = self.duplicates = 0
        self.met: list[Fault] = []
        self.acknowledgements: Acknowledgements = {}

    async def call(self, agent: str, tool: str, args: dict[str, Any], timeout: float) -> ToolReply:
        self.calls += 1
        known, overdue = self._tools[agent, tool], bool(self._late)
        reply = await (self._write(known, args) if known.is_write else self._look(known, args))
        if overdue:
            await self.land()
        return reply

    async def land(self) -> None:
        """The oldest request that was held back arrives."""
        if self._late:
            await self._deliver(*self._late.pop(0))

    async def _look(self, tool: Tool, args: dict[str, Any]) -> ToolReply:
        key = request_key(tool.agent, tool.remote_name, args)
        old = self._stale.pop(key, None)
        reply = self._read[key] = await self._send(tool, args)
        if old and old != reply:
            self.met.append(Fault.STALE)
            return old
        return reply

    async def _write(self, tool: Tool, args: dict[str, Any]) -> ToolReply:
        write = _identity(tool, args)
        fault = None if write in self._tried else self._deal(len(self._tried))
        self._tried.add(write)
        self._stale = dict(self._read) if fault is Fault.STALE else {}
        if fault is Fault.DROPPED:
            self.met.append(fault)
            return (
                self._rehearsed.get(write)
                or self._rehearsed.get(tool.name)
                or ToolReply("ok", "OK")
            )
        if fault is Fault.LATE:
            self.met.append(fault)
            self._late.append((tool, args))
            return IN_PLACE_OF_THE_ANSWER[Fault.LOST]
        if fault is Fault.CHANGED and (other := _another(tool, args)):
            self.met.append(fault)
            return await self._deliver(tool, other)
        reply = await self._deliver(tool, args)
        if fault and reply.kind == "ok" and fault in IN_PLACE_OF_THE_ANSWER:
            self.met.append(fault)
            return IN_PLACE_OF_THE_ANSWER[fault]
        return reply

    async def _deliver(self, tool: Tool, args: dict[str, Any]) -> ToolReply:
        reply = await self._send(tool, args)
        if reply.kind == "ok":
            write = _identity(tool, args)
            earlier = self._taken.setdefault(write, [])
            bound = {name: tool.argument(args, name) for name in tool.bound}
            harmless = tool.contract.idempotent and bound in earlier
            self.duplicates += bool(earlier) and not harmless
            earlier.append(bound)
            self.acknowledgements |= {write: reply, tool.name: reply}
        return reply

    async def _send(self, tool: Tool, args: dict[str, Any]) -> ToolReply:
        return await self._servers.call(tool.agent, tool.remote_name, args, tool.contract.timeout)


def _chosen(tool: Tool, names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if tool.plan_name(name) not in tool.bound)


def _identity(tool: Tool, args: Mapping[str, Any]) -> str:
    """The same for a write that is sent again, be it under a new `call.key`."""
    names = _chosen(tool, {*args, *tool.parameters.values()})
    return digest(tool.name, {name: tool.argument(args, name) for name in names})


def _another(tool: Tool, args: dict[str, Any]) -> dict[str, Any] | None:
    places = (place for name in _chosen(tool, args) for place in leaves(args, name))
    return next((other for place in places for other, _ in changed(tool, args, place, ())), None)
