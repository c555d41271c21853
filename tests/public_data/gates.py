"""Builds the gates over a data set's tools, and writes the data set's calls as plan text."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

import yaml

from sayso.config.loader import load_configuration
from sayso.contracts.messages import ToolDefinition
from sayso.contracts.roles import User
from sayso.contracts.rulebook import Rulebook
from sayso.language.syntax.parser import identifier
from sayso.policy.context import PolicyContext
from sayso.policy.gates import Gates

Definitions = dict[str, dict[str, ToolDefinition]]
"""Each agent's tools, by name."""


def rulebook_of(definitions: Definitions) -> Rulebook:
    """Loads a configuration file that lists each tool as a read."""
    agents = {
        agent: {"command": ["never-started"], "tools": {name: {"effect": "read"} for name in tools}}
        for agent, tools in definitions.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sayso.yaml")
        path.write_text(yaml.safe_dump({"roles": {"admin": ["*"]}, "agents": agents}), "utf-8")
        return Rulebook.of(load_configuration(path), definitions)


def admin_gates(rulebook: Rulebook) -> Gates:
    context = PolicyContext(rulebook, User(id="checker", roles=("admin",)), "2025-07-22", ())
    return Gates(context, context.names, (), (), rulebook.limits.tool_calls)


def call_text(agent: str, tool: str, sources: Mapping[str, str]) -> str:
    keywords = ", ".join(f"{identifier(name)}={source}" for name, source in sources.items())
    return f"{identifier(agent)}.{identifier(tool)}({keywords})"
