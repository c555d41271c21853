"""A generation is one configuration, with the connections and caches that were built from it.

A reload replaces the current generation in one step. An earlier one stays open while a driver
holds it, so a call in flight is answered, and a write is read back where it was sent.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import anyio

from sayso.agents.agents import Agents
from sayso.agents.protection.protection import KeyProtection
from sayso.contracts.configuration import Configuration
from sayso.planning.models.models import Models
from sayso.privacy.detection.detector import Detector
from sayso.runtime.accounts.accounts import Accounts
from sayso.runtime.engine.plan_source import PlanSource
from sayso.runtime.ports import Servers


class Closable(Protocol):
    async def close(self) -> None: ...


@dataclass(frozen=True, eq=False)
class Generation:
    configuration: Configuration
    servers: Servers
    models: Models
    detector: Detector
    protection: KeyProtection | None = None
    accounts: Mapping[str, Accounts] = field(default_factory=dict)
    """By agent, for those with `credentials: per_user`."""
    agents: Agents | None = None
    """`servers` again, if this process opened them. Later generations share their connections."""
    digest: str = ""
    """The SHA-256 of the file, if the configuration came from one."""

    @classmethod
    def of(cls, configuration: Configuration, servers: Servers) -> "Generation":
        """For servers that the caller opens and closes, as a drill does."""
        detector = Detector(configuration.names_model, configuration.recognizers)
        return cls(configuration, servers, Models(configuration.models), detector)

    @cached_property
    def plans(self) -> PlanSource:
        return PlanSource(self.configuration, self.servers, self.accounts)

    @property
    def parts(self) -> set[Closable]:
        connections = self.agents.connections if self.agents else []
        return {self.models, *connections, *(each.tokens for each in self.accounts.values())}


class Generations:
    def __init__(self, first: Generation) -> None:
        self.current = first
        self._holders = Counter([first])  # Being current counts as one.
        self._subscribers: list[Callable[[Configuration], None]] = []
        self._closing: set[asyncio.Task[None]] = set()

    def subscribe(self, adopt: Callable[[Configuration], None]) -> None:
        """Calls `adopt` now, and after each reload. It must neither block nor raise."""
        self._subscribers.append(adopt)
        adopt(self.current.configuration)

    def replace(self, new: Generation) -> None:
        """Takes over the caller's hold on `new`."""
        old, self.current = self.current, new
        if new.agents:
            new.agents.adopt_contracts()
        for adopt in self._subscribers:
            adopt(new.configuration)
        self.release(old)

    def hold(self, generation: Generation) -> Generation:
        self._holders[generation] += 1
        return generation

    def release(self, generation: Generation) -> None:
        """After its last holder, closes those of its parts that no other generation uses."""
        self._holders[generation] -= 1
        if self._holders[generation] <= 0:
            del self._holders[generation]
            self._close(generation.parts.difference(*(each.parts for each in self._holders)))

    async def aclose(self) -> None:
        self._close({part for generation in self._holders for part in generation.parts})
        self._holders.clear()
        with anyio.CancelScope(shield=True):
            await asyncio.gather(*self._closing)

    def _close(self, parts: set[Closable]) -> None:
        for part in parts:
            self._closing.add(task := asyncio.create_task(part.close()))
            task.add_done_callback(self._closing.discard)
