"""What all of a process's runs share."""

from collections.abc import Mapping

from sayso.agents.protection.protection import KeyProtection
from sayso.contracts.configuration import Configuration
from sayso.planning.models.models import Models
from sayso.privacy.detection.detector import Detector
from sayso.runtime.accounts.accounts import Accounts
from sayso.runtime.engine.clock import SYSTEM_CLOCK
from sayso.runtime.engine.plan_source import PlanSource
from sayso.runtime.gateway.placeholders import Placeholders
from sayso.runtime.gateway.sessions import Sessions
from sayso.runtime.history.conversations import Conversations
from sayso.runtime.journals import Journals
from sayso.runtime.ports import Servers, Watcher
from sayso.runtime.rulebook_cache import RulebookCache
from sayso.store.store import Store
from sayso.telemetry.metrics import Metrics
from sayso.telemetry.telemetry import Telemetry


class Dependencies:
    def __init__(
        self,
        configuration: Configuration,
        store: Store,
        servers: Servers,
        watch: Watcher | None = None,
        telemetry: Telemetry | None = None,
        protection: KeyProtection | None = None,
        accounts: Mapping[str, Accounts] | None = None,
    ) -> None:
        self.configuration, self.store, self.servers = configuration, store, servers
        self.protection = protection
        self.accounts = accounts or {}
        """By agent, for those with `credentials: per_user`."""
        self.clock = SYSTEM_CLOCK
        self.started_at = self.clock.wall()
        self.watch: Watcher = watch or (lambda moment, logged: None)
        self.models = Models(configuration.models)
        self.detector = Detector(configuration.names_model, configuration.recognizers)
        self.telemetry = telemetry or Telemetry(Metrics(configuration))
        self.journals = Journals(store, self.telemetry.committed)
        self.rulebook_cache = RulebookCache(configuration, servers, store, self.accounts)
        self.conversations = Conversations(store, self.journals, self.rulebook_cache)
        self.plans = PlanSource(configuration, servers, self.accounts)
        self.placeholders = Placeholders(store.placeholders)
        self.sessions = Sessions(store.runs, self.journals, self.rulebook_cache, configuration)
