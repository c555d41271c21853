"""Someone sets the wall clock while a write is being settled."""

import time

import pytest

from sayso.runtime.engine import runner
from tests.support.run_fields import outcome_or_wait, verdicts
from tests.support.world import PAY

pytestmark = pytest.mark.anyio

HOUR = 3600


@pytest.fixture
def set_clock(world, monkeypatch):
    world.contract("pay", approval=[])
    monkeypatch.setattr(runner, "MAX_POLL_SECONDS", 0.1)
    now = time.time
    return lambda by: monkeypatch.setattr(time, "time", lambda: now() + by)


@pytest.mark.parametrize("cancelled", [False, True])
async def test_after_a_jump_back_a_write_still_settles(world, set_clock, cancelled):
    world.bank.arm("pay", "lie")
    world.bank.arm("account", "hold_after", skip=1)
    async with world.serving() as ann:
        run = await ann.start(PAY)
        await world.bank.held("account")
        set_clock(-HOUR)
        world.bank.release()
        if cancelled:
            await ann.json("POST", f"/v1/runs/{run['id']}/cancel")
        run = await ann.settled(run)
    assert (run["status"], verdicts(run)) == ("finished", ["FAIL"])


async def test_after_a_jump_back_a_write_in_doubt_is_still_read_back(world, set_clock, time_out):
    world.bank.arm("pay", "hold_before")
    time_out("pay")
    async with world.serving() as ann:
        run = await ann.run(PAY)
        assert outcome_or_wait(run) == "in_doubt"
        set_clock(-HOUR)
        await world.bank.arrived("account", len(world.bank.calls("account")) + 1)
        world.bank.release()
        assert (await ann.finished(run))["outcome"] == "VERIFIED_SUCCESS"


async def test_after_a_jump_forward_a_run_does_not_run_out_of_time(world, set_clock):
    world.bank.arm("pay", "hold_after")
    async with world.serving() as ann:
        run = await ann.start(PAY)
        await world.bank.held("pay")
        set_clock(HOUR / 2)
        world.bank.release()
        assert (await ann.settled(run))["outcome"] == "VERIFIED_SUCCESS"


async def test_after_a_jump_forward_a_write_keeps_its_time_to_settle(world, set_clock):
    world.contract("set_limit", settle=600)
    world.bank.arm("set_limit", "lie")
    async with world.serving() as ann:
        run = await ann.start("bank.set_limit(cents=7)")
        await world.bank.arrived("account", 2)
        set_clock(HOUR / 2)
        await world.bank.arrived("account", len(world.bank.calls("account")) + 2)
        world.bank.update("ann", limit_cents=7)
        assert (await ann.settled(run))["outcome"] == "VERIFIED_SUCCESS"
