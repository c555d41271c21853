"""A journal that is larger than a page is read in several, and verified like any other."""

import sqlite3
from contextlib import closing

import pytest

from sayso.store.errors import Removed, Tampered
from sayso.store.journal.journal import PAGE_BYTES
from sayso.store.records import Entry, RunIndexFields
from sayso.store.store import open_store
from tests.support.journals import MASTER, entries, start

pytestmark = pytest.mark.anyio

LARGE = [Entry(seq, seq, "token", {"text": "x" * (PAGE_BYTES // 2)}) for seq in range(2, 8)]


async def write_large(store):
    await start(store, "r", user="ann")
    await store.journal.append("r", LARGE, RunIndexFields("finished"))


async def test_it_reads_the_same_from_every_position(store):
    await write_large(store)
    for after in range(9):
        assert await store.journal.read("r", after) == [*entries(1), *LARGE][after:]
    pages = store.journal.pages(await store.journal.measure("r"))
    assert [len(page) async for page in pages] == [3, 2, 2]


async def test_an_erasure_between_pages_is_not_taken_for_tampering(store):
    await write_large(store)
    pages = store.journal.pages(await store.journal.measure("r"))
    await anext(pages)
    await store.removal.erase("ann")
    with pytest.raises(Removed):
        await anext(pages)


@pytest.mark.parametrize(
    "change",
    [
        *(f"DELETE FROM entries WHERE seq = {seq}" for seq in (1, 4, 7)),
        "UPDATE entries SET payload = substr(payload, 2) WHERE seq = 6",
        "INSERT INTO entries (run_id, seq, payload, link) VALUES ('r', 8, x'00', x'00')",
    ],
)
async def test_a_change_on_any_page_is_found(tmp_path, change):
    async with open_store(f"sqlite:///{tmp_path}/sayso.db", MASTER) as store:
        await write_large(store)
        with closing(sqlite3.connect(tmp_path / "sayso.db")) as db, db:
            db.execute(change)
        with pytest.raises(Tampered):
            await store.journal.read("r")
