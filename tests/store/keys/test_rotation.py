import asyncio
import itertools

import pytest

from sayso.store.errors import StoreError, Unavailable
from sayso.store.keys import rotation
from sayso.store.keys.master_key import MasterKey, load_master_key
from sayso.store.keys.rotation import rotate
from sayso.store.store import open_store
from tests.support.journals import MASTER, RUNNING, entries, files, sql, start

pytestmark = pytest.mark.anyio

[OLD], NEW = MASTER.secrets(), bytes(32)
USERS = ("ann", "bo", "cy")


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def small_commits(monkeypatch):
    monkeypatch.setattr(rotation, "KEYS_PER_COMMIT", 2)


async def fill(store, users=USERS):
    await asyncio.gather(*(start(store, user, user=user) for user in users))


async def opens_all(url, master, users=USERS):
    async with open_store(url, master) as store:
        return all([await store.journal.read(user) for user in users])


async def rotated(url, master):
    async with open_store(url, master) as store:
        return await rotate(store, master)


@pytest.mark.slow
async def test_a_server_follows_its_key_file_through_two_rotations(url, path):
    master, late = load_master_key(path.parent, None), [f"user{n}" for n in range(8)]
    first, signing = master.secrets(), master.derive("tokens")
    async with open_store(url, master) as server:
        await fill(server)
        await server.memory.put("ann", {"size": 9})
        wrapped = sql(url, "SELECT wrapped FROM user_keys UNION SELECT wrapped FROM store_keys")

        async def serve():
            for user in late:
                await start(server, user, user=user)

        done, _ = await asyncio.gather(rotated(url, load_master_key(path.parent, None)), serve())
        await rotated(url, load_master_key(path.parent, None))
        await server.journal.append("ann", entries(2), RUNNING)
        assert await server.memory.get("ann") == {"size": 9}
        assert not [key for (key,) in wrapped if key in files(path.parent)]
    assert master.derive("tokens") != signing
    assert await opens_all(url, MasterKey(*master.secrets()), [*USERS, *late])
    assert load_master_key(path.parent, done.retired.read_text()).secrets() == first
    assert {file.stat().st_mode & 0o777 for file in path.parent.glob("*.key")} == {0o600}
    with pytest.raises(StoreError, match="not the one"):
        await opens_all(url, MasterKey(*first))


async def test_a_given_key_moves_to_the_last_of_two(store, url):
    await fill(store)
    with pytest.raises(StoreError, match="OLD,NEW"):
        await rotate(store, MASTER)
    async with open_store(url, MasterKey(OLD, NEW)) as prepared:
        await fill(prepared, ["before"])
        assert await store.journal.read("before")  # Replicas restart one at a time.
        assert (await rotated(url, MasterKey(OLD, NEW))).users == 4
        await fill(prepared, ["after"])
    assert await opens_all(url, MasterKey(NEW), [*USERS, "before", "after"])


async def test_a_process_without_the_new_key_says_so_and_writes_nothing(store, url):
    await fill(store)
    await store.memory.put("ann", {"size": 9})
    await rotated(url, MasterKey(OLD, NEW))
    for attempt in (
        store.ping(),
        store.journal.read("ann"),
        store.journal.append("ann", entries(2), RUNNING),
        store.memory.get("ann"),
        store.memory.put("ann", {"size": 10}),
        start(store, "new", user="new"),
    ):
        with pytest.raises(Unavailable, match="has been rotated"):
            await attempt
    assert len(sql(url, "SELECT * FROM user_keys")) == len(sql(url, "SELECT * FROM entries")) == 3


@pytest.mark.slow
@pytest.mark.parametrize("survived", range(9))
async def test_a_rotation_cut_short_at_any_step_loses_nothing(url, path, monkeypatch, survived):
    master, steps = load_master_key(path.parent, None), itertools.count()
    [old] = master.secrets()

    def killable(step):
        def take(*arguments, **options):
            if next(steps) == survived:
                raise Killed
            return step(*arguments, **options)

        return take

    async with open_store(url, master) as store:
        await fill(store)
        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(store.database, "write", killable(store.database.write))
            patch.setattr(rotation, "save_secrets", killable(rotation.save_secrets))
            await rotate(store, master)
    assert await opens_all(url, load_master_key(path.parent, None))
    if 2 <= survived <= 5:
        for secret in master.secrets():
            with pytest.raises(StoreError, match="rotation was cut short"):
                await opens_all(url, MasterKey(secret))
    await rotated(url, master)
    [new] = master.secrets()
    assert new != old
    assert await opens_all(url, MasterKey(new))


async def test_a_damaged_key_is_counted_and_stops_no_rotation(store, url):
    await fill(store)
    sql(url, "UPDATE user_keys SET wrapped = x'00' WHERE user_id = 'cy'")
    done = await rotated(url, MasterKey(OLD, NEW))
    assert (done.users, done.damaged) == (2, 1)
