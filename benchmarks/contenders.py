"""One task, three ways: two reads side by side, a write that uses both, and its read-back.

Each contender is entered in this process and makes the same four calls to the same server.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from mcp import Client

from benchmarks import ledger
from sayso.config.settings import Settings
from sayso.contracts.roles import User
from sayso.core.request import Request
from sayso.runtime.bootstrap import open_service
from sayso.runtime.service import Service
from sayso.views.schemas import RunView

BenchmarkTask = Callable[[int], Awaitable[None]]
"""Does the task once for this number, and raises unless the write was verified."""

CONFIGURATION = Path(__file__).with_name("sayso.yaml")


def user(number: int) -> User:
    return User(id=f"customer{number % 64}", roles=("customer",))


def request(number: int) -> Request:
    """Each plan has its own text, as a model's would, so that the parser's cache does not help."""
    plan = f"""\
source = ledger.account(number={number})
target = ledger.account(number={number + 1})
ledger.deposit(account_id=target.id, cents=source.cents)
answer("Moved.")
"""
    return Request(intent=f"Match account {number} in my savings", plan=plan)


async def finish(service: Service, requester: User, asked: Request, outcome: str | None) -> RunView:
    run = await service.queries.wait(requester, (await service.start(requester, asked)).id, 600)
    assert run.outcome == outcome, run.answer
    return run


def settings(folder: Path, **others: Any) -> Settings:
    ours = {"data_dir": folder, "config": CONFIGURATION, "database_url": None, "model": None}
    ours["master_key"] = secrets.token_hex(32)
    return Settings(**ours | others)


@asynccontextmanager
async def sayso(folder: Path, url: str | None) -> AsyncIterator[BenchmarkTask]:
    async with open_service(settings(folder, database_url=url)) as service:

        async def task(number: int) -> None:
            await finish(service, user(number), request(number), "VERIFIED_SUCCESS")

        yield task


async def call(client: Client, tool: str, **args: Any) -> Any:
    return (await client.call_tool(tool, args)).structured_content


def bare_client() -> Client:
    return Client(ledger.server, validate_tool_results=False)


@asynccontextmanager
async def bare_calls(folder: Path, url: str | None) -> AsyncIterator[BenchmarkTask]:
    async with bare_client() as client:

        async def task(number: int) -> None:
            reads = (call(client, "account", number=each) for each in (number, number + 1))
            source, target = await asyncio.gather(*reads)
            made = await call(client, "deposit", account_id=target["id"], cents=source["cents"])
            assert (await call(client, "entry", id=made["id"]))["cents"] == source["cents"]

        yield task


async def run_concurrently(task: BenchmarkTask, numbers: Iterable[int], at_once: int = 64) -> None:
    remaining = iter(numbers)

    async def one_after_another() -> None:
        for number in remaining:
            await task(number)

    await asyncio.gather(*(one_after_another() for _ in range(at_once)))
