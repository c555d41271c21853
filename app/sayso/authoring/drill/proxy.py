"""What stands between Sayso and its servers, to meddle with calls and with nothing else."""

from collections.abc import Iterable, Mapping

from sayso.agents.agents import Caller, Health, Slot
from sayso.contracts.messages import Definition
from sayso.runtime.ports import Servers


class Relay:
    """With a `call` of its own, a subclass is `Servers`."""

    def __init__(self, servers: Servers) -> None:
        self._servers = servers

    def reserve(self, agent: str, tool: str, caller: Caller) -> Slot:
        return self._servers.reserve(agent, tool, caller)

    def definitions(self) -> Mapping[str, Mapping[str, Definition]]:
        return self._servers.definitions()

    def health(self) -> Mapping[str, Health]:
        return self._servers.health()

    async def revive(self, names: Iterable[str]) -> None:
        await self._servers.revive(names)
