"""A job's work, journal and stream grow in step with its rows."""

import cProfile
import json
import pstats

import pytest

from sayso.runtime.engine.live_ports import LivePorts
from sayso.runtime.streams.loader import LoadPermit
from tests.support import records
from tests.support.records import REPRICE, table

pytestmark = [pytest.mark.anyio, pytest.mark.slow, pytest.mark.timeout(600)]

MARKED = """
done = []
for item in db.all().items:
    fresh = db.get(id=item.id)
    if attempt(db.label(id=item.id, text=fresh.note + " " + item.id)) is not None:
        done.append(item.id)
answer(f"{len(done)}")"""


async def _in_this_thread(_, work):
    return work()


async def _job(ann, plan, rows):
    """Runs the job while an auditor follows it, and returns what it cost."""
    table.fill(rows)
    auditor, profile = ann.named("al", "auditor"), cProfile.Profile(builtins=False)
    with profile:
        run = await ann.run(plan)
        assert (await ann.post_decision(run, "approve")).is_success
        stream = await auditor.stream(run)
    assert stream[-1]["data"]["progress"]["done"] == rows
    calls = {
        function: count
        for function, (_, count, *_) in pstats.Stats(profile).stats.items()
        if "/sayso/" in function[0]
    }
    return calls, {"events": len(stream), "bytes": len(json.dumps(stream)), "reads": table.reads}


@pytest.mark.parametrize("plan", [REPRICE, MARKED], ids=["plain", "marked and read in the loop"])
async def test_no_function_is_called_more_often_for_each_row(world, monkeypatch, plan):
    tools = records.add_to(world, 100)
    if plan is MARKED:
        tools["label"] |= {"grounded": ["id"], "only_after": {"get": ["id"]}}
    for owner in (LivePorts, LoadPermit):  # A profile sees only its own thread.
        monkeypatch.setattr(owner, "compute", _in_this_thread)
    async with world.serving() as ann:
        (few, small), (many, large) = [await _job(ann, plan, rows) for rows in (25, 100)]
    assert all(large[name] < 4.2 * small[name] for name in small), (small, large)
    # Work that is quadratic is done 16 times as often, and at least once for each pair of rows.
    often = {name: count for name, count in many.items() if count > 100 * 100 / 2}
    assert often
    assert {name: n for name, n in often.items() if n > 8 * few.get(name, 0)} == {}


async def test_a_thousand_rows_with_one_change_and_three_refusals(world):
    records.add_to(world, 1000)
    world.configuration["limits"] = {"tool_calls": 1001}
    table.frozen = {"item_0", "item_17", "item_999"}
    async with world.serving() as ann:
        run = await ann.run(REPRICE)
        assert len(run["waiting"]["steps"]) == 1000
        table.items["item_20"].cents = 7
        run = await ann.decide(run)
        assert [step["args"]["id"] for step in run["waiting"]["steps"]] == ["item_20"]
        assert (await ann.post_decision(run, "approve")).is_success
        run = await ann.finished(run)
        assert "997 of 1000 writes verified, 3 failed." in run["answer"]
        assert run["answer"].count("This item is frozen") == 3

        frozen, table.frozen = table.frozen, set()
        again = await ann.settled(await ann.json("POST", f"/v1/runs/{run['id']}/retry"))
        assert (await ann.decide(again))["outcome"] == "VERIFIED_SUCCESS"
    assert table.prices == [101] * 1000
    assert {name for name, count in table.updates.items() if count > 1} == frozen


async def test_a_thousand_rows_that_were_never_sent_fit_a_retry(world):
    records.add_to(world, 1000)
    async with world.serving() as ann:
        run = await ann.decide(await ann.run(REPRICE), "reject")
        again = await ann.settled(await ann.json("POST", f"/v1/runs/{run['id']}/retry"))
    assert [step["warning"] for step in again["waiting"]["steps"]] == [""] * 1000
