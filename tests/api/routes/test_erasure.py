"""Erasing a user's data, and removing runs that are past the retention."""

import time
from types import SimpleNamespace

import pytest

from sayso.runtime import retention
from tests.support.bank import until
from tests.support.journals import files, sql
from tests.support.world import PAY

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


async def test_a_user_erases_their_own_data_once_their_runs_have_ended(world):
    async with world.serving() as ann:
        leaver = ann.named("the leaver", "customer")
        kept = await ann.run('answer("hi")')
        await leaver.run("remember(size=9)")
        run = await leaver.run(PAY)
        refused = await leaver.request("DELETE", "/v1/me/data")
        assert (refused.status_code, run["id"] in refused.json()["detail"]) == (409, True)
        await leaver.decide(run)
        assert (await leaver.request("DELETE", "/v1/me/data")).status_code == 204
        assert b"the leaver" not in files(world.settings.data_dir)
        for viewer in (leaver, ann.named("cy", "auditor")):
            assert (await viewer.request("GET", f"/v1/runs/{run['id']}")).status_code == 404
        assert (await leaver.json("GET", "/v1/conversations"))["items"] == []
        again = await leaver.run('answer(str(memory.get("size")))')
        assert again["answer"] == "None"
        assert await ann.get(kept) == kept


async def test_a_server_keeps_to_its_retention(world, monkeypatch):
    world.configuration["retention"] = "30 days"
    world.contract("pay", settle=None)
    async with world.serving() as ann:
        await ann.run('answer("hi")')
        waiting = await ann.run(PAY)
        world.bank.arm("pay", "lie")
        doubtful = await ann.decide(await ann.decide(await ann.run(PAY)), "reject")
        assert doubtful["outcome"] == "UNKNOWN"
    monkeypatch.setattr(retention, "time", SimpleNamespace(time=lambda: time.time() + 31 * 86_400))
    async with world.serving() as ann:
        await until(lambda: sql(world.settings.database, "SELECT 1 FROM tombstones"))
        left = {run["id"] for run in (await ann.json("GET", "/v1/runs"))["items"]}
    assert left == {waiting["id"], doubtful["id"]}
