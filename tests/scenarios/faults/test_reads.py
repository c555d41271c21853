"""Reads that fail: retry, then fallback, and a breaker in front of the agent."""

import pytest

from tests.support.run_fields import recoveries
from tests.support.world import OWNED

pytestmark = pytest.mark.anyio

BALANCE = "answer(str(bank.account().balance_cents))"


def mirrored(world):
    tools = {"account": {"effect": "read", "permission": "bank:read", "bind": OWNED}}
    world.configuration["agents"] = {"mirror": {**world.agent, "trusted": True, "tools": tools}}
    world.contract("account", fallback="mirror.account()")


async def test_a_read_lost_in_transit_is_tried_again(world, time_out):
    world.bank.arm("account", "hold_before")
    time_out("account")
    async with world.serving() as ann:
        run = await ann.run(BALANCE)
        world.bank.release()
        assert await recoveries(ann, run) == [("transit", "retry")]
    assert (run["outcome"], run["answer"]) == ("ANSWERED", "100000")


async def test_an_error_is_an_answer_so_neither_retry_nor_fallback_follows(world):
    mirrored(world)
    world.bank.arm("account", "error")
    async with world.serving() as ann:
        run = await ann.run(BALANCE)
    assert (run["outcome"], run["failure_class"]) == ("EXECUTION_BLOCKED", "tool_error")
    assert len(world.bank.calls()) == 1


@pytest.mark.slow
async def test_the_fallback_serves_once_retries_are_spent(world, time_out):
    mirrored(world)
    world.bank.arm("account", "hold_before", times=4)
    time_out("account", times=4)
    async with world.serving() as ann:
        run = await ann.run(BALANCE)
        world.bank.release()
        assert await recoveries(ann, run) == [("transit", "retry")] * 3 + [("transit", "fallback")]
        assert (await ann.events(run, "tool_call"))[-1]["tool"] == "mirror.account"
    assert (run["outcome"], run["answer"]) == ("ANSWERED", "100000")


@pytest.mark.slow
async def test_the_breaker_spares_a_failing_agent_and_closes_once_it_is_well(world, time_out):
    async def breaker():
        return (await ann.json("GET", "/v1/agents"))["items"][0]["breaker"]

    world.agent["max_in_flight"] = 1  # Calls that are lost together count as one failure.
    world.bank.arm("account", "hold_before", times=100)
    time_out("account", times=100)
    async with world.serving() as ann:
        run = await ann.run("answer(str(len([bank.account() for _ in range(6)])))")
        tripped, arrived = await breaker(), len(world.bank.calls())
        time_out("account", times=0)
        world.bank.disarm()
        world.bank.release()
        assert (run["outcome"], run["failure_class"]) == ("EXECUTION_BLOCKED", "transit")
        assert tripped != "closed"
        assert arrived <= run["usage"]["all_calls"] / 2
        assert (await ann.run(BALANCE))["outcome"] == "ANSWERED"
        assert await breaker() == "closed"
