import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from sayso.store.db.migrate import is_declared
from sayso.store.db.tables import metadata
from sayso.store.errors import StoreError, Unavailable
from sayso.store.keys.master_key import MasterKey
from sayso.store.records import Entry, RunIndexFields, WriteIndexRow
from sayso.store.store import open_store
from tests.support.journals import MASTER, entries, sql, start

pytestmark = pytest.mark.anyio


async def test_migrations_match_the_tables(store):
    def differences(connection):
        return compare_metadata(
            MigrationContext.configure(connection, opts={"include_name": is_declared}), metadata
        )

    assert await store.database.write(differences) == []


@pytest.mark.sqlite
async def test_nothing_is_in_the_clear(url, path):
    def files():
        return b"".join(file.read_bytes() for file in path.parent.iterdir())

    first, second = (Entry(seq, 1.0, "canary", {"canary": "canary"}) for seq in (1, 2))
    index_fields = RunIndexFields("running", tools=frozenset({"canary"}))
    async with open_store(url, MASTER) as store:
        await store.journal.start("visible-id", "ann", "c", [first], index_fields, "canary")
        write = WriteIndexRow("k", "canary", "canary", "open")
        await store.journal.append("visible-id", [second], index_fields, [write])
        await store.rulebooks.put("d", {"canary": "canary"})
        with_wal = files()
    for content in (with_wal, files()):
        assert b"visible-id" in content
        assert b"canary" not in content
        assert MASTER.secrets()[0] not in content


@pytest.mark.sqlite
async def test_a_wrong_master_key_harms_nothing(url, path):
    async with open_store(url, MASTER) as store:
        await start(store, "r")
    before = path.read_bytes()
    with pytest.raises(StoreError, match="master key is not the one"):
        async with open_store(url, MasterKey(bytes(32))):
            pass
    assert path.read_bytes() == before
    async with open_store(url, MASTER) as store:
        assert await store.journal.read("r") == entries(1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE alembic_version SET version_num = '9999'", "newer version of Sayso"),
        ("DELETE FROM store_keys", "lost its chain key"),
    ],
)
async def test_a_database_that_cannot_be_trusted_is_refused(store, url, change, message):
    await start(store, "r")
    sql(url, change)
    with pytest.raises(StoreError, match=message):
        async with open_store(url, MASTER):
            pass


async def test_ping_answers_until_the_store_is_closed(url):
    async with open_store(url, MASTER) as store:
        await store.ping()
    with pytest.raises(Unavailable, match="closed"):
        await store.ping()
