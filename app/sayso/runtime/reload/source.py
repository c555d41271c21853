"""Reads the configuration file, at start-up and for each reload, and builds its generation."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sayso.agents.agents import Agents
from sayso.agents.protection.protection import KeyProtection
from sayso.config.loader import ConfigurationError, read_bytes, read_document, report
from sayso.config.settings import Settings
from sayso.config.type_check import TypeCheck
from sayso.contracts.configuration import Configuration
from sayso.contracts.rulebook import Rulebook
from sayso.planning.models.models import Models
from sayso.privacy.detection.detector import Detector
from sayso.runtime.accounts.accounts import Accounts
from sayso.runtime.reload.generations import Generation, Generations
from sayso.store.keys.master_key import MasterKey
from sayso.store.store import Store

QUIET_SECONDS = 0.2
"""How long the file must have been left alone. The first half of a file can be valid too."""


class Loaded(NamedTuple):
    configuration: Configuration
    digest: str
    """The SHA-256 of the file, so variables may differ between replicas."""


@dataclass(frozen=True)
class ConfigurationSource:
    settings: Settings
    key: MasterKey
    store: Store
    load: Callable[[], Loaded]

    @property
    def path(self) -> Path:
        return self.settings.configuration_path

    @property
    def base_dir(self) -> Path:
        return self.path.resolve().parent

    def read(self) -> Loaded:
        """Blocks. Raises `ConfigurationError`, also for a file that is being saved."""
        before = read_bytes(self.path)
        loaded = self.load()
        time.sleep(QUIET_SECONDS if self._is_fresh() else 0)
        if before != read_bytes(self.path):
            raise ConfigurationError(f"{self.path}: it changed while it was read. Reload again.")
        return loaded

    def _is_fresh(self) -> bool:
        try:
            return time.time() - self.path.stat().st_mtime < QUIET_SECONDS
        except OSError:
            return True

    async def build(self, loaded: Loaded, generations: Generations) -> Generation:
        """Connects the new agents, and shares what is unchanged. The caller must release it."""
        new, old = loaded.configuration, generations.current
        detector, detects = old.detector, (new.names_model, new.recognizers)
        if detects != (old.configuration.names_model, old.configuration.recognizers):
            detector = await asyncio.to_thread(Detector, *detects)
            await asyncio.to_thread(detector.warm)
        base_dir = self.base_dir
        protection = KeyProtection(self.settings.data_dir, self.key.secrets, new.agents, base_dir)
        agents = Agents(new.agents, base_dir, protection=protection, earlier=old.agents)
        shared = {each.server: each for each in old.accounts.values()}
        generation = Generation(
            new,
            agents,
            old.models if new.models == old.configuration.models else Models(new.models),
            detector,
            protection,
            {
                name: shared.get(server) or Accounts(name, server, self.store)
                for name, server in agents.per_user.items()
            },
            agents,
            loaded.digest,
        )
        generations.hold(generation)
        try:
            await agents.first_checks()
            for accounts in generation.accounts.values():
                await accounts.tools.reload_if_due()
            self._check_budgets(Rulebook.of(new, agents.definitions()))
        except BaseException:
            generations.release(generation)
            raise
        return generation

    def _check_budgets(self, rulebook: Rulebook) -> None:
        """Only a connected agent's schemas can show that a budget names a wrong argument."""
        check = TypeCheck(rulebook)
        if problems := [each for tool in rulebook.tools.values() for each in check.budgets(tool)]:
            raise ConfigurationError(report(self.path, read_document(self.path), problems))
