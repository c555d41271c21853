"""Arguments that a contract's `ensure` cannot see."""

import pytest

from tests.support.world import PAY

pytestmark = pytest.mark.anyio


async def test_the_approver_and_the_evidence_name_the_unchecked_arguments_of_the_call(world):
    world.contract("pay", unchecked=["payee_id", "memo"])
    async with world.serving() as client:
        run = await client.run(PAY)
        assert run["waiting"]["steps"][0]["unchecked"] == ["payee_id"]
        run = await client.decide(run)
    evidence = run["effects"][0]["evidence"]
    assert (run["outcome"], evidence["unchecked"]) == ("VERIFIED_SUCCESS", ["payee_id"])
    assert evidence["note"].endswith("Not checked: payee_id.")


async def test_a_write_whose_whole_effect_may_be_unchecked_does_not_pass(world):
    world.contract("set_limit", ensure="after.limit_cents >= 0", unchecked="cents")
    async with world.serving() as client:
        run = await client.run("bank.set_limit(cents=7)")
    assert (run["outcome"], run["effects"][0]["verdict"]) == ("UNKNOWN", "UNKNOWN")
    assert "cannot show cents" in run["effects"][0]["evidence"]["note"]


@pytest.mark.parametrize(
    ("may_divert", "outcome"), [("cents", "UNKNOWN"), ([], "VERIFIED_FAILURE")]
)
async def test_a_write_that_may_have_gone_elsewhere_does_not_fail(world, may_divert, outcome):
    world.contract("set_limit", ensure="after.limit_cents < 0", settle=0, may_divert=may_divert)
    async with world.serving() as client:
        assert (await client.run("bank.set_limit(cents=7)"))["outcome"] == outcome
