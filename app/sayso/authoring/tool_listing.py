"""Asking servers what they offer. No tool is called."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import anyio
import mcp_types as types

from sayso.agents.connection import Connection, definition_of, explain
from sayso.agents.oauth import AccessTokens
from sayso.agents.redaction import redact
from sayso.contracts.configuration import Agent
from sayso.contracts.messages import ToolDefinition

MAX_ERROR = 500
_AT_ONCE = 8


@dataclass(frozen=True, slots=True)
class ListedTool:
    definition: ToolDefinition
    read_only: bool | None = None
    """The server's own hint, which no run relies on."""

    @classmethod
    def of(cls, tool: types.Tool) -> Self:
        hints = tool.annotations or types.ToolAnnotations()
        # Some libraries fill in "destructive" by default, so it counts only on its own.
        silent = hints.read_only_hint is None
        read_only = False if silent and hints.destructive_hint else hints.read_only_hint
        return cls(definition_of(tool), read_only)


@dataclass(frozen=True, slots=True)
class ToolListing:
    offers: Mapping[str, ListedTool]
    error: str | None = None

    @property
    def definitions(self) -> dict[str, ToolDefinition]:
        return {name: offer.definition for name, offer in self.offers.items()}


async def list_server_tools(
    agents: Mapping[str, Agent], folder: Path, seconds: float
) -> dict[str, ToolListing]:
    turns = asyncio.Semaphore(_AT_ONCE)

    async def ask(agent: Agent) -> ToolListing:
        async with turns:
            return await _ask(agent, folder, seconds)

    return dict(zip(agents, await asyncio.gather(*map(ask, agents.values())), strict=True))


async def _ask(agent: Agent, folder: Path, seconds: float) -> ToolListing:
    tokens = AccessTokens(agent.oauth) if agent.oauth else None
    connection = Connection(agent, folder, lambda: None, tokens)
    try:
        async with asyncio.timeout(seconds):
            tools = await connection.tools()
        return ToolListing({name: ListedTool.of(tool) for name, tool in tools.items()})
    except TimeoutError:
        return ToolListing({}, f"it did not list its tools within {seconds:g} s")
    except Exception as error:
        why = connection.failure or explain(error)
        return ToolListing({}, redact(why, agent, tokens.recent if tokens else ())[:MAX_ERROR])
    finally:
        connection.abort()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([connection.task])
