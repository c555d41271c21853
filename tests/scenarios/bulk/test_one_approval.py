"""One approval covers a loop's rows, and exactly what it showed of them."""

import pytest

from tests.support import records
from tests.support.records import table

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("tools")]

EACH = "for item in db.all().items:\n    "
STRICT = EACH + "db.price(id=item.id, cents=item.cents + 1)"


def asked(run):
    return [step["args"]["id"] for step in run["waiting"]["steps"]]


@pytest.mark.parametrize("lock", [None, '"table"', "args.id"])
async def test_one_approval_covers_the_loop_and_one_its_undo(world, tools, lock):
    tools["price"]["lock"] = lock
    async with world.serving() as ann:
        run = await ann.run(STRICT)
        assert asked(run) == list(table.items)
        assert run["waiting"]["steps"][5]["summary"] == "Change the price of item_5 from 100 to 101"
        assert (run["progress"]["total"], run["progress"]["not_tried"]) == (6, 6)
        run = await ann.decide(run)
        assert (run["outcome"], table.prices) == ("VERIFIED_SUCCESS", [101] * 6)
        counts = [each["progress"] for each in await ann.events(run, "effect")]
        assert [(each["done"], each["total"]) for each in counts] == [(n, 6) for n in range(1, 7)]

        undo = await ann.settled(await ann.json("POST", f"/v1/runs/{run['id']}/undo"))
        assert asked(undo) == list(table.items)[::-1]
        assert (await ann.decide(undo))["outcome"] == "VERIFIED_SUCCESS"
    assert table.prices == [100] * 6


@pytest.mark.parametrize("changed", [["item_0"], ["item_3"], ["item_1", "item_4"]])
async def test_only_the_rows_that_changed_are_asked_again(world, changed):
    async with world.serving() as ann:
        run = await ann.run(STRICT)
        for name in changed:
            table.items[name].cents = 7
        run = await ann.decide(run)
        assert asked(run) == changed
        assert "from 7 to 101" in run["waiting"]["steps"][0]["summary"]
        assert not table.updates.keys() & changed
        assert (await ann.decide(run))["outcome"] == "VERIFIED_SUCCESS"


async def test_a_running_balance_is_never_sent_under_a_stale_summary(world):
    world.contract("pay", summary='f"Pay {args.cents} out of {before.balance_cents}"')
    async with world.serving() as ann:
        run = await ann.run('for n in range(1, 8):\n    bank.pay(payee_id="payee_rent", cents=n)')
        approved, sizes = set(), []
        while run["waiting"]:
            approved |= {step["summary"] for step in run["waiting"]["steps"]}
            sizes.append(len(run["waiting"]["steps"]))
            run = await ann.decide(run)
    assert run["effects"][2]["summary"] == "Pay 3 out of 99997"
    assert {each["summary"] for each in run["effects"]} <= approved
    assert sizes == [7, 6, 5, 4, 1, 1, 1]  # It stops reading all the rest for each row.


@pytest.mark.parametrize(
    ("plan", "writes"),
    [
        (STRICT + '\n    db.label(id=item.id, text="new")', 12),
        (EACH + "db.price(id=item.id, cents=db.get(id=item.id).cents + 1)", 6),
        (EACH + "if db.get(id=item.id).cents < 200:\n        db.price(id=item.id, cents=101)", 6),
        (
            EACH + "if attempt(db.price(id=item.id, cents=101)):\n"
            '        db.label(id=item.id, text="new")',
            12,
        ),
        (
            EACH + "if attempt(db.price(id=item.id, cents=101)) is None:\n        continue\n"
            '    db.label(id=item.id, text="new")',
            12,
        ),
        (EACH + 'new = db.price(id=item.id, cents=101)\n    check(new.cents == 101, "it is")', 6),
    ],
)
async def test_loops_of_other_shapes_take_one_approval(world, plan, writes):
    async with world.serving() as ann:
        dry = await ann.run(plan, mode="dry_run")
        run = await ann.run(plan)
        assert (len(asked(run)), table.updates) == (writes, {})
        assert dry["preview"] == run["waiting"]["steps"]
        assert all(step["summary"].startswith(("Change", "Label")) for step in dry["preview"])
        run = await ann.decide(run)
    assert (run["outcome"], table.prices) == ("VERIFIED_SUCCESS", [101] * 6)
    assert table.updates.total() == writes


async def test_a_row_whose_arguments_changed_is_asked_again(world, tools):
    tools["price"]["summary"] = '"Change a price"'
    async with world.serving() as ann:
        run = await ann.run(EACH + "db.price(id=item.id, cents=db.get(id=item.id).cents + 1)")
        table.items["item_4"].cents = 500
        run = await ann.decide(run)
    assert [step["args"] for step in run["waiting"]["steps"]] == [{"id": "item_4", "cents": 501}]


async def test_a_new_rule_asks_once_for_all_the_rows(world, tools):
    async with world.serving() as ann:
        run = await ann.run(STRICT)
    tools["price"]["approval"] = [{"by": "payments:approve"}]
    async with world.serving() as ann:
        run = await ann.decide(run)
        assert (run["waiting"]["by"], len(asked(run))) == ("payments:approve", 6)
        assert (await ann.named("bo", "manager").decide(run))["outcome"] == "VERIFIED_SUCCESS"


@pytest.mark.parametrize(("mended", "done"), [(True, 6), (False, 2)])
async def test_a_row_that_would_be_refused_is_shown_so_and_judged_when_due(world, mended, done):
    table.items["item_2"].archived = True
    async with world.serving() as ann:
        run = await ann.run(STRICT)
        warnings = [step["warning"] for step in run["waiting"]["steps"]]
        assert warnings == ["", "", "db.price requires that it is not archived.", "", "", ""]
        table.items["item_2"].archived = not mended
        run = await ann.decide(run)
    assert (run["status"], table.updates.total()) == ("finished", done)


@pytest.mark.parametrize(
    ("rows", "outcome"),
    [
        ("300", "TOOL_BUDGET_EXHAUSTED"),
        ("4000", "PLAN_INVALID"),
        ('40 * db.get(id="item_0").cents', "TOOL_BUDGET_EXHAUSTED"),
    ],
)
async def test_a_job_over_the_limit_names_the_setting_and_sends_nothing(world, rows, outcome):
    del world.configuration["limits"]
    async with world.serving() as ann:
        run = await ann.run(f'for n in range({rows}):\n    db.label(id="item_0", text=str(n))')
    assert (run["outcome"], table.updates) == (outcome, {})
    assert "limits.tool_calls" in run["answer"]


async def test_after_an_edit_midway_only_a_row_that_was_written_is_called_a_repeat(world):
    records.add_to(world, 40)
    async with world.serving() as ann:
        run = await ann.run(STRICT)
        table.items["item_38"].cents = 7
        edit = "for item in db.all().items[37:]:\n    db.price(id=item.id, cents=5)"
        run = await ann.decide(await ann.decide(run), "edit", plan=edit)
    repeats = ["earlier plan" in str(step["reasons"]) for step in run["waiting"]["steps"]]
    assert repeats == [True, False, False]
