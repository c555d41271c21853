import asyncio

import pytest
from sqlalchemy import Engine, event

from sayso.store.errors import Conflict, StoreError
from sayso.store.records import RunIndexFields
from sayso.store.store import open_store
from tests.support.journals import MASTER, RUNNING, entries, start

pytestmark = pytest.mark.anyio


@pytest.fixture
def commits(store):
    seen = []
    record = seen.append
    event.listen(Engine, "commit", record)
    yield seen
    event.remove(Engine, "commit", record)


async def test_callers_share_a_commit_despite_a_conflict_and_a_cancellation(store, commits):
    names = [f"r{n}" for n in range(40)]
    await asyncio.gather(*(start(store, name, user=name) for name in names))
    appends = [
        asyncio.create_task(store.journal.append(name, entries(2), RUNNING))
        for name in [*names, "r5"]
    ]
    await asyncio.sleep(0)
    appends[0].cancel()
    cancelled, *others, late = await asyncio.gather(*appends, return_exceptions=True)
    assert (type(cancelled), type(late)) == (asyncio.CancelledError, Conflict)
    assert not any(isinstance(each, BaseException) for each in others)
    assert len(commits) == 2
    for name in names:
        assert await store.journal.read(name) == entries(1, 2)


async def test_a_change_that_the_database_refuses_fails_alone(store):
    before, refused, after = await asyncio.gather(
        start(store, "a"),
        start(store, "b", RunIndexFields(None)),
        start(store, "c"),
        return_exceptions=True,
    )
    assert (before, type(refused), after) == (None, StoreError, None)
    assert await store.runs.running() == ["a", "c"]
    assert await store.journal.read("b") == []


async def test_closing_commits_what_was_submitted(url):
    async with open_store(url, MASTER) as store:
        starting = asyncio.create_task(start(store, "r"))
        await asyncio.sleep(0)
    await starting
    async with open_store(url, MASTER) as store:
        assert await store.journal.read("r") == entries(1)
