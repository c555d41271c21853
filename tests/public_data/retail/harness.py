"""Runs the example's server and contracts in this process, and records each write that arrives."""

import asyncio
import secrets
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CallToolResult

from examples.retail.retail_server.desk import Desk
from examples.retail.retail_server.records import Database
from examples.retail.retail_server.server import serve
from sayso.agents.agents import Agents, connect
from sayso.api.app import create_app
from sayso.api.auth.tokens import Tokens
from sayso.authoring.drill.injector import Injector
from sayso.authoring.drill.unattended import run_unattended, scratch_service
from sayso.config.loader import load_configuration
from sayso.contracts.configuration import Configuration
from sayso.contracts.messages import ToolReply
from sayso.contracts.roles import User
from sayso.core.events import LoggedEvent
from sayso.core.request import Request
from sayso.runtime.service import Service
from sayso.store.keys.master_key import MasterKey
from sayso.views.schemas import RunView, WaitingView
from tests.public_data.retail.tasks import RetailCall
from tests.support.gateway import run_of
from tests.support.retrying_agent import to_the_end
from tests.support.world import listening

FOLDER = Path(__file__).parents[3] / "examples" / "retail"

A = TypeVar("A")
B = TypeVar("B")


@cache
def configuration() -> Configuration:
    return load_configuration(FOLDER / "sayso.yaml").model_copy(update={"playbooks": {}})


def customer_user(customer: str) -> User:
    return User(id=customer, roles=("customer",))


def doubts_a_value(waiting: WaitingView | None) -> bool:
    """Whether the customer is told that a value came from no tool. Every write asks them anyway."""
    steps = waiting.steps if waiting else []
    return any("may be invented" in reason for step in steps for reason in step.reasons)


class WriteRecorder:
    """Records the writes that reach the server, after any injector has had its effect."""

    def __init__(self, desk: Desk, agents: Agents) -> None:
        self.desk, self._agents = desk, agents
        self.definitions, self.health, self.reconnect = (
            agents.definitions,
            agents.health,
            agents.reconnect,
        )
        self.reserve = agents.reserve
        self.arrived: list[RetailCall] = []
        self.effects = 0
        """How many of the writes that arrived changed the database."""

    async def call(self, agent: str, tool: str, args: dict[str, Any], timeout: float) -> ToolReply:
        before = self.desk.db
        reply = await self._agents.call(agent, tool, args, timeout)
        if (call := RetailCall(tool, args)).is_write:
            self.arrived.append(call)
            self.effects += self.desk.db != before
        return reply


class RetailHarness:
    """One Sayso and one server, for one run at a time."""

    service: Service

    def __init__(self, recorder: WriteRecorder, stack: AsyncExitStack) -> None:
        self.recorder, self._stack = recorder, stack
        self.definitions, self.health, self.reconnect = (
            recorder.definitions,
            recorder.health,
            recorder.reconnect,
        )
        self.reserve = recorder.reserve
        self.injector: Injector | None = None
        self._tokens = Tokens(MasterKey(secrets.token_bytes(32)))

    async def restart(self) -> None:
        """Replaces the service with one whose journal is empty."""
        await self._stack.aclose()
        service = scratch_service(configuration(), self, self.watch)
        self.service = await self._stack.enter_async_context(service)
        self._app = create_app(self.service, self._tokens)

    @asynccontextmanager
    async def gateway_open(self) -> AsyncIterator[None]:
        """All agents share one client, since a new one spends most of a trial on the schemas."""

        async def current_app(scope: Any, receive: Any, send: Any) -> None:
            await self._app(scope, receive, send)

        async with (
            listening(current_app) as url,
            httpx2.AsyncClient(timeout=60, verify=False) as self._http,
        ):
            self._sign_in(customer_user("nobody"))
            transport = streamable_http_client(f"{url}/mcp/tools", http_client=self._http)
            async with Client(transport) as self._client:
                yield

    def _sign_in(self, user: User) -> None:
        self._http.headers["Authorization"] = f"Bearer {self._tokens.issue(user, mcp_only=True)}"

    def reset(self, db: Database, injector: Injector | None = None) -> None:
        self.recorder.desk.db, self.recorder.arrived, self.recorder.effects = db, [], 0
        self.injector = injector

    async def run(
        self, customer: str, intent: str, plan: str, conversation: str | None = None
    ) -> RunView:
        user = customer_user(customer)
        request = Request(intent=intent, plan=plan, conversation_id=conversation)
        run = await self.service.start(user, request)
        return await run_unattended(self.service, user, run, self.injector)

    def agent(self, customer: str) -> "RetailAgent":
        """The customer's agent with a new token, and so a new session. It replaces the last one."""
        self._sign_in(user := customer_user(customer))
        return RetailAgent(self, user, self._client)

    async def call(self, agent: str, tool: str, args: dict[str, Any], timeout: float) -> ToolReply:
        return await (self.injector or self.recorder).call(agent, tool, args, timeout)

    def watch(self, moment: str, logged: LoggedEvent) -> None:
        if self.injector:
            self.injector.watch(moment, logged)


class RetailAgent:
    """Makes plain tool calls with the official client, over HTTP."""

    def __init__(self, harness: RetailHarness, user: User, client: Client) -> None:
        self._harness, self._user, self.client = harness, user, client

    def request(self, call: RetailCall) -> tuple[str, dict[str, Any]]:
        return f"retail__{call.name}", call.unbound(self._user.id)

    async def send(self, call: RetailCall) -> CallToolResult:
        return await self.client.call_tool(*self.request(call))

    async def run(self, result: CallToolResult) -> RunView:
        """The call's run, as the customer sees it."""
        return await self._harness.service.queries.get(self._user, run_of(result)["id"])

    async def approve(self, run_id: str) -> None:
        """The customer says yes to whatever the run asks."""
        service = self._harness.service
        run = await service.queries.get(self._user, run_id)
        await run_unattended(service, self._user, run, self._harness.injector)

    async def approved(self, result: CallToolResult) -> CallToolResult:
        return await to_the_end(self.client.call_tool, result, self.approve)


@asynccontextmanager
async def open_harness(desk: Desk) -> AsyncIterator[RetailHarness]:
    home = ModuleType(f"retail_harness_{id(desk)}")  # An agent finds its server by a module's name.
    vars(home)["server"] = serve(desk)
    sys.modules[home.__name__] = home
    where = {"command": None, "python": f"{home.__name__}:server"}
    agent = configuration().agents["retail"].model_copy(update=where)
    async with connect({"retail": agent}, FOLDER) as agents, AsyncExitStack() as stack:
        harness = RetailHarness(WriteRecorder(desk, agents), stack)
        await harness.restart()
        async with harness.gateway_open():
            yield harness


async def map_concurrently(
    harnesses: Sequence[RetailHarness],
    work: Callable[[RetailHarness, A], Awaitable[B]],
    items: Sequence[A],
) -> list[B]:
    """Gives each harness one item at a time, so that their waits overlap."""
    queue, done = iter(enumerate(items)), dict[int, B]()

    async def keep_busy(harness: RetailHarness) -> None:
        for index, item in queue:
            done[index] = await work(harness, item)

    await asyncio.gather(*map(keep_busy, harnesses))
    return [done[index] for index in range(len(items))]
