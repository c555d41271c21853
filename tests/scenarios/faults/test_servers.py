"""Servers, in processes of their own, that die, restart and forget."""

import os
import signal

import pytest

from tests.support.bank import until
from tests.support.run_fields import outcome_or_wait, recoveries, verdicts
from tests.support.world import PAY

pytestmark = pytest.mark.anyio


def exists(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.mark.slow
async def test_an_http_server_forgets_its_session_during_a_wait(world):
    world.contract(
        "pay", before=None, require=None, after=None, ensure=None, find=None, settle=None
    )
    with world.bank.http(sessions=True) as served:
        world.agent = {"url": served.url}
        async with world.serving() as ann:
            asked = await ann.run(PAY)
            served.kill()
            served.start()
            run = await ann.decide(asked)  # With no read first, the write meets the dead session.
    assert (run["status"], len(world.bank.calls())) == ("finished", 1)
    assert len(world.bank.payments()) == 1


@pytest.mark.slow
async def test_an_http_server_dies_in_mid_call_and_the_write_is_found_when_it_is_back(world):
    world.contract("pay", approval=[])
    world.bank.arm("pay", "hold_after")
    with world.bank.http() as served:
        world.agent = {"url": served.url}
        async with world.serving() as ann:
            run = await ann.start(PAY)
            await world.bank.held("pay")
            served.kill()
            await ann.stream(run, until="recovery")
            meanwhile = await ann.get(run)
            served.start()
            run = await ann.finished(run)
    assert (meanwhile["outcome"], verdicts(meanwhile)) == (None, ["UNKNOWN"])
    assert (run["outcome"], len(world.bank.calls("pay"))) == ("VERIFIED_SUCCESS", 1)


@pytest.mark.slow
async def test_a_write_that_never_left_is_tried_again_and_is_not_in_doubt(world):
    world.contract(
        "pay", before=None, require=None, after=None, ensure=None, find=None, settle=None
    )
    with world.bank.http() as served:
        world.agent = {"url": served.url}
        async with world.serving() as ann:
            asked = await ann.run(PAY)
            served.kill()
            run = await ann.decide(asked)
            assert await recoveries(ann, run) == [("transit", "retry")] * 3 + [("transit", "stop")]
    assert (outcome_or_wait(run), run["effects"]) == ("EXECUTION_BLOCKED", [])


async def test_a_stdio_server_that_exits_between_runs_is_replaced_and_none_is_left(world):
    world.agent = world.bank.stdio()
    async with world.serving() as ann:
        first = await ann.run("bank.deposit(cents=1)")
        child = world.bank.calls()[0]["pid"]
        os.kill(child, signal.SIGKILL)
        await until(lambda: not exists(child))
        second = await ann.run("bank.deposit(cents=2)")
    assert [first["outcome"], second["outcome"]] == ["VERIFIED_SUCCESS"] * 2
    assert [exists(call["pid"]) for call in world.bank.calls("deposit")] == [False, False]
