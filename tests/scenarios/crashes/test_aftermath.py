"""What the next process says and does about work that a killed one left behind."""

from contextlib import suppress

import httpx2
import pytest

from tests.support.process import CrashPoint, assert_killed, sayso_process
from tests.support.run_fields import outcome_or_wait, verdicts
from tests.support.world import PAY

pytestmark = pytest.mark.anyio


async def killed_at_the_hold(world, plan, tool, hold):
    world.contract("pay", approval=[])
    world.bank.arm(tool, hold)
    async with sayso_process(world) as (_, ann):
        run = await ann.start(plan)
        await world.bank.held(tool)
    return run


async def killed_at(world, point, act):
    async with sayso_process(world, die_at=point) as (process, ann):
        with suppress(httpx2.TransportError):
            await act(ann)
        await assert_killed(process)


async def test_an_unrecorded_effect_is_called_neither_success_nor_cancelled_meanwhile(world):
    run = await killed_at_the_hold(world, PAY, "pay", "hold_after")
    world.bank.arm("account", "hold_before")
    async with sayso_process(world) as (_, ann):
        await world.bank.held("account")
        auditor = ann.named("al", "auditor")
        for seen in await ann.json("POST", f"/v1/runs/{run['id']}/cancel"), await auditor.get(run):
            assert (seen["outcome"], seen["verdict"], verdicts(seen)) == (None, None, ["UNKNOWN"])
        assert not {"effect", "complete"} & {each["event"] for each in await auditor.events(run)}
        world.bank.release()
        run = await ann.finished(run)
    assert verdicts(run) == ["PASS"]
    assert "Took effect" in run["answer"]
    assert len(world.bank.calls("pay")) == len(world.bank.payments()) == 1


@pytest.mark.slow
async def test_a_write_that_lands_after_the_restart_is_found_and_not_sent_again(world):
    run = await killed_at_the_hold(world, PAY, "pay", "hold_before")
    async with sayso_process(world) as (_, ann):
        assert outcome_or_wait(await ann.settled(run)) == "in_doubt"
        world.bank.release()
        assert (await ann.finished(run))["outcome"] == "VERIFIED_SUCCESS"
    assert len(world.bank.calls("pay")) == len(world.bank.payments()) == 1


@pytest.mark.slow
async def test_an_idempotent_write_is_sent_again_with_nobody_asked(world):
    run = await killed_at_the_hold(world, "bank.set_limit(cents=7)", "set_limit", "hold_before")
    async with sayso_process(world) as (_, ann):
        assert (await ann.settled(run))["outcome"] == "VERIFIED_SUCCESS"
    assert len(world.bank.calls("set_limit")) == 2


@pytest.mark.slow
async def test_a_lock_ends_with_its_holders_crash(world):
    run = await killed_at_the_hold(world, "bank.deposit(cents=500)", "deposit", "hold_before")
    async with sayso_process(world) as (_, ann):
        other = await ann.run("bank.deposit(cents=200)\nbank.deposit(cents=300)")
        run = await ann.decide(await ann.settled(run), "reject")
    assert (other["outcome"], run["outcome"]) == ("VERIFIED_SUCCESS", "UNKNOWN")


@pytest.mark.slow
async def test_a_rejection_outlives_a_kill(world):
    async with sayso_process(world) as (_, ann):
        asked = await ann.run(PAY)
    await killed_at(
        world, CrashPoint("committed", "decision"), lambda ann: ann.decide(asked, "reject")
    )
    async with sayso_process(world) as (_, ann):
        assert (await ann.post_decision(asked, "approve")).status_code == 409
        assert (await ann.settled(asked))["outcome"] == "REJECTED"
    assert world.bank.calls("pay") == []


@pytest.mark.slow
async def test_one_did_not_happen_allows_one_more_call_even_across_a_kill(world):
    world.contract("pay", approval=[], settle=None)
    world.bank.arm("pay", "error")
    async with sayso_process(world) as (_, ann):
        run = await ann.run(PAY)
    world.bank.arm("pay", "hold_before")
    async with sayso_process(world) as (_, ann):
        await ann.post_decision(run, "did_not_happen")
        await world.bank.held("pay")
    async with sayso_process(world) as (_, ann):
        assert outcome_or_wait(await ann.settled(run)) == "in_doubt"
    assert len(world.bank.calls("pay")) == 2


async def killed_with_its_plan_committed(world, start):
    """Commits the plan before the kill, since a later commit would reset the crash count."""
    world.bank.arm("account", "hold_before")
    async with sayso_process(world) as (_, ann):
        run = await start(ann)
        await ann.stream(run, until="plan")
        await world.bank.held("account")
    world.bank.release()
    return run


async def assert_two_more_crashes_end_the_run(world, run):
    poison = CrashPoint("recorded", "tool_result")
    for _ in range(2):
        async with sayso_process(world, die_at=poison) as (process, _):
            await assert_killed(process)
    async with sayso_process(world, die_at=poison) as (_, ann):
        run = await ann.settled(run)
    assert (run["outcome"], run["failure_class"]) == ("EXECUTION_BLOCKED", "crash_loop")


@pytest.mark.slow
async def test_a_run_that_kills_three_processes_is_ended(world):
    run = await killed_with_its_plan_committed(world, lambda ann: ann.start(PAY))
    await assert_two_more_crashes_end_the_run(world, run)


@pytest.mark.slow
async def test_progress_resets_the_crash_count(world):
    async def the_run(ann):
        (run,) = (await ann.json("GET", "/v1/runs"))["items"]
        return run

    await killed_at(world, CrashPoint("recorded", "plan"), lambda ann: ann.start(PAY))
    await assert_two_more_crashes_end_the_run(
        world, await killed_with_its_plan_committed(world, the_run)
    )
