"""SQLite accepts any value in any column. One damaged row must not hide or block the others."""

import shutil
from contextlib import suppress

import pytest
from sqlalchemy import column, select, text

from sayso.audit.verify import export_heads, verify
from sayso.store.db import tables
from sayso.store.db.prepared import Prepared
from sayso.store.errors import StoreError, Tampered, Unfinished
from sayso.store.journal import heads
from sayso.store.keys.master_key import MasterKey
from sayso.store.keys.rotation import rotate
from sayso.store.records import RunIndexFields
from sayso.store.store import open_store
from sayso.views.run import utc_datetime
from tests.support.journals import MASTER, sql, start

pytestmark = [pytest.mark.anyio, pytest.mark.sqlite]

ROTATING = MasterKey(*MASTER.secrets(), bytes(32))
ODD = ["'x'", "x'ff'", "CAST(x'ff' AS TEXT)", "9e999", "-9e999", "-1"]
ROWS = {
    tables.runs: "id = 'a'",
    tables.entries: "run_id = 'a'",
    tables.user_keys: "user_id = 'ann'",
    tables.conversations: "user_id = 'ann'",
    tables.tombstones: "run_id = 'gone'",
}


@pytest.mark.slow
@pytest.mark.parametrize("table", ROWS, ids=str)
async def test_audits_lists_rotation_and_erasure_go_on(path, url, table, monkeypatch):
    monkeypatch.setattr(heads, "PAGE_ROWS", 1)
    async with open_store(url, MASTER) as store:
        for run_id, user in ("a", "ann"), ("b", "bob"), ("gone", "cy"):
            await start(store, run_id, RunIndexFields("finished"), user=user)
        await store.removal.erase("cy")
    undamaged = shutil.copy(path, path.with_name("sound.db"))
    for name in table.c.keys():  # noqa: SIM118
        for odd in ODD:
            shutil.copy(undamaged, path)
            sql(path, f"UPDATE {table} SET {name} = {odd} WHERE {ROWS[table]}")
            async with open_store(url, ROTATING) as store:
                taken = [line async for line in export_heads(store)]
                assert "b" not in (await verify(store, taken)).findings, (name, odd)
                runs, _ = await store.runs.page()
                conversations, _ = await store.runs.conversations("ann")
                times = [run.created_at for run in runs] + [
                    talk.updated_at for talk in conversations
                ]
                assert len(runs) == 2
                assert all(map(utc_datetime, times))
                assert (await rotate(store, ROTATING)).users > 0
                with suppress(Tampered, Unfinished):
                    await store.removal.erase("ann")
                    assert not sql(path, "SELECT 1 FROM user_keys WHERE user_id = 'ann'")


async def test_a_number_that_became_text_is_a_finding(path, store):
    await start(store, "a")
    sql(path, "UPDATE runs SET last_seq = 'x', key_id = CAST(x'ff' AS TEXT)")
    assert (await verify(store)).findings["a"].fault == "altered"


async def test_pages_end_among_rows_with_no_time(path, store):
    for run_id in "abc":
        await start(store, run_id)
    sql(path, "UPDATE runs SET created_at = -9e999")
    _, cursor = await store.runs.page(limit=1)
    assert (await store.runs.page(cursor=cursor, limit=1))[1] is None


async def test_an_error_after_the_first_row_is_a_store_error_too(store):
    numbers = text("(VALUES (1), (2), (-9223372036854775808))")
    overflowing = select(text("abs(column1)"), column("column1")).select_from(numbers)
    for statement in overflowing, Prepared(overflowing):
        with pytest.raises(StoreError, match="overflow"):
            await store.database.execute(statement)
