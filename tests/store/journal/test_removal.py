import asyncio

import pytest

from sayso.runtime.retention import expire
from sayso.store.db import sqlite_scrub
from sayso.store.errors import Unfinished
from sayso.store.records import Entry, RunIndexFields, WriteIndexRow
from sayso.store.store import open_store
from tests.support.journals import MASTER, files, sql, start

pytestmark = pytest.mark.anyio

FINISHED = RunIndexFields("finished", tools=frozenset({"bank.pay"}))


async def finish(store, run_id, *, user="ann", talk="c", at=1.0, ended=None, write="stands"):
    await start(store, run_id, user=user, talk=talk, at=at, key=run_id)
    writes = [WriteIndexRow(f"key of {run_id}", user, user, state) for state in ("open", write)]
    last = Entry(2, ended or at, "complete", {})
    await store.journal.append(run_id, [last], FINISHED, writes)


def remaining_runs(url):
    return {run_id for (run_id,) in sql(url, "SELECT id FROM runs")}


def filled_tables(url):
    listing = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    if url.startswith("sqlite"):
        listing = "SELECT name FROM sqlite_master WHERE type = 'table'"
    tables = sql(url, listing)
    return {name for (name,) in tables if sql(url, f"SELECT 1 FROM {name}")}


@pytest.mark.parametrize(
    ("runs", "rebuilt"), [(6, True), (6, False), pytest.param(900, True, marks=pytest.mark.slow)]
)
@pytest.mark.sqlite
async def test_erasure_leaves_no_byte_of_the_user(store, url, path, monkeypatch, runs, rebuilt):
    if not rebuilt:
        monkeypatch.setattr(sqlite_scrub, "MAX_REBUILT_BYTES", 0)
    users = ["aaron", "gone@example.com", "zoe"]
    await asyncio.gather(
        *(finish(store, f"r{n}", user=users[n % 3], talk=f"{users[n % 3]}{n}") for n in range(runs))
    )
    await store.memory.put(users[1], {"size": 9})
    theirs = sql(
        url,
        "SELECT wrapped FROM user_keys WHERE user_id LIKE 'gone%' UNION SELECT payload FROM"
        " memories UNION SELECT payload FROM entries WHERE run_id = 'r1'",
    )
    traces = [b"gone@", *(value for (value,) in theirs)]
    assert all(trace in files(path.parent) for trace in traces)
    assert await store.removal.erase(users[1]) == runs / 3
    assert not [trace for trace in traces if trace in files(path.parent)]
    assert len(remaining_runs(url)) == runs * 2 / 3
    assert len(await store.journal.read("r0")) == 2


async def test_only_tombstones_stay_and_the_user_can_start_again(store, url):
    await finish(store, "r")
    await store.memory.put("ann", {"size": 9})
    assert (await store.removal.erase("ann"), await store.removal.erase("ann")) == (1, 0)
    assert filled_tables(url) == {"alembic_version", "store_keys", "tombstones"}
    await start(store, "again", key="r")
    assert await store.memory.get("ann") == {}


async def test_an_unfinished_run_stops_erasure_unless_it_is_beyond_repair(store, url):
    await finish(store, "done")
    await start(store, "open")
    with pytest.raises(Unfinished, match="Run open"):
        await store.removal.erase("ann")
    assert remaining_runs(url) == {"done", "open"}
    sql(url, "UPDATE entries SET payload = x'00' WHERE run_id = 'open'")
    await store.removal.erase("ann")
    assert [(await store.heads.tombstone(run)).intact for run in ("done", "open")] == [True, False]


async def test_a_write_in_doubt_is_still_a_duplicate_after_erasure(store):
    await finish(store, "r", write="open")
    await store.removal.erase("ann")
    assert (await store.writes.related("another", "ann", None)).duplicates == {"open"}


async def test_retention_takes_only_what_is_old_and_settled(store, url):
    await finish(store, "old")
    await finish(store, "ended late", at=2, ended=20)
    await finish(store, "new", at=20)
    await finish(store, "in doubt", talk="d", write="open")
    await finish(store, "may be undone", talk="e")
    await start(store, "unfinished", talk="e")
    await finish(store, "damaged", talk="f")
    await finish(store, "backdated", talk="g", at=20)
    await start(store, "said to be finished", talk="h")
    sql(url, "DELETE FROM entries WHERE run_id = 'damaged' AND seq = 1")
    sql(url, "UPDATE runs SET created_at = 1 WHERE id = 'backdated'")
    sql(url, "UPDATE runs SET status = 'finished' WHERE id = 'said to be finished'")
    await finish(store, "last of bo", user="bo")
    for user in ("ann", "bo"):
        await store.memory.put(user, {"size": 9})
    before = remaining_runs(url)
    async with open_store(url, MASTER) as replica:
        assert sum(await asyncio.gather(expire(store, 10), expire(replica, 10))) == 2
    assert before - remaining_runs(url) == {"old", "last of bo"}
    assert (await store.heads.tombstone("old")).reason == "expired"
    assert sql(url, "SELECT user_id FROM user_keys") == [("ann",)]
    assert [await store.memory.get(user) for user in ("ann", "bo")] == [{"size": 9}, {}]
    counted = sql(url, "SELECT runs, first_run_id FROM conversations WHERE id = 'c'")
    assert counted == [(2, "ended late")]
