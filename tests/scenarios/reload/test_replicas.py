"""Replicas reload together or not at all, and one that was away catches up."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from sayso.runtime.bootstrap import open_service
from sayso.runtime.reload import coordinator, follower
from sayso.runtime.reload.roster import Roster
from sayso.store.errors import Unavailable
from tests.support.bank import until
from tests.support.reloading import MANAGER_ONLY, reload, reloaded, statuses
from tests.support.world import PAY

pytestmark = [pytest.mark.anyio, pytest.mark.postgresql]


@pytest.fixture(autouse=True)
def _quick_polls(monkeypatch):
    monkeypatch.setattr(follower, "IDLE_POLL_SECONDS", 0.05)


@asynccontextmanager
async def other_replica(world):
    """Yields its service, and a function that copies the world's file to its own."""
    path = world.folder / "other.yaml"

    def copy():
        world.save()
        path.write_bytes(world.settings.config.read_bytes())

    copy()
    async with open_service(world.settings.model_copy(update={"config": path})) as service:
        yield service, copy


async def test_none_reloads_while_a_file_differs_or_is_bad(world):
    async with world.serving() as ann, other_replica(world) as (other, copy):
        world.configuration["examples"] = ["new"]
        world.save()
        report = await reload(ann)
        assert (report["applied"], statuses(report)) == (False, ["differs", "ready"])
        assert [p["changes"] for p in report["processes"] if p["status"] == "differs"] == [[]]
        (world.folder / "other.yaml").write_text("")
        assert statuses(await reload(ann)) == ["failed", "ready"]
        assert world.service.configuration.examples == other.configuration.examples == ()

        copy()
        reports = await asyncio.gather(world.service.reloads.reload(), other.reloads.reload())
        found = sorted(statuses(each.model_dump()) for each in reports)
        assert found == [["reloaded"] * 2, ["unchanged"] * 2]
        assert world.service.configuration.examples == other.configuration.examples == ("new",)


async def test_a_worker_that_was_cut_off_is_named_and_reloads_before_it_drives(world, monkeypatch):
    monkeypatch.setattr(coordinator, "ANSWER_SECONDS", 1)
    monkeypatch.setattr(follower, "FRESH_SECONDS", 0.3)
    cut_off, update = [], Roster.update

    async def unless_cut_off(roster, change):
        if roster._records in cut_off:
            raise Unavailable("The database is out of reach.")
        return await update(roster, change)

    monkeypatch.setattr(Roster, "update", unless_cut_off)
    async with world.serving(concurrency=0) as ann, other_replica(world) as (worker, copy):
        cut_off.append(worker._deps.store.agent_records)
        world.contract("pay", approval=MANAGER_ONLY)
        copy()
        assert statuses(await reloaded(world, ann)) == ["no_answer", "reloaded"]
        run = await ann.start(PAY)
        await until(lambda: worker._runner._worker._supervisor.runs)
        cut_off.clear()
        assert (await ann.settled(run))["waiting"]["by"] == "payments:approve"
        assert len(await ann.events(run, "waiting")) == 1


async def test_a_replica_that_read_its_file_before_a_reload_catches_up(world, monkeypatch):
    async with world.serving() as ann:
        join = follower.Follower._join

        async def reload_first(joining):
            world.configuration["examples"] = ["new"]
            assert statuses(await reloaded(world, ann)) == ["reloaded"]
            await join(joining)

        monkeypatch.setattr(follower.Follower, "_join", reload_first)
        async with open_service(world.settings) as late:
            assert late.configuration.examples == ("new",)
