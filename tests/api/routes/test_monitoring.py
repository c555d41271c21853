"""/readyz notices a frozen agent and a database that takes no writes, and recovers."""

import asyncio
import os
import resource
import signal
from contextlib import contextmanager
from functools import partial

import anyio
import pytest
from sqlalchemy import text

from sayso.agents.supervisor import Timing

pytestmark = pytest.mark.anyio

BALANCE = 'answer(f"{bank.account().balance_cents}")'


async def wait_for_readiness(client, expected):
    with anyio.fail_after(20):
        while True:
            answer = await client.http.get("/readyz")
            if expected in (answer.status_code, answer.json()["status"]):
                return
            await asyncio.sleep(0.02)


@contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_a_frozen_agent_is_noticed_idle_or_busy(world, request, monkeypatch, transport):
    monkeypatch.setattr("sayso.agents.agents.Timing", partial(Timing, check_every=0.1, overdue=0.2))
    if transport == "http":
        request.getfixturevalue("bank_process")
    else:
        world.agent = world.bank.stdio()
    async with world.serving() as ann:
        await ann.run(BALANCE)
        pid = world.bank.calls()[0]["pid"]
        with frozen(pid):
            await wait_for_readiness(ann, "degraded")
        await wait_for_readiness(ann, "ok")

        world.bank.arm("account", "hold_before")
        first = await ann.start(BALANCE)
        await world.bank.held("account")
        with frozen(pid):
            await wait_for_readiness(ann, "degraded")
            second = await ann.start(BALANCE)  # It may only be busy, so it is still called.
            world.bank.release()
        assert [(await ann.settled(run))["answer"] for run in (first, second)] == ["100000"] * 2
        await wait_for_readiness(ann, "ok")


@contextmanager
def files_cannot_grow_beyond(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


async def test_a_database_that_takes_no_writes_is_not_ready(world, database_url, monkeypatch):
    monkeypatch.setattr("sayso.store.db.write_probe.REUSE_SECONDS", 0.05)
    async with world.serving() as ann:
        await wait_for_readiness(ann, "ok")
        database = world.deps.store.database
        if database_url:
            name = database_url.partition("?")[0].rpartition("/")[2]
            await set_read_only(database, name, "on")
            await wait_for_readiness(ann, 503)
            await set_read_only(database, name, "off")
        else:
            log = world.settings.data_dir / "sayso.db-wal"
            with files_cannot_grow_beyond(log.stat().st_size):
                await wait_for_readiness(ann, 503)
        await wait_for_readiness(ann, "ok")
        assert (await ann.run(BALANCE))["answer"] == "100000"


async def set_read_only(database, name, value):
    def alter(connection):
        connection.execute(text("SET TRANSACTION READ WRITE"))
        connection.execute(
            text(f'ALTER DATABASE "{name}" SET default_transaction_read_only={value}')
        )

    await database.write(alter)
    others = "SELECT pid FROM pg_stat_activity WHERE datname = :name AND pid <> pg_backend_pid()"
    await database.execute(
        text(f"SELECT pg_terminate_backend(pid) FROM ({others}) o"), {"name": name}
    )
