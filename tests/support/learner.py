"""Learns contracts for a small real service, and then uses them in real runs."""

import copy
import sys
from contextlib import asynccontextmanager
from types import ModuleType

import yaml

from sayso.agents.agents import connect
from sayso.authoring.check.contract_check import check_contracts
from sayso.authoring.draft.draft import draft
from sayso.authoring.draft.sources import Source
from sayso.authoring.drill.injector import ServerProxy
from sayso.authoring.drill.unattended import run_unattended, scratch_service
from sayso.authoring.learn.learn import learn
from sayso.config.loader import load_configuration
from sayso.contracts.roles import User
from sayso.core.request import Request
from tests.support.world import listening

USER = User(id="ann", roles=("admin",))


class Learner:
    """The agent is `api`. `state` is a dict with all that its server has stored."""

    def __init__(self, path, state, text):
        self.path, self.state, self.document = path, state, yaml.safe_load(text)
        self.tools = self.document["agents"]["api"]["tools"]

    async def learn(self, plan, **options):
        self.path.write_text(yaml.safe_dump(self.document))
        self.report = await learn(self.path, {"example.plan": plan}, **options)
        self.learned = {each.name: each.contract for each in self.report.learned}
        self.why = {each.tool.removeprefix("api."): each.why for each in self.report.unproved}
        for each in self.report.learned:
            assert not self.tools[each.name].keys() & each.contract.keys()
            self.tools[each.name] |= each.contract
            for name, keys in each.reads.items():
                self.tools[name] |= keys
        print(yaml.safe_dump(self.learned, width=200), self.why)  # Shown if the test fails.
        self.path.write_text(yaml.safe_dump(self.document))
        findings = (await check_contracts(self.path, 30)).findings
        assert not findings, (findings, self.learned)
        return self.learned

    @asynccontextmanager
    async def runs(self, settle=0):
        """Real runs under the learned contracts. They do not sit out `settle` unless asked to."""
        for contract in self.tools.values():
            contract |= {"settle": settle} if "settle" in contract else {}
        self.path.write_text(yaml.safe_dump(self.document))
        configuration = load_configuration(self.path)
        async with connect(configuration.agents, self.path.parent) as servers:
            proxy = _Dropping(servers, self.state)
            async with scratch_service(configuration, proxy, None) as service:
                yield Runs(service, proxy, self.state)


class _Dropping(ServerProxy):
    """Lets the server answer a write, and then takes its effect away."""

    def __init__(self, servers, state):
        super().__init__(servers)
        self.state, self.drops = state, None

    async def call(self, agent, tool, args, timeout):
        earlier = copy.deepcopy(self.state)
        reply = await self._servers.call(agent, tool, args, timeout)
        if tool == self.drops:
            self.state.update(earlier)
        return reply


class Runs:
    def __init__(self, service, proxy, state):
        self.service, self.proxy, self.state = service, proxy, state

    async def run(self, plan):
        request = Request(intent=plan, plan=plan, conversation_id=self.conversation)
        run = await self.service.start(USER, request)
        self.last = await run_unattended(self.service, USER, run, None)
        return self.last.outcome

    async def write(self, call):
        Runs.count += 1
        self.conversation = f"c{Runs.count}"
        return await self.run(f"api.{call}")

    count = 0

    async def dropped(self, call):
        self.proxy.drops = call.partition("(")[0]
        try:
            return await self.write(call)
        finally:
            self.proxy.drops = None

    async def undo(self):
        return await self.run("undo()")

    async def verifies(self, call, *, undoes=False):
        """The write fails if it is dropped, and passes if it is not. An undo restores the state."""
        assert await self.dropped(call) == "VERIFIED_FAILURE", self.last.answer
        earlier = copy.deepcopy(self.state)
        assert await self.write(call) == "VERIFIED_SUCCESS", self.last.answer
        if undoes:
            assert await self.undo() == "VERIFIED_SUCCESS", self.last.answer
            assert self.state == earlier


@asynccontextmanager
async def rest_learner(app, state, folder):
    async with listening(app) as url:
        text = (await draft([Source("api", url=url, openapi=f"{url}/openapi.json")], 30)).text()
        yield Learner(folder / "sayso.yaml", state, text)


async def mcp_learner(server, state, folder, monkeypatch):
    module = ModuleType("learned_server")
    module.server = server
    monkeypatch.setitem(sys.modules, module.__name__, module)
    text = (await draft([Source("api", python="learned_server:server")], 30)).text()
    return Learner(folder / "sayso.yaml", state, text)
