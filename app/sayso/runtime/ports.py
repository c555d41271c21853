"""What the runtime needs of the world, so that a drill or a test can stand in between."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, Protocol

from sayso.agents.agents import Caller, Health, Slot
from sayso.contracts.messages import Definition, Reply
from sayso.core.events import Logged


class Servers(Protocol):
    def reserve(self, agent: str, tool: str, caller: Caller) -> Slot: ...

    async def call(self, agent: str, tool: str, args: dict[str, Any], timeout: float) -> Reply: ...

    def definitions(self) -> Mapping[str, Mapping[str, Definition]]: ...

    def health(self) -> Mapping[str, Health]: ...

    async def revive(self, names: Iterable[str]) -> None: ...


Watcher = Callable[[Literal["recorded", "committed"], Logged], None]
"""Told of each event twice: when the driver has it in memory, and when it is on disk."""
