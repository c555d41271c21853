"""The database's clock jumps, so that the rows written before look older or newer."""

import pytest
from sqlalchemy import text

from sayso.store.keys.master_key import load_master_key
from sayso.store.store import open_store

pytestmark = [pytest.mark.anyio, pytest.mark.postgresql, pytest.mark.slow]


@pytest.fixture
async def store(postgresql, tmp_path):
    with postgresql.database() as url:
        async with open_store(url, load_master_key(tmp_path, None)) as opened:
            yield opened


async def shift(store, table, column, hours):
    change = f"UPDATE {table} SET {column} = {column} + interval '{hours} hour'"
    await store.database.execute(text(f"{change} RETURNING 1"))


async def test_a_jump_back_prolongs_neither_a_rate_limit_nor_a_dead_workers_lease(store):
    await store.cluster.counters.add("ann", 100, 60)
    await shift(store, "fleet_tallies", "ends_at", +1)
    assert await store.cluster.counters.add("ann", 1, 60) == (1, 60)

    worker = await store.cluster.workers.register()
    await shift(store, "procrastinate_workers", "last_heartbeat", +1)
    assert await store.cluster.workers.reap_dead_workers(0) == ([worker], 0)


async def test_a_jump_forward_makes_no_live_worker_look_dead(store):
    workers, lease = store.cluster.workers, 0.001
    await workers.reap_dead_workers(lease)
    await workers.register()
    await shift(store, "procrastinate_workers", "last_heartbeat", -1)
    workers._offset -= 3600
    assert await workers.reap_dead_workers(lease) == ([], 0)
