"""Warnings about agents that are down, and about listed tools that cannot be used."""

from collections.abc import Mapping

from sayso.agents.supervisor import AgentHealth
from sayso.contracts.rulebook import Rulebook
from sayso.language.diagnostics import suggest
from sayso.runtime.rulebook_cache import Definitions


def agent_warnings(
    rulebook: Rulebook, health: Mapping[str, AgentHealth], offered: Definitions
) -> list[str]:
    down = {name: each.error for name, each in health.items() if not each.up}
    found = [f"Agent {name} is down, and will be tried again: {why}" for name, why in down.items()]
    for tool in rulebook.tools.values():
        if tool.agent in down:
            continue
        if tool.definition is None:
            hint = suggest(tool.server_tool, offered.get(tool.agent, {})) or ""
            found.append(f"{tool.name} is listed, but its server has no such tool. {hint}".strip())
        elif tool.changed:
            found.append(
                f"{tool.name} has changed since it was pinned, and is withheld. "
                f"Review it, then set `pin: {tool.definition.pin}`."
            )
    return found
