"""Instants in contracts, and `now` in contracts and plans."""

from datetime import UTC, datetime, timedelta

import pytest

from sayso.runtime.engine.clock import Clock
from tests.support import office

pytestmark = pytest.mark.anyio

WITHIN_30_DAYS = {"it is within 30 days": "now < instant(args.start) <= now + days(30)"}


def book(**ahead):
    start = (datetime.now(UTC) + timedelta(**ahead)).isoformat(timespec="seconds")
    return f'office.book(room="a", start="{start}")'


@pytest.fixture
def skip(monkeypatch):
    wall = Clock.wall
    return lambda hours: monkeypatch.setattr(Clock, "wall", lambda self: wall(self) + hours * 3600)


async def test_a_booking_that_reads_back_in_another_zone_is_verified(world):
    office.add_to(world)
    async with world.serving() as ann:
        run = await ann.run('office.book(room="a", start="2030-01-31T09:00+02:00")')
    assert (run["outcome"], office.bookings) == ("VERIFIED_SUCCESS", {"a": "2030-01-31T07:00:00Z"})


async def test_a_time_without_a_zone_gets_no_verdict(world):
    office.add_to(world)
    async with world.serving() as ann:
        run = await ann.run('office.book(room="a", start="2030-01-31T09:00")')
    assert run["waiting"]["kind"] == "in_doubt"
    assert "without a zone" in run["waiting"]["steps"][0]["reasons"][0]


async def test_within_30_days(world):
    office.add_to(world, book={"require": WITHIN_30_DAYS})
    async with world.serving() as ann:
        assert "requires that it is within 30 days" in (await ann.run(book(days=31)))["answer"]
        assert (await ann.run(book(days=29)))["outcome"] == "VERIFIED_SUCCESS"


async def test_a_requirement_is_judged_again_after_a_wait(world, skip):
    office.add_to(world, book={"require": WITHIN_30_DAYS, "approval": [{}]})
    async with world.serving() as ann:
        run = await ann.run(book(hours=1))
        skip(2)
        run = await ann.decide(run)
    assert "requires that it is within 30 days" in run["answer"]
    assert office.bookings == {}
    assert await office.replays_alike(world, run)


async def test_an_approval_covers_a_bound_now_however_late_it_comes(world, skip):
    contract = {"bind": {"start": "now"}, "summary": 'f"Book at {now}"', "approval": [{}]}
    office.add_to(world, book=contract)
    async with world.serving() as ann:
        run = await ann.run('office.book(room="a")')
        summary = run["waiting"]["steps"][0]["summary"]
        skip(2)
        assert (await ann.decide(run))["outcome"] == "VERIFIED_SUCCESS"
    assert summary == f"Book at {office.bookings['a']}"


async def test_a_plans_now_moves_on_after_a_write_and_survives_a_restart(world, skip):
    office.add_to(world, book={"approval": [{}]})
    plan = """
        began = now
        office.book(room="a", start=now + days(1))
        office.book(room="b", start=began)
        answer(f"{round((now - began) / hours(1))} {began + days(1)}")
    """
    async with world.serving() as ann:
        run = await ann.run(plan)
    shown = [step["args"]["start"] for step in run["waiting"]["steps"]]
    skip(2)
    async with world.serving() as ann:
        run = await ann.decide(run)
    assert (run["answer"], list(office.bookings.values())) == (f"2 {shown[0]}", shown)
    assert await office.replays_alike(world, run)


async def test_the_new_names_remain_free_for_variables_slots_and_agents(world):
    office.add_to(world)
    agents = world.configuration["agents"]
    agents |= dict.fromkeys(("now", "json", "sql"), agents["office"])
    world.configuration["roles"]["customer"] += ["now:*", "json:*", "sql:*"]
    slots = "bank.deposit(cents=1)\nanswer(f'{now} {days}')"
    playbook = {"patterns": ["say {now:word} {days:int}"], "plan": slots}
    world.configuration["playbooks"] = {"say": playbook}
    plan = """
        now = [now.job(name="a").state, json.job(name="a").state, sql.job(name="a").state]
        days, literal = 2, json("[1]")
        bank.deposit(cents=2)
        now.append(days(days))
        answer(f"{now} {literal}")
    """
    async with world.serving() as ann:
        assert (await ann.run(intent="say hello 3"))["answer"] == "hello 3"
        assert (await ann.run(plan))["answer"] == "[None, None, None, 'P2D'] [1]"
