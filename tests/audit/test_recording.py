import pytest

from tests.audit.test_what_if import differences
from tests.scenarios.runs.test_results import MARKED, READ, SAVE, plain  # noqa: F401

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
