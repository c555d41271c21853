import pytest

from sayso.store.records import RelatedWrites, WriteIndexRow
from tests.support.journals import RUNNING, entries, start

pytestmark = pytest.mark.anyio


async def index(store, run_id, *writes):
    await start(store, run_id)
    await store.journal.append(run_id, entries(2), RUNNING, [WriteIndexRow(*w) for w in writes])


async def test_related_writes_leave_out_the_write_itself(store):
    await index(store, "r1", ("a", "pay", "bank", "open"))
    assert await store.writes.related("a", "pay", "bank") == RelatedWrites(frozenset(), "a", False)
    assert await store.writes.related("b", "pay", "bank") == RelatedWrites({"open"}, "a", True)
    assert await store.writes.related("b", "add", "cart") == RelatedWrites(frozenset(), None, False)
    await index(store, "r2", ("a", "pay", "bank", "stands"), ("c", "pay", None, "open"))
    assert await store.writes.related("b", "pay", "bank") == RelatedWrites(
        {"open", "stands"}, "a", False
    )
    assert await store.writes.related("b", "add", None) == RelatedWrites(frozenset(), None, False)


async def test_the_latest_writer_is_the_last_write_to_be_opened(store):
    a, b = ("a", "f", "cart"), ("b", "g", "cart")
    await index(store, "r1", (*a, "open"), (*b, "open"), (*a, "void"))
    assert (await store.writes.related(*a)).latest_writer == "b"
    await index(store, "r2", (*a, "open"))
    assert (await store.writes.related(*a)).latest_writer == "a"


async def test_undone_changes_only_the_state_of_a_known_write(store):
    await index(store, "r1", ("a", "pay", "bank", "stands"))
    await index(store, "r2", ("a", "", None, "undone"), ("unknown", "", None, "undone"))
    assert await store.writes.states([*map(str, range(1500)), "a", "unknown"]) == {"a": "undone"}
    assert (await store.writes.related("b", "pay", None)).duplicates == {"undone"}
