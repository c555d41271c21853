"""The crash and cluster tests share one bank, so it must carry nothing from test to test."""

import asyncio

import pytest
from mcp import Client

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.mark.parametrize("hold", ["hold_before", "hold_after"])
async def test_emptying_it_ends_the_calls_that_are_still_held(world, hold):
    bank = world.bank
    bank.arm("deposit", hold)
    async with Client(world.agent["url"]) as client:
        call = asyncio.create_task(client.call_tool("deposit", {"owner": "ann", "cents": 1}))
        await bank.held("deposit")
        await bank.empty()
        assert not (await call).is_error
    assert (bank.calls(), bank.account("ann")["balance_cents"]) == ([], 100_000)
