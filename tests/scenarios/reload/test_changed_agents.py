"""Agents that a reload keeps, adds, changes and removes."""

import json
import os

import pytest

from tests.support.bank import until
from tests.support.oauth_server import WHO, protected_server
from tests.support.recording_service import RecordingService, document
from tests.support.reloading import assert_replays, reloaded

pytestmark = pytest.mark.anyio


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


async def pid_of_the_bank(world, ann):
    assert (await ann.run("bank.account()"))["outcome"] == "ANSWERED"
    return world.bank.calls()[-1]["pid"]


@pytest.mark.slow
async def test_a_process_is_kept_until_it_changes_and_has_finished_its_calls(world):
    world.agent = world.bank.stdio()
    async with world.serving() as ann:
        first = await pid_of_the_bank(world, ann)
        del world.tools["set_limit"]
        await reloaded(world, ann)
        assert await pid_of_the_bank(world, ann) == first

        world.bank.arm("deposit", "hold_after")
        run = await ann.start("bank.deposit(cents=5)")
        await world.bank.held("deposit")
        world.agent["env"]["TZ"] = "UTC"
        await reloaded(world, ann)
        second = await pid_of_the_bank(world, ann)
        assert (second != first, is_alive(first)) == (True, True)

        world.settings.config.write_text(json.dumps({"roles": world.configuration["roles"]}))
        world.save = lambda: None
        await reloaded(world, ann)
        await until(lambda: not is_alive(second))
        world.bank.release()
        run = await ann.settled(run)
        assert [each["verdict"] for each in run["effects"]] == ["PASS"]
        assert world.bank.calls()[-1] | {"args": 0} == {"tool": "account", "args": 0, "pid": first}
        await until(lambda: not is_alive(first))
        await assert_replays(world.deps.store, run)


async def test_an_added_agent_that_is_down_is_only_a_warning(world):
    async with world.serving() as ann:
        down = {"python": "gone:server", "tools": {"look": {"effect": "read"}}}
        world.configuration["agents"] = {"other": down}
        [process] = (await reloaded(world, ann))["processes"]
        assert process["changes"] == ["added agents.other"]
        assert process["warnings"][0].startswith("Agent other is down")


async def test_a_rest_agent_is_added_and_gets_another_tool(world):
    paths = {f"/{name}": {"get": {"operationId": name}} for name in ("one", "two")}
    (world.folder / "api.json").write_text(json.dumps(document(paths)))
    world.configuration["roles"]["customer"].append("api:read")
    async with RecordingService(world.folder).serving() as service, world.serving() as ann:
        agent = {"openapi": "api.json", "url": service.url, "tools": {}}
        world.configuration["agents"] = {"api": agent}
        for name in "one", "two":
            agent["tools"][name] = {"effect": "read"}
            await reloaded(world, ann)
            assert (await ann.run(f"api.{name}()"))["outcome"] == "ANSWERED"
        assert [request.target for request in service.requests] == ["/one", "/two"]


async def test_peoples_accounts_outlast_reloads(world):
    async with protected_server() as notes, world.serving() as ann:
        agent = notes.configure(world)
        await reloaded(world, ann)
        run = await ann.run(WHO)
        await notes.connect(ann, "ann@notes")
        assert (await ann.finished(run))["outcome"] == "ANSWERED"
        for change in {"trusted": False}, {"max_in_flight": 3}:
            agent |= change
            await reloaded(world, ann)
            assert (await ann.run(WHO))["outcome"] == "ANSWERED"

        waiting = await ann.named("bo", "customer").run(WHO)
        del world.configuration["agents"]["notes"]
        await reloaded(world, ann)
        assert (await ann.named("bo", "customer").settled(waiting))["outcome"] == "PLAN_INVALID"
        assert (await ann.json("GET", "/v1/connections"))["items"] == []
