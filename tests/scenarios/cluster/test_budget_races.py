"""Fifty writes at once, as plans and through the gateway, against one budget."""

import asyncio
from contextlib import AsyncExitStack, suppress

import httpx2
import pytest

from sayso.contracts.roles import User
from sayso.runtime.cluster import lease
from tests.support.budgets import left, limit_payments, paid, pay
from tests.support.gateway import gateway, run_of
from tests.support.process import CrashPoint, assert_killed, sayso_process

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.postgresql,
    pytest.mark.slow,
    pytest.mark.usefixtures("bank_process"),
]

CENTS, MAX = 300, 5000
POINTS = [None, CrashPoint("committed", "write", 3)]


@pytest.mark.parametrize("die_at", POINTS, ids=["no crash", "after a commit"])
async def test_two_workers_never_pass_a_budget(world, monkeypatch, die_at):
    monkeypatch.setattr(lease, "SECONDS", 2)
    limit_payments(world, per=None, max=MAX)
    world.contract("pay", grounded=None)
    async with AsyncExitStack() as stack:
        _, steady = await stack.enter_async_context(sayso_process(world))
        await left(steady)
        process, shaky = await stack.enter_async_context(sayso_process(world, die_at))
        await left(shaky)
        users = [User(id=f"user{n}", roles=("customer",)) for n in range(50)]
        agents = [await stack.enter_async_context(gateway(steady, user)) for user in users[:20]]

        async def call(agent):
            result = await agent.call("bank__pay", payee_id="payee_rent", cents=CENTS)
            return run_of(result)

        async def start(user):
            with suppress(httpx2.TransportError):  # Its server may have been killed by now.
                await shaky.named(user.id, *user.roles).start(pay(CENTS))

        await asyncio.gather(*map(call, agents), *map(start, users[20:]))
        if die_at:
            await assert_killed(process)
        auditor = steady.named("auditor", "auditor")
        listed = (await auditor.json("GET", "/v1/runs", params={"limit": 100}))["items"]
        runs = [await auditor.settled(each) for each in listed]
        in_doubt = [run for run in runs if run["waiting"]]
        assert {run["failure_class"] for run in runs} == {None, "over_budget"}
        assert paid(world) + CENTS * len(in_doubt) == MAX - await left(steady) == 4800
        assert die_at or (len(runs), in_doubt) == (50, [])
