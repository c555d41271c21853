"""The shop's own sayso.yaml, run by the real runtime on the real servers."""

from dataclasses import dataclass, field

import pytest

from sayso.agents.agents import connect
from sayso.config.loader import load_configuration
from sayso.config.settings import Settings
from sayso.contracts.configuration import Configuration
from sayso.contracts.roles import User
from sayso.core.events import Decided
from sayso.core.request import Request
from sayso.runtime.bootstrap import master_key
from sayso.runtime.dependencies import Dependencies
from sayso.runtime.service import run_service
from sayso.store.store import open_store
from sayso_shop import CONFIGURATION


class FaultProxy:
    """A proxy between the runtime and the servers. `faults` replaces a tool's next call."""

    def __init__(self, agents):
        self.agents, self.faults = agents, {}

    def __getattr__(self, name):
        return getattr(self.agents, name)

    async def call(self, agent, tool, args, timeout):
        async def send(**changes):
            return await self.agents.call(agent, tool, args | changes, timeout)

        fault = self.faults.pop(f"{agent}.{tool}", None)
        return await (fault(send) if fault else send())


@dataclass
class Shop:
    service: object
    proxy: FaultProxy
    user: User = field(default_factory=lambda: User(id="ann", roles=("shopper",)))

    async def say(self, intent, **request):
        request = Request(intent=intent, conversation_id="talk", **request)
        run = await self.service.start(self.user, request)
        return await self.service.queries.wait(self.user, run.id, 30)

    async def approve(self, run, by=None):
        by = by or self.user
        yes = Decided(digest=run.waiting.digest, action="approve", by=by.id)
        await self.service.decide(by, run.id, yes)
        return await self.service.queries.wait(self.user, run.id, 30)

    async def do(self, *intents, **request):
        """Send these intents in order, approving everything. Returns the last run."""
        for intent in intents:
            run = await self.say(intent, **request)
            while run.waiting and run.waiting.kind == "approval":
                run = await self.approve(run)
        return run

    async def read(self, tool):
        reply = await self.proxy.agents.call("cart", tool, {"user_id": self.user.id}, 30)
        return reply.structured

    async def quantities(self):
        lines = (await self.read("get_cart"))["lines"]
        return {line["product_id"]: line["quantity"] for line in lines}


@pytest.fixture(scope="session")
def configuration():
    """The shop's configuration with `settle` at 0, since these servers are never late."""
    data = load_configuration(CONFIGURATION).model_dump()
    for agent in data["agents"].values():
        for contract in agent["tools"].values():
            contract["settle"] = contract["settle"] and 0
    return Configuration.model_validate(data)


@pytest.fixture
async def shop(configuration, shop_dir):
    shop_dir.mkdir()
    settings = Settings(data_dir=shop_dir, database_url=None, master_key=None)
    async with (
        open_store(settings.database, master_key(settings)) as store,
        connect(configuration.agents, CONFIGURATION.parent) as agents,
        run_service(Dependencies(configuration, store, proxy := FaultProxy(agents))) as service,
    ):
        yield Shop(service, proxy)
