import pytest

from tests.audit.test_what_if import differences
from tests.scenarios.runs.test_results import MARKED, READ, SAVE, plain  # noqa: F401
from tests.support import records

pytestmark = pytest.mark.anyio

PLAN = """
check(len(p.rows(kind="dicts", count=3)) == 3 and p.stats().mean is None)
check(p.rows(kind="dicts", count=1).id == 1)
p.save(text=p.give(name="nested").body)
"""


async def test_recorded_results_are_read_again_under_new_contracts(world, past, plain):  # noqa: F811
    tools = {"rows": READ, "stats": READ, "give": READ, "save": SAVE}
    plain(**tools)
    async with world.serving() as ann:
        run = await past(await ann.run(PLAN))
    assert await differences(world, run) == []
    plain(**tools | {"give": MARKED | {"personal": []}})
    assert [kind for kind, *_ in await differences(world, run)] == ["held"]
    plain(**tools | {"rows": READ | {"returns": {"type": "array"}}})  # One row is now a list.
    assert [kind for kind, *_ in await differences(world, run)] == ["stopped"]


async def test_a_new_approval_is_found_for_a_loop_that_was_never_previewed(world, past):
    tools = records.add_to(world, 3)
    tools["price"]["approval"] = []
    async with world.serving() as ann:
        run = await past(await ann.run(records.REPRICE))
    tools["price"]["approval"] = [{"by": "payments:approve"}]
    assert {(kind, rule) for kind, _, rule in await differences(world, run)} == {
        ("held", "approval")
    }
    tools["price"] |= {"approval": [], "require": {"it is not the second": 'args.id != "item_1"'}}
    assert ("stopped", "s2[1]", "guard") in await differences(world, run)
