"""The example's server and contracts, in this process, with a tap that sees every write arrive."""

import asyncio
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from examples.retail.retail_server.desk import Desk
from examples.retail.retail_server.records import Database
from examples.retail.retail_server.server import serve
from sayso.agents.agents import Agents, connect
from sayso.authoring.drill.injector import Injector
from sayso.authoring.drill.unattended import run_unattended, scratch_service
from sayso.config.loader import load_configuration
from sayso.contracts.messages import ToolReply
from sayso.contracts.roles import User
from sayso.core.events import LoggedEvent
from sayso.core.request import Request
from sayso.runtime.service import Service
from sayso.views.schemas import RunView
from tau2.data import Call

FOLDER = Path(__file__).parents[2] / "examples" / "retail"
CONFIGURATION = load_configuration(FOLDER / "sayso.yaml").model_copy(update={"playbooks": {}})

A = TypeVar("A")
B = TypeVar("B")


def signed_in(customer: str) -> User:
    return User(id=customer, roles=("customer",))


class Tap:
    """Stands just before the server, behind any injector."""

    def __init__(self, desk: Desk, agents: Agents) -> None:
        self.desk, self._agents = desk, agents
        self.definitions, self.health, self.revive = (
            agents.definitions,
            agents.health,
            agents.revive,
        )
        self.reserve = agents.reserve
        self.arrived: list[Call] = []
        self.effects = 0
        """How many of the writes that arrived changed the database."""

    async def call(self, agent: str, tool: str, args: dict[str, Any], timeout: float) -> ToolReply:
        before = self.desk.db
        reply = await self._agents.call(agent, tool, args, timeout)
        if (call := Call(tool, args)).is_write:
            self.arrived.append(call)
            self.effects += self.desk.db != before
        return reply


class Rig:
    """One Sayso and one server, for one run at a time."""

    service: Service

    def __init__(self, tap: Tap, stack: AsyncExitStack) -> None:
        self.tap, self._stack = tap, stack
        self.definitions, self.health, self.revive = tap.definitions, tap.health, tap.revive
        self.reserve = tap.reserve
        self.injector: Injector | None = None

    async def start_afresh(self) -> None:
        """With an empty journal."""
        await self._stack.aclose()
        service = scratch_service(CONFIGURATION, self, self.watch)
        self.service = await self._stack.enter_async_context(service)

    def reset(self, db: Database, injector: Injector | None = None) -> None:
        self.tap.desk.db, self.tap.arrived, self.tap.effects = db, [], 0
        self.injector = injector

    async def run(
        self, customer: str, intent: str, plan: str, conversation: str | None = None
    ) -> RunView:
        user = signed_in(customer)
        request = Request(intent=intent, plan=plan, conversation_id=conversation)
        run = await self.service.start(user, request)
        return await run_unattended(self.service, user, run, self.injector)

    async def call(self, agent: str, tool: str, args: dict[str, Any], timeout: float) -> ToolReply:
        return await (self.injector or self.tap).call(agent, tool, args, timeout)

    def watch(self, moment: str, logged: LoggedEvent) -> None:
        if self.injector:
            self.injector.watch(moment, logged)


@asynccontextmanager
async def open_rig(desk: Desk) -> AsyncIterator[Rig]:
    home = ModuleType(f"retail_rig_{id(desk)}")  # An agent finds its server by a module's name.
    vars(home)["server"] = serve(desk)
    sys.modules[home.__name__] = home
    where = {"command": None, "python": f"{home.__name__}:server"}
    agent = CONFIGURATION.agents["retail"].model_copy(update=where)
    async with connect({"retail": agent}, FOLDER) as agents, AsyncExitStack() as stack:
        rig = Rig(Tap(desk, agents), stack)
        await rig.start_afresh()
        yield rig


async def shared_out(
    rigs: Sequence[Rig], work: Callable[[Rig, A], Awaitable[B]], items: Sequence[A]
) -> list[B]:
    """Each rig takes one item at a time, so that their waits overlap."""
    queue, done = iter(enumerate(items)), dict[int, B]()

    async def keep_busy(rig: Rig) -> None:
        for index, item in queue:
            done[index] = await work(rig, item)

    await asyncio.gather(*map(keep_busy, rigs))
    return [done[index] for index in range(len(items))]
