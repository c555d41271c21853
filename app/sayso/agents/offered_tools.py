"""The tools that one agent was last known to offer."""

from collections.abc import Mapping

from sayso.contracts.messages import ToolDefinition


class OfferedTools:
    def __init__(self) -> None:
        self.tools: Mapping[str, ToolDefinition] | None = None
        """None until they have been listed. It is the same object until a tool changes."""

    def update(self, tools: Mapping[str, ToolDefinition]) -> None:
        if self.tools is None or _pins(tools) != _pins(self.tools):
            self.tools = tools


def _pins(tools: Mapping[str, ToolDefinition]) -> set[str]:
    return {definition.pin for definition in tools.values()}
