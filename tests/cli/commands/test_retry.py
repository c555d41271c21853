from tests.support import records
from tests.support.records import REPRICE, table


def test_a_job_asks_once_lists_only_its_failures_and_is_retried(shell):
    records.add_to(shell.world, 24)
    shell.world.configuration["roles"]["a_customer"].append("db:*")
    table.frozen, table.items["item_5"].archived = {"item_2"}, True
    job = shell(*shell.plan(REPRICE), "--yes")
    assert job.err.count("Change the price of item_23 from 100 to 101") == 1
    assert job.err.count("needs your approval") == 1
    assert "Row 6: Would be refused as things stand" in job.err
    assert "not sent: db.price requires that it is not archived" in job.err
    assert "22 of 24 writes verified, 2 failed" in job.out

    table.frozen, table.items["item_5"].archived = set(), False
    [run_id] = (
        line.split("retry ")[1].split()[0] for line in job.err.splitlines() if " retry run_" in line
    )
    first, again = shell("retry", run_id, "--yes", "--json"), shell("retry", run_id, "--json")
    assert (first.code, first.json["id"], table.prices) == (0, again.json["id"], [101] * 24)
    assert "left no write" in shell("retry", first.json["id"]).err
