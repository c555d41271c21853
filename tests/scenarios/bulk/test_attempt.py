"""`attempt(write)` goes on only after a write that is known to have changed nothing."""

import pytest

from sayso.audit.archive import Archive
from sayso.audit.replay import replay
from tests.support.records import REPRICE, table

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("tools")]

DEPOSITS = "for n in [1, 2, 3]:\n    attempt(bank.deposit(cents=n))"


@pytest.mark.parametrize("lock", [None, "args.id"])
async def test_the_others_are_done_and_the_reply_begins_with_the_causes(world, tools, lock):
    tools["price"]["lock"] = lock
    table.items["item_0"].archived, table.frozen = True, {"item_3"}
    async with world.serving() as ann:
        run = await ann.run(REPRICE + '\nanswer("All done.")')
        del table.items["item_4"]
        run = await ann.decide(run)
        assert replay(await Archive(world.deps.store).get(run["id"])).divergence is None
    assert (run["outcome"], table.prices) == ("VERIFIED_FAILURE", [100, 101, 101, 100, 101])
    assert run["progress"] == {"total": 6, "done": 3, "failed": 3, "unknown": 0, "not_tried": 0}
    assert [each["args"]["id"] for each in run["refused"]] == ["item_0", "item_4"]
    _, counts, *causes = run["answer"].splitlines()[:5]
    assert counts == run["changes"] == "3 of 6 writes verified, 3 failed."
    for line, cause in zip(causes, ("is frozen", "is not archived", "no such item"), strict=True):
        assert line.startswith("Did not take effect")
        assert cause in line
    assert "All done" not in run["answer"]


async def test_the_plan_gets_none_and_no_success_script_makes_it_a_success(world, tools):
    tools["price"]["approval"] = tools["label"]["approval"] = []
    table.items["item_1"].archived = True
    plan = """
for item in db.all().items:
    if attempt(db.price(id=item.id, cents=1)) is None:
        db.label(id=item.id, text="stuck")"""
    async with world.serving() as ann:
        run = await ann.run(plan, goal={"success": 'check(db.all().items, "there are items")'})
    assert [item.id for item in table.items.values() if item.label] == ["item_1"]
    assert run["outcome"] == "VERIFIED_FAILURE"


async def test_a_row_that_the_guard_refuses_is_never_read_or_sent(world):
    plan = 'for n in [0, 77, 1]:\n    attempt(db.price(id=f"item_{n}", cents=5))'
    async with world.serving() as ann:
        run = await ann.run(plan, intent="Reprice item_0 and item_1")
        assert "not in your words" in run["waiting"]["steps"][1]["warning"]
        run = await ann.decide(run)
        calls = await ann.events(run, "tool_call")
    assert (run["progress"]["done"], run["progress"]["failed"]) == (2, 1)
    assert "item_77" not in str(calls)


async def test_a_false_acknowledgement_is_a_failed_row(world):
    world.bank.arm("deposit", "lie", skip=1)
    async with world.serving() as ann:
        run = await ann.run(DEPOSITS)
    assert [each["verdict"] for each in run["effects"]] == ["PASS", "FAIL", "PASS"]
    assert run["outcome"] == "VERIFIED_FAILURE"


async def test_a_write_in_doubt_stops_the_loop(world):
    world.contract("deposit", settle=None)
    world.bank.arm("deposit", "error", skip=1)
    async with world.serving() as ann:
        run = await ann.run(DEPOSITS)
        assert run["waiting"]["kind"] == "in_doubt"
        run = await ann.decide(run, "reject")
        assert run["progress"] == {"total": 3, "done": 1, "failed": 0, "unknown": 1, "not_tried": 1}
        await ann.settled(await ann.json("POST", f"/v1/runs/{run['id']}/retry"))
    assert [call["args"]["cents"] for call in world.bank.calls("deposit")] == [1, 2, 3]


async def test_a_person_can_fail_a_row_that_the_server_keeps_refusing(world, tools):
    tools["price"]["settle"] = None
    table.frozen = {"item_1", "item_3"}
    async with world.serving() as ann:
        run = await ann.decide(await ann.run(REPRICE))
        for _ in table.frozen:
            assert (run["waiting"]["kind"], run["waiting"]["skips"]) == ("in_doubt", True)
            assert "`settle`" in run["waiting"]["steps"][0]["reasons"][0]
            run = await ann.decide(run, "did_not_happen")
        assert (run["outcome"], run["changes"]) == (
            "VERIFIED_FAILURE",
            "4 of 6 writes verified, 2 failed.",
        )
        assert replay(await Archive(world.deps.store).get(run["id"])).divergence is None
        table.frozen = set()
        retry = await ann.settled(await ann.json("POST", f"/v1/runs/{run['id']}/retry"))
        assert (await ann.decide(retry))["changes"] == "2 of 2 writes verified."
    assert table.prices == [101] * 6


async def test_a_rejection_stops_the_loop(world):
    async with world.serving() as ann:
        run = await ann.run(REPRICE)
        table.items["item_2"].cents = 7
        run = await ann.decide(await ann.decide(run), "reject")
    assert (run["outcome"], list(table.updates)) == ("REJECTED", ["item_0", "item_1"])
    assert run["progress"]["not_tried"] == 4


async def test_it_does_not_swallow_the_failure_of_a_later_write(world, tools):
    tools["price"]["lock"] = tools["label"]["lock"] = "args.id"
    plan = 'attempt(db.label(id="item_0", text="x"))\ndb.label(id="item_77", text="x")'
    async with world.serving() as ann:
        run = await ann.run(plan)
    assert (run["outcome"], run["refused"], table.updates) == ("EXECUTION_BLOCKED", [], {})


async def test_a_refused_rows_personal_argument_is_masked_for_an_auditor(world, tools):
    tools["label"] |= {"accepts_personal": ["text"], "approval": []}
    plan = 'for n in ["a"]:\n    attempt(db.label(id="item_77", text="Quilla " + n + "rden"))'
    async with world.serving() as ann:
        run, auditor = await ann.run(plan), ann.named("al", "auditor")
        retry = await ann.settled(await ann.json("POST", f"/v1/runs/{run['id']}/retry"))
        assert "Quilla arden" in str(run["refused"])
        for each in (run, retry):
            assert "Quilla arden" not in str([await auditor.get(each), await auditor.events(each)])


async def test_a_verified_write_whose_answer_was_lost_is_not_none(world):
    world.bank.arm("deposit", "malformed")
    plan = 'if attempt(bank.deposit(cents=1)) is None:\n    refuse("No.")\nanswer("Yes.")'
    async with world.serving() as ann:
        run = await ann.run(plan)
    assert (run["outcome"], run["answer"]) == ("VERIFIED_SUCCESS", "Yes.")


@pytest.mark.parametrize(
    "plan",
    [
        "x = [attempt(bank.deposit(cents=n)) for n in [1]]",
        "x = True and attempt(bank.deposit(cents=1))",
        "if bank.deposit(cents=1):\n    pass",
        "attempt(bank.deposit(cents=1).ok)",
        "attempt(undo())",
    ],
)
async def test_a_write_still_cannot_stand_inside_other_expressions(world, plan):
    async with world.serving() as ann:
        assert "cannot stand inside an expression" in (await ann.run(plan))["answer"]
