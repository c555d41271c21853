"""A job that is polled with `settle: 600`."""

import anyio
import pytest

from sayso.audit.archive import open_archive
from sayso.audit.what_if import what_if
from sayso.config.loader import load_configuration
from sayso.contracts.messages import ToolReply
from sayso.core import events as e
from sayso.core.commands import CallTool, Record, Sleep
from sayso.core.decide import decide
from sayso.core.fold import apply, fold
from sayso.core.steps.tool_replies import receive
from sayso.core.writes import settle
from sayso.runtime.engine.clock import Clock
from tests.support import office
from tests.support.gateway import gateway, run_of, text_of

pytestmark = pytest.mark.anyio

EXPORT = 'office.start_job(name="export")\nanswer("Exported.")'
LOCKED = {"lock": '"jobs"'}


@pytest.fixture(autouse=True)
def _sleep_at_once(monkeypatch):
    monkeypatch.setattr(settle, "AWAKE_SECONDS", 0)


async def asleep(world, run):
    """Returns once the run has left its driver, and has an alarm."""
    while (await world.deps.store.runs.get(run["id"])).wake_at is None:  # noqa: ASYNC110
        await anyio.sleep(0.01)
    return run


@pytest.fixture
def slow_polls(monkeypatch):
    monkeypatch.setattr(settle, "MIN_POLL_SECONDS", 60)


@pytest.fixture
def skip(monkeypatch):
    """Moves the wall clock ahead, as if Sayso had been stopped for that long."""
    wall = Clock.wall
    return lambda seconds: monkeypatch.setattr(Clock, "wall", lambda self: wall(self) + seconds)


async def test_it_outlasts_the_time_limit_and_a_restart(world, slow_polls, skip):
    office.add_to(world, start_job=LOCKED)
    world.configuration["limits"] = {"seconds": 60}
    async with world.serving() as ann:
        run = await asleep(world, await ann.start(f'office.job(name="a")\n{EXPORT}'))
        assert (await ann.get(run))["status"] == "running"
    office.jobs["export"] = "done"
    skip(300)
    async with world.serving() as ann:
        run = await ann.settled(run)
        assert (run["outcome"], run["answer"]) == ("VERIFIED_SUCCESS", "Exported.")
        assert await ann.events(run, "resumed") == []
    assert office.started == ["export"]
    assert await office.replays_alike(world, run)


@pytest.mark.slow
async def test_it_fails_when_its_settle_is_over(world, slow_polls, skip):
    office.add_to(world)
    async with world.serving() as ann:
        run = await asleep(world, await ann.start(EXPORT))
    skip(601)
    async with world.serving() as ann:
        assert (await ann.settled(run))["outcome"] == "VERIFIED_FAILURE"


async def test_it_holds_no_worker_and_a_cancel_ends_it_as_unknown(world, slow_polls):
    office.add_to(world, start_job=LOCKED)
    async with world.serving(concurrency=1) as ann:
        run = await asleep(world, await ann.start(EXPORT))
        assert (await ann.run("bank.deposit(cents=1)"))["outcome"] == "VERIFIED_SUCCESS"
        await ann.json("POST", f"/v1/runs/{run['id']}/cancel")
        run = await ann.settled(run)
        assert (run["outcome"], run["effects"][0]["verdict"]) == ("UNKNOWN", "UNKNOWN")
        again = await ann.run(EXPORT)
        assert "has not settled it" in again["waiting"]["steps"][0]["reasons"][0]
    assert office.started == ["export"]
    assert await office.replays_alike(world, run)


@pytest.mark.slow
async def test_it_keeps_its_turn_under_its_lock(world):
    office.add_to(world, start_job=LOCKED)
    async with world.serving() as ann:
        first = await asleep(world, await ann.start(EXPORT))
        office.jobs["import"] = "done"
        second = await ann.start('office.start_job(name="import")')
        await ann.stream(second, until="verification")
        polls = len(await ann.events(first, "read_back"))
        while len(await ann.events(first, "read_back")) < polls + 2:  # noqa: ASYNC110
            await anyio.sleep(0.02)
        assert office.started == ["export"]
        office.jobs["export"] = "done"
        outcomes = [(await ann.settled(run))["outcome"] for run in (first, second)]
    assert outcomes == ["VERIFIED_SUCCESS"] * 2


async def test_a_job_that_has_failed_for_good_ends_the_wait(world):
    office.add_to(world)
    async with world.serving() as ann:
        run = await asleep(world, await ann.start(EXPORT))
        office.jobs["export"] = "failed"
        run = await ann.settled(run)
    assert (run["outcome"], run["failure_class"]) == ("VERIFIED_FAILURE", "write_failed")
    assert "shows that it has failed" in run["answer"]
    assert await office.replays_alike(world, run)


async def test_the_failure_of_an_earlier_job_is_not_taken_for_this_ones(world):
    office.add_to(world)
    office.jobs["export"] = "failed"
    async with world.serving() as ann:
        run = await asleep(world, await ann.start(EXPORT))
        office.jobs["export"] = "done"
        assert (await ann.settled(run))["outcome"] == "VERIFIED_SUCCESS"


@pytest.mark.slow
async def test_an_agent_is_told_to_wait_and_its_retry_joins_the_job(world, monkeypatch):
    monkeypatch.setattr("sayso.api.mcp.gateway.HOLD_SECONDS", 0.05)
    office.add_to(world)
    async with world.serving() as ann, gateway(ann) as agent:
        first = await agent.error("NOT DONE", "office__start_job", name="export")
        await asleep(world, run_of(first))
        again = await agent.error("NOT DONE", "office__start_job", name="export")
        assert run_of(again)["id"] == run_of(first)["id"]
        assert "has been sent" in text_of(again)
        office.jobs["export"] = "done"
        assert "Sayso: verified" in text_of(await agent.outcome(again))
    assert office.started == ["export"]


@pytest.mark.slow
async def test_an_hour_takes_few_read_backs(world):
    office.add_to(world, start_job={"settle": 3600})
    async with world.serving() as ann:
        run = await asleep(world, await ann.start(EXPORT))
    async with open_archive(world.settings) as archive:
        past = await archive.get(run["id"])
    last = max(each.seq for each in past.journal if isinstance(each.event, e.ReadBack))
    run = fold(past.journal[:last])
    now = run.at
    while not run.end:
        for command in decide(run, past.rulebooks, now):
            match command:
                case Sleep(until) if run.is_asleep:
                    now, events = until, []
                case CallTool(called):
                    events = [called, *receive(command, ToolReply("ok", '{"state": "running"}'), 0)]
                case _:
                    events = [command.event] if isinstance(command, Record) else []
            for event in events:
                apply(run, e.LoggedEvent(run.seq + 1, now, event))
    read_backs = sum(isinstance(each.event, e.ReadBack) for each in run.journal)
    print(read_backs, run.seq)
    assert (run.end.outcome, round(now - run.began, -2)) == ("VERIFIED_FAILURE", 3600)
    assert 60 < read_backs < 90


@pytest.mark.slow
async def test_what_if_runs_through_a_sleep(world):
    office.add_to(world, start_job=LOCKED)
    async with world.serving() as ann:
        run = await asleep(world, await ann.start(EXPORT))
        office.jobs["export"] = "done"
        await ann.settled(run)
    async with open_archive(world.settings) as archive:
        past = await archive.get(run["id"])
    office.add_to(world, start_job=LOCKED | {"ensure": 'after.state == "published"'})
    world.save()
    found = await what_if(past, load_configuration(world.settings.config))
    assert [each.rule for each in found.differences] == ["ensure"]
