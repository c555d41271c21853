import asyncio
import os

import pytest

from sayso.cli.data_folder import DataFolder
from sayso.cli.errors import CommandError
from sayso.cli.server import on_demand
from sayso.cli.server.on_demand import as_client, ensure_server, until_unneeded

pytestmark = pytest.mark.anyio


@pytest.fixture
def folder(world, monkeypatch):
    monkeypatch.setattr(on_demand, "_POLL_SECONDS", 0)
    world.save()
    return DataFolder(world.settings)


async def is_running(task):
    for _ in range(10):
        await asyncio.sleep(0)
    return not task.done()


async def test_it_stays_for_a_client_and_then_for_an_unfinished_run(folder, monkeypatch):
    monkeypatch.setattr(on_demand, "IDLE_SECONDS", 0)
    runs = []

    async def is_busy():
        return bool(runs)

    with as_client(folder):
        server = asyncio.create_task(until_unneeded(folder, is_busy))
        assert await is_running(server)
        runs.append("waiting")
    assert await is_running(server)
    runs.clear()
    await server


async def test_an_edited_configuration_ends_it_once_its_clients_have_gone(folder):
    with as_client(folder):
        server = asyncio.create_task(until_unneeded(folder, None))
        assert await is_running(server)
        os.utime(folder.settings.config, (0, 0))
        assert await is_running(server)
    assert not await is_running(server)
    await server


@pytest.mark.slow
def test_a_server_that_cannot_start_says_why(folder):
    folder.settings.config.write_text("agent: {}")
    with as_client(folder), pytest.raises(CommandError, match=r"sayso\.yaml:1: .*no such key"):
        ensure_server(folder)
