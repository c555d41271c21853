"""Calls to a busy agent queue inside Sayso, where their timeout has not started yet."""

import asyncio
import json

import pytest
from mcp.server.mcpserver import MCPServer

from tests.support.bank import until

pytestmark = pytest.mark.anyio

DEPOSIT = 'bank.deposit(cents=5)\nanswer("Done.")'
server = MCPServer("shelf", log_level="WARNING")


class Shelf:
    """It answers one call at a time, each when the test says so."""

    def __init__(self):
        self.arrived, self.busy, self.allowed = [], asyncio.Lock(), asyncio.Semaphore(0)


@server.tool()
async def look(number: int) -> int:
    shelf = server.shelf
    shelf.arrived.append(number)
    async with shelf.busy:
        await shelf.allowed.acquire()
    return number


@pytest.fixture
def shelf(world):
    agent = {"python": f"{__name__}:server", "trusted": True, "tools": {"look": {"effect": "read"}}}
    world.configuration["agents"] = {"shelf": agent}
    world.configuration["roles"]["customer"].append("shelf:read")
    world.configuration["limits"] = {"seconds": 86_400}
    server.shelf = Shelf()
    return server.shelf


def loop_over(numbers):
    return f'answer(f"{{len([shelf.look(number=n) for n in {json.dumps(list(numbers))}])}}")'


async def test_a_long_loop_on_a_slow_serial_server_ends_well_and_lets_others_in(world, shelf):
    loop, skipped = asyncio.get_running_loop(), []
    now = loop.time
    loop.time = lambda: now() + sum(skipped)

    async def answer(calls):
        """Each call takes 12 seconds of its 30-second timeout."""
        for _ in range(calls):
            await until(shelf.busy.locked)
            skipped.append(12)
            await asyncio.sleep(0.005)
            shelf.allowed.release()
            await asyncio.sleep(0.005)

    async with world.serving() as ann:
        bo = ann.named("bo", "customer")
        long = await ann.start(loop_over(range(40)))
        await answer(20)
        short = await bo.start(loop_over([999]))
        await until(lambda: 999 in shelf.arrived)
        assert shelf.arrived.index(999) <= 23
        await answer(21)
        assert (await ann.settled(long))["answer"] == "40"
        assert (await bo.settled(short))["answer"] == "1"
    assert sorted(shelf.arrived) == [*range(40), 999]


async def test_the_queued_reads_of_a_cancelled_run_never_leave(world, shelf):
    async with world.serving() as ann:
        run = await ann.start(loop_over(range(150)))
        await until(lambda: len(shelf.arrived) >= 10)
        await ann.json("POST", f"/v1/runs/{run['id']}/cancel")
        assert (await ann.settled(run))["failure_class"] == "cancelled"
        shelf.allowed.release()
        assert (await ann.run(loop_over([999])))["answer"] == "1"
    assert shelf.arrived == [*range(10), 999]


async def test_a_queued_write_is_not_journaled_so_a_cancel_leaves_no_doubt(world):
    world.agent |= {"max_in_flight": 1}
    world.contract("deposit", before=None, after=None, ensure=None, settle=None)
    world.bank.arm("account", "hold_before")
    seen = []
    async with world.serving(watch=lambda _, logged: seen.append(logged.event.kind)) as ann:
        bo = ann.named("bo", "customer")
        reading = await bo.start('answer(f"{bank.account().balance_cents}")')
        await world.bank.held("account")
        run = await ann.start(DEPOSIT, "deposit 5")
        await until(lambda: "claim" in seen)
        await ann.json("POST", f"/v1/runs/{run['id']}/cancel")
        assert (await ann.settled(run))["failure_class"] == "cancelled"
        world.bank.release()
        assert (await bo.settled(reading))["outcome"] == "ANSWERED"
    assert "write" not in seen
    assert world.bank.calls("deposit") == []


async def test_a_write_follows_its_before_and_its_read_back_is_not_last(world):
    world.agent |= {"max_in_flight": 1}
    world.bank.arm("account", "hold_before")
    calls = []
    async with world.serving(watch=lambda _, logged: calls.append(logged.event.kind)) as ann:
        bo = ann.named("bo", "customer")
        run = await ann.start(DEPOSIT, "deposit 5")
        await world.bank.held("account")
        reading = await bo.start(f'answer(f"{{len([bank.account() for n in {[0] * 20}])}}")')
        await until(lambda: calls.count("tool_call") > 20)
        world.bank.release()
        assert (await ann.settled(run))["outcome"] == "VERIFIED_SUCCESS"
        assert (await bo.settled(reading))["answer"] == "20"
    order = [(call["args"]["owner"], call["tool"]) for call in world.bank.calls()]
    assert order[:2] == [("ann", "account"), ("ann", "deposit")]
    assert ("ann", "account") in order[2:5]
