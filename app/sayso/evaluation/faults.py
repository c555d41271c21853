"""Injects the drill's faults at random, for a caller whose writes are not known in advance."""

import random
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from sayso.authoring.drill.direct_client import request_key
from sayso.authoring.drill.injector import FAKE_REPLIES, Fault, ServerProxy
from sayso.authoring.drill.mutations import leaf_paths, mutations
from sayso.contracts.messages import ToolReply, digest
from sayso.contracts.tool import Tool
from sayso.runtime.ports import Servers

FAULTS = tuple(fault for fault in Fault if fault is not Fault.DEAD)
"""A dead read would not tell the architectures apart, because they all retry it."""

Schedule = Callable[[int], Fault | None]  # Gives the fault for a trial's nth distinct write.
Acknowledgements = dict[str, ToolReply]  # Real replies, by a write's identity and by tool name.


def make_schedule(seed: str, rate: float, faults: tuple[Fault, ...]) -> Schedule:
    def schedule(nth: int) -> Fault | None:
        generator = random.Random(f"{seed}/{nth}")
        return generator.choice(faults) if generator.random() < rate else None

    return schedule


class FaultyServers(ServerProxy):
    """Serves one trial, and counts what reached the servers. A repeated write gets no fault."""

    def __init__(
        self,
        servers: Servers,
        tools: Iterable[Tool],
        schedule: Schedule = lambda nth: None,
        recorded: Acknowledgements | None = None,
    ) -> None:
        super().__init__(servers)
        self._schedule, self._recorded = schedule, recorded or {}
        # Typed tools may share a server's tool, which is then a write if any of them is.
        writes_last = sorted(tools, key=lambda tool: tool.is_write)
        self._tools = {(tool.agent, tool.server_tool): tool for tool in writes_last}
        self._tried: set[str] = set()
        self._accepted: dict[str, list[dict[str, Any]]] = {}
        self._delayed: list[tuple[Tool, dict[str, Any]]] = []
        self._last_replies: dict[str, ToolReply] = {}
        self._stale: dict[str, ToolReply] = {}
        self.calls = self.duplicates = 0
        self.applied_faults: list[Fault] = []
        self.acknowledgements: Acknowledgements = {}

    async def call(self, agent: str, tool: str, args: dict[str, Any], timeout: float) -> ToolReply:
        self.calls += 1
        known, overdue = self._tools[agent, tool], bool(self._delayed)
        reply = await (self._write(known, args) if known.is_write else self._read(known, args))
        if overdue:
            await self.deliver_delayed()
        return reply

    async def deliver_delayed(self) -> None:
        """Delivers the oldest delayed write, if there is one."""
        if self._delayed:
            await self._deliver(*self._delayed.pop(0))

    async def _read(self, tool: Tool, args: dict[str, Any]) -> ToolReply:
        key = request_key(tool.agent, tool.server_tool, args)
        old = self._stale.pop(key, None)
        reply = self._last_replies[key] = await self._send(tool, args)
        if old and old != reply:
            self.applied_faults.append(Fault.STALE)
            return old
        return reply

    async def _write(self, tool: Tool, args: dict[str, Any]) -> ToolReply:
        write = _identity(tool, args)
        fault = None if write in self._tried else self._schedule(len(self._tried))
        self._tried.add(write)
        self._stale = dict(self._last_replies) if fault is Fault.STALE else {}
        if fault is Fault.DROPPED:
            self.applied_faults.append(fault)
            real = self._recorded.get(write) or self._recorded.get(tool.name)
            return real or ToolReply("ok", "OK")
        if fault is Fault.LATE:
            self.applied_faults.append(fault)
            self._delayed.append((tool, args))
            return FAKE_REPLIES[Fault.LOST]
        if fault is Fault.CHANGED and (other := _changed_arguments(tool, args)):
            self.applied_faults.append(fault)
            return await self._deliver(tool, other)
        reply = await self._deliver(tool, args)
        if fault and reply.kind == "ok" and fault in FAKE_REPLIES:
            self.applied_faults.append(fault)
            return FAKE_REPLIES[fault]
        return reply

    async def _deliver(self, tool: Tool, args: dict[str, Any]) -> ToolReply:
        reply = await self._send(tool, args)
        if reply.kind == "ok":
            write = _identity(tool, args)
            earlier = self._accepted.setdefault(write, [])
            bound = {name: tool.argument(args, name) for name in tool.bound}
            harmless = tool.contract.idempotent and bound in earlier
            self.duplicates += bool(earlier) and not harmless
            earlier.append(bound)
            self.acknowledgements |= {write: reply, tool.name: reply}
        return reply

    async def _send(self, tool: Tool, args: dict[str, Any]) -> ToolReply:
        return await self._servers.call(tool.agent, tool.server_tool, args, tool.contract.timeout)


def _unbound(tool: Tool, names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if tool.plan_name(name) not in tool.bound)


def _identity(tool: Tool, args: Mapping[str, Any]) -> str:
    """A digest that is equal for a repeated write, even if its `call.key` is new."""
    names = _unbound(tool, {*args, *tool.parameters.values()})
    return digest(tool.name, {name: tool.argument(args, name) for name in names})


def _changed_arguments(tool: Tool, args: dict[str, Any]) -> dict[str, Any] | None:
    paths = (path for name in _unbound(tool, args) for path in leaf_paths(args, name))
    return next((other for path in paths for other, _ in mutations(tool, args, path, ())), None)
