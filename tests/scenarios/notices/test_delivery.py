"""Notices are delivered at least once, whatever the receiver or Sayso goes through."""

import asyncio
import logging
from dataclasses import replace

import pytest
from sqlalchemy import select

from sayso.contracts.notify import Receiver
from sayso.runtime.notices import delivery, notifier
from sayso.runtime.retention import expire
from sayso.store.db import tables
from tests.support.process import CrashPoint, assert_killed, sayso_process
from tests.support.receiver import URL_TOKEN, types
from tests.support.world import PAY

pytestmark = pytest.mark.anyio

INVALID = "bank.nothing()"


async def pending(world):
    return await world.deps.store.database.execute(select(tables.notices))


def reconfigure(world, *entries):
    generations, notify = world.deps.generations, tuple(Receiver(**each) for each in entries)
    configuration = world.deps.configuration.model_copy(update={"notify": notify})
    generations.replace(generations.hold(replace(generations.current, configuration=configuration)))


def metrics(world):
    return world.service.metrics.exposition().decode()


async def test_a_notice_is_sent_again_with_the_same_id(world, hook, caplog):
    caplog.set_level(logging.INFO, "sayso")
    world.configuration["notify"], hook.status = [hook.entry(name="ops")], 500
    async with world.serving() as ann:
        await ann.run(PAY)
        await hook.until(lambda: len(hook.requests) >= 3)
        await world.service.notifier.sweep()
        assert 'sayso_notice_delay_seconds{receiver="ops"} 0.0\n' not in metrics(world)
        assert 'sayso_notice_delay_seconds{receiver="ops"}' in metrics(world)
        hook.status = 200
        while await pending(world):
            await hook.got(1)

    assert all(each == hook.accepted[0] for each in hook.requests)
    assert 'sayso_notices_total{receiver="ops",result="delivered"} 1.0' in metrics(world)
    assert caplog.text.count("did not reach ops, and will be sent again: it answered HTTP 500") == 1
    assert URL_TOKEN not in caplog.text + metrics(world)


async def test_a_redirect_is_not_followed_and_retry_after_is_obeyed(world, hook, other_hook):
    hook.status, hook.headers = 307, {"Location": other_hook.url}
    world.configuration["notify"] = [hook.entry()]
    async with world.serving() as ann:
        await ann.run(PAY)
        await hook.until(lambda: len(hook.requests) >= 2)
        hook.status, hook.headers = 429, {"Retry-After": "900"}
        while True:
            [row] = await pending(world)
            if row.due_at > row.at + 899:
                break
    assert not other_hook.requests


async def test_a_receiver_that_hangs_delays_no_run_and_no_other_receiver(world, hook, other_hook):
    world.configuration["notify"] = [hook.entry(), other_hook.entry()]
    hook.answering.clear()
    async with world.serving() as ann:
        await asyncio.gather(*(ann.run(INVALID) for _ in range(20)))
        await other_hook.got(20)
        assert len(hook.requests) <= delivery.MAX_IN_FLIGHT
        assert not hook.accepted
        hook.answering.set()
        await hook.got(20)


async def test_reordering_the_receivers_loses_and_repeats_nothing(world, hook, other_hook):
    world.configuration["notify"], hook.status = [hook.entry(), other_hook.entry()], 503
    async with world.serving() as ann:
        await ann.run(PAY)
        while [row.failures > 0 for row in await pending(world)] != [True]:
            pass
    world.configuration["notify"].reverse()
    hook.status = 200
    async with world.serving():
        await hook.got(1)
    assert len(hook.accepted) == len(other_hook.requests) == 1


async def test_a_reload_that_adds_a_receiver_repeats_no_notice_in_flight(world, hook, other_hook):
    world.configuration["notify"] = [hook.entry()]
    hook.answering.clear()
    async with world.serving() as ann:
        await ann.run(PAY)
        await hook.until(lambda: hook.requests)
        reconfigure(world, other_hook.entry(), hook.entry(events=["waiting"]))
        await ann.run(INVALID)
        await other_hook.got(1)
        hook.answering.set()
    assert (types(hook.requests), types(other_hook.requests)) == (["run.waiting"], ["run.failed"])


async def test_a_named_receiver_keeps_its_notices_at_a_new_url(world, hook, other_hook):
    world.configuration["notify"], hook.status = [hook.entry(name="ops")], 404
    async with world.serving() as ann:
        run = await ann.run(PAY)
        while not (await pending(world))[0].failures:
            pass
        reconfigure(world, other_hook.entry(name="ops"))
        [notice] = await other_hook.got(1)
    assert (notice["id"], notice["data"]["run_id"]) == (hook.requests[0]["id"], run["id"])


async def test_an_old_notice_is_given_up_and_counted(world, hook, monkeypatch):
    world.configuration["notify"], hook.status = [hook.entry()], 500
    async with world.serving() as ann:
        await ann.run(PAY)
        await world.service.notifier.sweep()
        assert await pending(world)
        monkeypatch.setattr(notifier, "GIVE_UP_SECONDS", 0)
        await world.service.notifier.sweep()
        assert not await pending(world)
    assert 'sayso_notices_total{receiver="webhook 1",result="dropped"} 1.0' in metrics(world)
    assert 'sayso_notice_delay_seconds{receiver="webhook 1"} 0.0' in metrics(world)


async def test_erasure_and_retention_remove_pending_notices(world, hook):
    world.configuration["notify"], hook.status = [hook.entry()], 500
    async with world.serving() as ann:
        await ann.run(INVALID)
        kept = await ann.named("bo", "customer").run(INVALID)
        assert (await ann.request("DELETE", "/v1/me/data")).is_success
        assert [row.run_id for row in await pending(world)] == [kept["id"]]
        assert await expire(world.deps.store, before=2e10) == 1
        assert not await pending(world)


@pytest.mark.slow
async def test_every_notice_arrives_through_an_outage_and_kills(world, bank_process, hook):
    world.configuration["notify"] = [hook.entry(events=["waiting", "decided", "finished"])]
    hook.status = 503
    async with sayso_process(world, CrashPoint("committed", "waiting", 4)) as (process, ann):
        runs = [await ann.run(PAY) for _ in range(3)]
        await ann.decide(runs[0], "reject")
        await asyncio.gather(ann.start(PAY), return_exceptions=True)
        await assert_killed(process)  # Just after a commit, before its notice could be sent.

    hook.answering.clear()
    tried = len(hook.requests)
    async with sayso_process(world):  # This one dies with notices in flight.
        await hook.until(lambda: len(hook.requests) > tried)
    hook.answering.set()

    async with sayso_process(world) as (_, ann):
        await ann.decide(runs[1])
        hook.accepted.clear()
        hook.status = 200
        await hook.until(lambda: len({each["id"] for each in hook.accepted}) == 8)

    distinct = {each["id"]: each for each in hook.accepted}
    assert sorted(types(distinct.values())) == [
        *["run.decided"] * 2,
        *["run.finished"] * 2,
        *["run.waiting"] * 4,
    ]
    assert all(each == distinct[each["id"]] for each in hook.requests)


@pytest.mark.postgresql
async def test_replicas_share_the_work_and_send_each_notice_once(world, hook):
    world.configuration["notify"] = [hook.entry(events=["waiting", "decided", "finished"])]

    async def reject(starter, decider):
        await decider.decide(run := await starter.run(PAY), "reject")
        return run

    async with world.serving() as one, world.serving() as two:
        runs = await asyncio.gather(*(reject(*pair) for pair in [(one, two), (two, one)] * 10))
        await hook.got(60)

    for run in runs:
        assert types(hook.requests, run) == ["run.waiting", "run.decided", "run.finished"]
