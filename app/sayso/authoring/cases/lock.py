"""The lock file: the servers' definitions of the configured tools, saved for use without them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from sayso.agents.redaction import redact_reply
from sayso.authoring.tool_listing import ToolListing
from sayso.config.loader import ConfigurationError
from sayso.config.problem import choose_from
from sayso.contracts.configuration import Agent, Configuration
from sayso.contracts.contract import Frozen
from sayso.contracts.messages import ToolDefinition, ToolReply
from sayso.contracts.rulebook import Rulebook

MAX_BYTES = 64_000_000
_MAX_NAMES_SHOWN = 10
_RENEW = "Run `sayso contracts lock` where the servers can be reached, and commit the file."


class LockedTool(Frozen):
    pin: str  # The server's own, which differs from the definition's if a credential was struck.
    definition: ToolDefinition


class Lock(Frozen):
    version: Literal[1]
    agents: dict[str, dict[str, LockedTool]]

    @property
    def text(self) -> str:
        data = self.model_dump(mode="json", exclude_defaults=True)
        return json.dumps(data, indent=1, sort_keys=True) + "\n"

    def differences(self, other: "Lock") -> list[str]:
        """The tools that only one of the two has, or that they define differently."""
        ours, theirs = self._pins, other._pins
        return sorted(name for name in ours | theirs if ours.get(name) != theirs.get(name))

    @property
    def _pins(self) -> dict[str, str]:
        return {f"{a}.{n}": t.pin for a, tools in self.agents.items() for n, t in tools.items()}


def lock_path(configuration: Path) -> Path:
    return configuration.with_suffix(".lock")


def lock_of(configuration: Configuration, listings: Mapping[str, ToolListing]) -> Lock:
    """Raises `ConfigurationError` unless every configured tool was listed."""
    agents, problems = dict[str, dict[str, LockedTool]](), list[str]()
    for name, agent in configuration.agents.items():
        listing, tools = listings[name], agents.setdefault(name, {})
        if listing.error:
            problems.append(f"{name} did not list its tools: {listing.error.rstrip('.')}.")
            continue
        for tool in (contract.wraps or key for key, contract in agent.tools.items()):
            if listed := listing.tools.get(tool):
                tools[tool] = _locked(listed.definition, agent)
            else:
                hint = listing.left_out.get(tool) or choose_from(tool, listing.tools)
                problems.append(f"{name} does not offer {tool}. {hint}")
    if problems:
        raise ConfigurationError("\n".join([*problems, "The lock file is unchanged."]))
    return Lock(version=1, agents=agents)


def _locked(definition: ToolDefinition, agent: Agent) -> LockedTool:
    struck = redact_reply(ToolReply("ok", structured=definition.model_dump(mode="json")), agent)
    return LockedTool(pin=definition.pin, definition=struck.structured)


def read_lock(path: Path) -> Lock:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigurationError(f"{path}: cannot be read: {error.strerror}. {_RENEW}") from None
    if len(content) > MAX_BYTES:
        raise ConfigurationError(f"{path}: the file is larger than {MAX_BYTES:,} bytes.")
    try:
        return Lock.model_validate(json.loads(content))
    except json.JSONDecodeError as error:
        cause = f"{path}:{error.lineno}: this is not JSON. A merge may have left its marks"
    except (ValidationError, ValueError, RecursionError):
        cause = f"{path}: this is no lock file of this release"
    raise ConfigurationError(f"{cause}. {_RENEW}")


def locked_rulebook(configuration: Configuration, path: Path) -> Rulebook:
    """Raises `ConfigurationError` if the lock is missing, or older than the configuration."""
    lock, agents, stale = read_lock(path), dict[str, Agent](), list[str]()
    for name, agent in configuration.agents.items():
        contracts = {}
        for key, contract in agent.tools.items():
            locked = lock.agents.get(name, {}).get(contract.wraps or key)
            if locked is None or contract.pin not in (None, locked.pin):
                stale.append(f"{name}.{key} {'has another pin' if locked else 'is not in it'}")
            else:
                pin = contract.pin and locked.definition.pin
                contracts[key] = contract.model_copy(update={"pin": pin})
        agents[name] = agent.model_copy(update={"tools": contracts})
    if stale:
        more = len(stale) - _MAX_NAMES_SHOWN
        shown = ", ".join(stale[:_MAX_NAMES_SHOWN]) + (f", and {more} more" if more > 0 else "")
        raise ConfigurationError(f"{path} does not match the configuration: {shown}. {_RENEW}")
    definitions = {
        name: {key: tool.definition for key, tool in tools.items()}
        for name, tools in lock.agents.items()
    }
    return Rulebook.of(configuration.model_copy(update={"agents": agents}), definitions)
