"""examples/sqlite, against the reference SQLite server."""

import sqlite3
from contextlib import closing

import pytest

from sayso.authoring.check.contract_check import check_contracts
from sayso.authoring.drill.drill import drill
from tests.support import reference_servers

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

AT_FIRST = (["basic"] * 3, [])


@pytest.fixture
def state(tmp_path):
    """Gives the customers' tiers and the notes."""

    def read():
        queries = "SELECT tier FROM customers ORDER BY id", "SELECT body FROM notes"
        return tuple([value for (value,) in database.execute(query)] for query in queries)

    read.path = tmp_path / "my customers.db"
    with closing(sqlite3.connect(read.path)) as database:
        database.executescript((reference_servers.EXAMPLES / "sqlite/schema.sql").read_text())
        yield read


@pytest.fixture
def customers(example, state):
    return example("sqlite", reference_servers.sqlite(), DATABASE=state.path)


async def test_writes_are_read_back_and_undone_and_errors_are_seen(customers, state):
    report = await check_contracts(customers.configuration, 60)
    assert (report.findings, report.unpinned) == ((), {})
    async with customers.serving("support") as do:
        run = await do("make Miller's gold", customers.plan("promote"))
        tiers, [note] = state()
        assert (run["outcome"], tiers) == ("VERIFIED_SUCCESS", ["basic", "gold", "basic"])
        assert note.endswith("They're pleased.")
        assert ((await do("undo"))["outcome"], state()) == ("VERIFIED_SUCCESS", AT_FIRST)

        run = await do("make 3 gold", 'db.set_tier(id=3, tier="gold")')
        assert (run["outcome"], run["failure_class"]) == ("VERIFIED_FAILURE", "write_failed")
        assert "Database error: CHECK constraint failed: suspended_customers" in run["answer"]

        body = 'café "x" \'); DELETE FROM customers; -- \\\n'
        run = await do("note on 1", f"db.add_note(customer_id=1, body={body!r})")
        assert (run["outcome"], state()) == ("VERIFIED_SUCCESS", (AT_FIRST[0], [body]))

        run = await do("wipe", 'db.write_query(query="DELETE FROM customers")')
        assert run["outcome"] == "PLAN_INVALID"


async def test_a_drill_finds_no_miss_and_leaves_nothing(customers, state):
    report = await drill(customers.configuration, customers.plan("promote"))
    assert (report.counts["missed"], report.counts["not_reached"]) == (0, 0)
    assert report.counts["caught"] >= 16
    assert state() == AT_FIRST
