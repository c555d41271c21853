"""The tools that one agent was last known to offer."""

from collections.abc import Mapping

from sayso.contracts.messages import ToolDefinition


class OfferedTools:
    def __init__(self) -> None:
        self.tools: Mapping[str, ToolDefinition] | None = None
        """None until they have been listed. It is the same object until a tool changes."""

    def update(self, tools: Mapping[str, ToolDefinition]) -> None:
        if self.tools is None or _differ(tools, self.tools):
            self.tools = tools


def _differ(new: Mapping[str, ToolDefinition], old: Mapping[str, ToolDefinition]) -> bool:
    """A REST agent lists the same objects at each health check, and those need no hashing."""
    return new.keys() != old.keys() or any(
        tool is not old[name] and tool.pin != old[name].pin for name, tool in new.items()
    )
