"""Every configured agent, behind one small interface."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from sayso.agents.call_queue import CallQueue, CallSlot, QueuedCaller
from sayso.agents.supervisor import AgentHealth, AgentSupervisor, Timing, wait
from sayso.contracts.configuration import Agent
from sayso.contracts.messages import ToolDefinition, ToolReply

__all__ = ["AgentHealth", "Agents", "CallSlot", "QueuedCaller", "Timing", "connect"]


class Agents:
    """Made by `connect`."""

    def __init__(self, agents: Mapping[str, Agent], base_dir: Path, timing: Timing) -> None:
        self._definitions: Mapping[str, Mapping[str, ToolDefinition]] = {}
        self._supervisors = {
            name: AgentSupervisor(agent, base_dir, timing, partial(self._learn, name))
            for name, agent in agents.items()
        }

    def reserve(self, agent: str, tool: str, caller: QueuedCaller) -> CallSlot:
        """A place in the agent's queue. Make the call once the slot is granted."""
        if agent not in self._supervisors:  # Its call will be refused.
            return CallQueue(1, lambda: True, lambda: None).reserve(tool, caller)
        return self._supervisors[agent].queue.reserve(tool, caller)

    async def call(self, agent: str, tool: str, args: dict[str, Any], timeout: float) -> ToolReply:
        """Send at most one request, and never raise. `timeout` starts once it is connected."""
        if agent not in self._supervisors:
            return ToolReply("unsent", f"there is no agent named {agent!r}")
        return await self._supervisors[agent].call(tool, args, timeout)

    def definitions(self) -> Mapping[str, Mapping[str, ToolDefinition]]:
        """Each agent's last known tools: the same object until one of them changes."""
        return self._definitions

    def health(self) -> Mapping[str, AgentHealth]:
        return {name: supervisor.health for name, supervisor in self._supervisors.items()}

    async def revive(self, names: Iterable[str]) -> None:
        """Briefly try to reach those of these agents that are down or have an open breaker."""
        known = self._supervisors.keys() & set(names)
        await asyncio.gather(*(self._supervisors[name].revive() for name in known))

    def _learn(self, agent: str, tools: Mapping[str, ToolDefinition]) -> None:
        if agent not in self._definitions or _pins(tools) != _pins(self._definitions[agent]):
            self._definitions = {**self._definitions, agent: tools}


def _pins(tools: Mapping[str, ToolDefinition]) -> set[str]:
    return {definition.pin for definition in tools.values()}


@asynccontextmanager
async def connect(
    agents: Mapping[str, Agent], base_dir: Path, timing: Timing | None = None
) -> AsyncIterator[Agents]:
    """Connect to all agents side by side. One that is down is reported, and tried again."""
    timing = timing or Timing()
    connected = Agents(agents, base_dir, timing)
    supervisors = connected._supervisors.values()
    try:
        await asyncio.gather(*(wait(each.first_round, timing.start) for each in supervisors))
        yield connected
    finally:
        with anyio.CancelScope(shield=True):
            await asyncio.gather(*(each.close() for each in supervisors))
