"""What stands between Sayso and its servers, to meddle with calls and with nothing else."""

from collections.abc import Iterable, Mapping

from sayso.agents.agents import AgentHealth, CallSlot, QueuedCaller
from sayso.contracts.messages import ToolDefinition
from sayso.runtime.ports import Servers


class ServerProxy:
    """With a `call` of its own, a subclass is `Servers`."""

    def __init__(self, servers: Servers) -> None:
        self._servers = servers

    def reserve(self, agent: str, tool: str, caller: QueuedCaller) -> CallSlot:
        return self._servers.reserve(agent, tool, caller)

    def definitions(self) -> Mapping[str, Mapping[str, ToolDefinition]]:
        return self._servers.definitions()

    def health(self) -> Mapping[str, AgentHealth]:
        return self._servers.health()

    async def revive(self, names: Iterable[str]) -> None:
        await self._servers.revive(names)
