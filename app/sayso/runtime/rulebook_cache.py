"""Caches the current rulebook, and the earlier ones that journals refer to by digest."""

from collections.abc import Iterable, Mapping

from sayso.contracts.configuration import Configuration
from sayso.contracts.messages import ToolDefinition
from sayso.contracts.rulebook import Rulebook
from sayso.runtime.reload.generations import Generations
from sayso.store.store import Store

Definitions = Mapping[str, Mapping[str, ToolDefinition]]


class RulebookCache:
    def __init__(self, generations: Generations, store: Store) -> None:
        self._generations, self._stored = generations, store.rulebooks
        self._latest: tuple[Configuration, Definitions, Rulebook] | None = None
        self.rulebooks: dict[str, Rulebook] = {}

    async def current(self, continuing: Rulebook | None = None) -> Rulebook:
        """Agents that have not connected since start-up keep the tools they had in `continuing`."""
        generation = self._generations.current
        for accounts in generation.accounts.values():
            await accounts.tools.reload_if_due()  # Another replica may have listed them.
        rules, live = generation.configuration, generation.servers.definitions()
        if continuing and (known := continuing.definitions()).keys() - live.keys():
            return await self._save(Rulebook.of(rules, {**known, **live}))
        if self._latest is None or self._latest[0] is not rules or self._latest[1] is not live:
            self._latest = rules, live, await self._save(Rulebook.of(rules, live))
        return self._latest[2]

    async def get(self, digest: str) -> Rulebook:
        if digest not in self.rulebooks:
            self.rulebooks[digest] = Rulebook.model_validate(await self._stored.get(digest))
        return self.rulebooks[digest]

    async def all(self, digests: Iterable[str]) -> list[Rulebook]:
        return [await self.get(digest) for digest in dict.fromkeys(digests)]

    async def _save(self, rulebook: Rulebook) -> Rulebook:
        if rulebook.digest not in self.rulebooks:
            await self._stored.put(rulebook.digest, rulebook.model_dump(mode="json"))
        return self.rulebooks.setdefault(rulebook.digest, rulebook)
