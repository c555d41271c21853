"""The two places where a drill or a test can intercept the runtime: tool calls and events."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, Protocol

from sayso.agents.call_queue import CallSlot, QueuedCaller
from sayso.agents.supervisor import AgentHealth
from sayso.contracts.messages import ToolDefinition, ToolReply
from sayso.core.events import LoggedEvent


class Servers(Protocol):
    def reserve(self, agent: str, tool: str, caller: QueuedCaller) -> CallSlot: ...

    async def call(
        self, agent: str, tool: str, args: dict[str, Any], timeout: float
    ) -> ToolReply: ...

    def definitions(self) -> Mapping[str, Mapping[str, ToolDefinition]]: ...

    def health(self) -> Mapping[str, AgentHealth]: ...

    async def reconnect(self, names: Iterable[str]) -> None: ...


Watcher = Callable[[Literal["recorded", "committed"], LoggedEvent], None]
"""Called twice for each event: when the driver has it in memory, and when it is on disk."""
