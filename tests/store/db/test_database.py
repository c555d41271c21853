import asyncio
import sqlite3
from contextlib import closing

import anyio
import pytest

from sayso.store.db import database, sqlite
from sayso.store.errors import StoreError, Unavailable
from sayso.store.records import Entry, WriteIndexRow
from sayso.store.store import open_store
from tests.support.journals import MASTER, RUNNING, entries, sql, start

pytestmark = pytest.mark.anyio


async def pragma(store, text):
    """Runs a pragma on the connection that the journal's commits use."""
    statement = f"PRAGMA {text}"
    return await store.database.write(lambda c: c.exec_driver_sql(statement).scalar(), brief=True)


@pytest.mark.sqlite
async def test_commits_are_durable_and_files_private(store, path):
    assert (await pragma(store, "journal_mode"), await pragma(store, "synchronous")) == ("wal", 2)
    assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}


@pytest.mark.sqlite
async def test_a_locked_database_refuses_writes_serves_reads_and_recovers(url, path, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_WAIT_SECONDS", 0.05)
    async with open_store(url, MASTER) as store:
        await start(store, "r")
        with closing(sqlite3.connect(path)) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(Unavailable, match="locked"):
                await store.journal.append("r", entries(2), RUNNING)
            with pytest.raises(Unavailable, match="locked"):
                await store.runs.request_cancel("r")
            assert await store.journal.read("r") == entries(1)
        await store.journal.append("r", entries(2), RUNNING)
        assert await store.journal.read("r") == entries(1, 2)


@pytest.mark.sqlite
async def test_a_full_database_keeps_nothing_of_the_append_and_recovers(store):
    await start(store, "r")
    large = [Entry(2, 1.0, "noted", {"text": "x" * 100_000})]
    writes = [WriteIndexRow("k", "f", None, "open")]
    await pragma(store, "max_page_count = 1")  # no more pages than it has now
    with pytest.raises(Unavailable, match="full"):
        await store.journal.append("r", large, RUNNING, writes)
    assert await store.journal.read("r") == entries(1)
    assert await store.writes.states(["k"]) == {}
    await pragma(store, "max_page_count = 100000")
    await store.journal.append("r", large, RUNNING, writes)
    assert await store.journal.read("r", 1) == large


async def test_cancelled_readers_give_their_connections_back(store, caplog):
    await start(store, "r")
    for _ in range(10):
        async with anyio.create_task_group() as group:
            group.start_soon(store.journal.read, "r")
            await asyncio.sleep(0)
            group.cancel_scope.cancel()
    assert await store.journal.read("r") == entries(1)
    assert not caplog.records


@pytest.mark.parametrize("url", ["", "sayso.db", "mysql://x", "sqlite://", "sqlite:///:memory:"])
async def test_a_bad_url_shows_a_good_one(url):
    with pytest.raises(StoreError, match="sqlite:///PATH"):
        database.Database(url)


@pytest.mark.sqlite
async def test_some_other_file_is_refused_and_left_alone(url, path):
    path.parent.mkdir()
    path.write_text("notes " * 100)
    with pytest.raises(StoreError, match="not a database"):
        async with open_store(url, MASTER):
            pass
    assert path.read_text() == "notes " * 100


@pytest.mark.postgresql
async def test_connections_from_before_a_restart_cost_no_request(store, url):
    others = "datname = current_database() AND pid <> pg_backend_pid()"
    cut_off = f"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE {others}"
    await start(store, "r")
    sql(url, cut_off)
    await store.journal.append("r", entries(2), RUNNING)
    sql(url, cut_off)
    await store.runs.request_cancel("r")
    assert await store.journal.read("r") == entries(1, 2)
