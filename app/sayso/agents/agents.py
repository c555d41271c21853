"""Connects to every configured agent, and routes calls to them."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from sayso.agents.call_queue import CallQueue, CallSlot, QueuedCaller
from sayso.agents.protection.protection import KeyProtection
from sayso.agents.supervisor import AgentHealth, AgentSupervisor, Timing, wait_event
from sayso.contracts.configuration import Agent
from sayso.contracts.messages import ToolDefinition, ToolReply


class Agents:
    def __init__(
        self,
        agents: Mapping[str, Agent],
        base_dir: Path,
        timing: Timing,
        protection: KeyProtection | None,
    ) -> None:
        self._protection = protection
        self._definitions: Mapping[str, Mapping[str, ToolDefinition]] = {}
        self._supervisors = {
            name: AgentSupervisor(agent, base_dir, timing, partial(self._update_definitions, name))
            for name, agent in agents.items()
        }

    def reserve(self, agent: str, tool: str, caller: QueuedCaller) -> CallSlot:
        """Joins the agent's queue. The caller makes its call once the slot is granted."""
        if agent not in self._supervisors:  # Its call will be refused.
            return CallQueue(1, lambda: True, lambda: None).reserve(tool, caller)
        return self._supervisors[agent].queue.reserve(tool, caller)

    async def call(self, agent: str, tool: str, args: dict[str, Any], timeout: float) -> ToolReply:
        """Sends at most one request, and never raises. `timeout` starts once connected."""
        if agent not in self._supervisors:
            return ToolReply("unsent", f"there is no agent named {agent!r}")
        protection = self._protection
        if protection and (why := await protection.refusal(agent, tool, args)):
            return ToolReply("refused", why)
        reply = await self._supervisors[agent].call(tool, args, timeout)
        return await protection.without_secrets(reply) if protection else reply

    def definitions(self) -> Mapping[str, Mapping[str, ToolDefinition]]:
        """Returns each agent's last known tools. It is the same object until a tool changes."""
        return self._definitions

    def health(self) -> Mapping[str, AgentHealth]:
        return {name: supervisor.health for name, supervisor in self._supervisors.items()}

    async def reconnect(self, names: Iterable[str]) -> None:
        """Briefly tries to reach those of these agents that are down or have an open breaker."""
        known = self._supervisors.keys() & set(names)
        await asyncio.gather(*(self._supervisors[name].reconnect() for name in known))

    def _update_definitions(self, agent: str, tools: Mapping[str, ToolDefinition]) -> None:
        if agent not in self._definitions or _pins(tools) != _pins(self._definitions[agent]):
            self._definitions = {**self._definitions, agent: tools}


def _pins(tools: Mapping[str, ToolDefinition]) -> set[str]:
    return {definition.pin for definition in tools.values()}


@asynccontextmanager
async def connect(
    agents: Mapping[str, Agent],
    base_dir: Path,
    timing: Timing | None = None,
    protection: KeyProtection | None = None,
) -> AsyncIterator[Agents]:
    """Connects to all agents concurrently. An agent that is down is reported and retried."""
    timing = timing or Timing()
    connected = Agents(agents, base_dir, timing, protection)
    supervisors = connected._supervisors.values()
    try:
        await asyncio.gather(*(wait_event(each.first_check, timing.start) for each in supervisors))
        yield connected
    finally:
        with anyio.CancelScope(shield=True):
            await asyncio.gather(*(each.close() for each in supervisors))
