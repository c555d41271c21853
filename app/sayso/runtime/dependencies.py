"""What all of a process's runs share."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from sayso.contracts.configuration import Configuration
from sayso.runtime.accounts.accounts import Accounts
from sayso.runtime.engine.clock import SYSTEM_CLOCK
from sayso.runtime.gateway.placeholders import Placeholders
from sayso.runtime.gateway.sessions import AgentSessions
from sayso.runtime.history.conversations import Conversations
from sayso.runtime.journals import Journals
from sayso.runtime.ports import Servers, Watcher
from sayso.runtime.reload.generations import Generation, Generations
from sayso.runtime.reload.source import ConfigurationSource
from sayso.runtime.rulebook_cache import RulebookCache
from sayso.store.store import Store
from sayso.telemetry.metrics import Metrics
from sayso.telemetry.telemetry import Telemetry


class Dependencies:
    """A reload replaces `current` and `configuration`, so read them at each use and keep neither.

    To keep something that is derived from the configuration, use `on_configuration`.
    """

    def __init__(
        self,
        configuration: Configuration,
        store: Store,
        servers: Servers,
        watch: Watcher | None = None,
        telemetry: Telemetry | None = None,
        source: ConfigurationSource | None = None,
    ) -> None:
        """With no `source`, as in a drill, the configuration cannot be reloaded."""
        self.store, self.source = store, source
        self.generations = Generations(Generation.of(configuration, servers))
        self.catch_up: Callable[[], Awaitable[None]] = partial(asyncio.sleep, 0)
        """In a cluster, returns once this process has any configuration that others have."""
        self.clock = SYSTEM_CLOCK
        self.started_at = self.clock.wall()
        self.watch: Watcher = watch or (lambda moment, logged: None)
        self.telemetry = telemetry or Telemetry(Metrics(self.configuration))
        self.journals = Journals(store, self.telemetry.committed, lambda: self.configuration.notify)
        self.rulebook_cache = RulebookCache(self.generations, store)
        self.conversations = Conversations(store, self.journals, self.rulebook_cache)
        self.placeholders = Placeholders(store.placeholders)
        self.sessions = AgentSessions(store.runs, self.journals, self.rulebook_cache)
        self.on_configuration(self.sessions.configure)
        self.on_configuration(self.telemetry.configure)

    @property
    def current(self) -> Generation:
        return self.generations.current

    @property
    def configuration(self) -> Configuration:
        return self.current.configuration

    @property
    def accounts(self) -> Mapping[str, Accounts]:
        return self.current.accounts

    def on_configuration(self, adopt: Callable[[Configuration], None]) -> None:
        """Calls `adopt` now, and after each reload. It must neither block nor raise."""
        self.generations.subscribe(adopt)
