import pytest

from sayso.store.records import RelatedWrites, WriteIndexRow
from tests.support.journals import RUNNING, entries, start

pytestmark = pytest.mark.anyio


async def mark(store, run_id, *marks):
    await start(store, run_id)
    await store.journal.append(run_id, entries(2), RUNNING, [WriteIndexRow(*m) for m in marks])


async def test_a_survey_sees_other_writes_only(store):
    await mark(store, "r1", ("a", "pay", "bank", "open"))
    assert await store.writes.survey("a", "pay", "bank") == RelatedWrites(frozenset(), "a", False)
    assert await store.writes.survey("b", "pay", "bank") == RelatedWrites({"open"}, "a", True)
    assert await store.writes.survey("b", "add", "cart") == RelatedWrites(frozenset(), None, False)
    await mark(store, "r2", ("a", "pay", "bank", "stands"), ("c", "pay", None, "open"))
    assert await store.writes.survey("b", "pay", "bank") == RelatedWrites(
        {"open", "stands"}, "a", False
    )
    assert await store.writes.survey("b", "add", None) == RelatedWrites(frozenset(), None, False)


async def test_only_opening_takes_the_lock(store):
    a, b = ("a", "f", "cart"), ("b", "g", "cart")
    await mark(store, "r1", (*a, "open"), (*b, "open"), (*a, "void"))
    assert (await store.writes.survey(*a)).latest_writer == "b"
    await mark(store, "r2", (*a, "open"))
    assert (await store.writes.survey(*a)).latest_writer == "a"


async def test_undone_changes_only_the_state_of_a_known_write(store):
    await mark(store, "r1", ("a", "pay", "bank", "stands"))
    await mark(store, "r2", ("a", "", None, "undone"), ("unknown", "", None, "undone"))
    assert await store.writes.states([*map(str, range(1500)), "a", "unknown"]) == {"a": "undone"}
    assert (await store.writes.survey("b", "pay", None)).duplicates == {"undone"}
