"""What the planner knows of a conversation's earlier runs."""

import pytest

from tests.support.scripted_model import fenced

pytestmark = pytest.mark.anyio


async def test_the_planner_sees_what_earlier_runs_wrote_and_how_they_ended(world, model):
    world.bank.update("ann", memo="payee_power")
    model.say("planner", fenced('answer("ok")'))
    async with world.serving() as ann:
        await ann.run('bank.deposit(cents=18)\nrefuse("No.")', "put 18 in", conversation_id="c")
        paying = "bank.pay(payee_id=bank.account().memo, cents=3)"
        await ann.decide(await ann.run(paying, "pay them", conversation_id="c"))
        loop = "for cents in range(12):\n    bank.set_limit(cents=cents)"
        await ann.run(loop, "count up", conversation_id="c")
        await ann.run(None, "try again", conversation_id="c")
    asked = model.requests[0].messages[-1][1]
    assert "in\n- bank.deposit(cents=18) took effect\nThat run ended as DECLINED." in asked
    assert "- bank.pay(payee_id=<untrusted str>, cents=3) took effect" in asked
    assert "(2 writes that are not listed)\n- bank.set_limit(cents=2)" in asked
