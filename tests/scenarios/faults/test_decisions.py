"""Approvals that are repeated, late, misdirected or out of date."""

import asyncio
from contextlib import closing

import pytest

from sayso_shop.database import open_shop
from tests.support.run_fields import outcome_or_wait
from tests.support.world import PAY

pytestmark = pytest.mark.anyio

LARGE = 'bank.pay(payee_id="payee_rent", cents=60000)'


def statuses(responses):
    return sorted(response.status_code for response in responses)


async def test_an_approval_posted_twice_pays_once(world):
    async with world.serving() as ann:
        asked = await ann.run(PAY)
        clicks = await asyncio.gather(*(ann.post_decision(asked, "approve") for _ in range(4)))
        run = await ann.finished(asked)
        clicks.append(await ann.post_decision(asked, "approve"))
    assert statuses(clicks) == [200, 409, 409, 409, 409]
    assert (run["outcome"], len(world.bank.calls("pay"))) == ("VERIFIED_SUCCESS", 1)


async def test_an_approval_posted_after_a_restart_pays_once(world):
    async with world.serving() as ann:
        asked = await ann.run(PAY)
    async with world.serving() as ann:
        run = await ann.decide(asked)
    async with world.serving() as ann:
        assert (await ann.post_decision(asked, "approve")).status_code == 409
    assert (run["outcome"], len(world.bank.calls("pay"))) == ("VERIFIED_SUCCESS", 1)


async def test_an_approval_does_not_answer_the_next_wait_though_it_reads_the_same(world):
    async with world.serving() as ann:
        first = await ann.run('bank.pay(payee_id="payee_rent", cents=1)\n' * 2)
        second = await ann.decide(first)
        assert outcome_or_wait(second) == "approval"
        assert (await ann.post_decision(first, "approve")).status_code == 409
        assert (await ann.get(second))["waiting"] == second["waiting"]
        assert len(world.bank.calls("pay")) == 1
        assert (await ann.decide(second))["outcome"] == "VERIFIED_SUCCESS"
    assert len(world.bank.calls("pay")) == 2


@pytest.mark.parametrize("other", ["approve", "reject"])
async def test_of_two_approvers_at_the_same_moment_one_decides(world, other):
    async with world.serving() as ann:
        asked = await ann.decide(await ann.run(LARGE))
        bo, cy = await asyncio.gather(
            ann.named("bo", "manager").post_decision(asked, other),
            ann.named("cy", "manager").post_decision(asked, "approve"),
        )
        run = await ann.finished(asked)
    assert statuses([bo, cy]) == [200, 409]
    expected = ("REJECTED", 0) if other == "reject" and bo.is_success else ("VERIFIED_SUCCESS", 1)
    assert (run["outcome"], len(world.bank.calls("pay"))) == expected


async def test_a_rejected_step_stays_unsent_through_a_retry_and_a_restart(world):
    request = {
        "json": {"intent": "pay payee_rent", "plan": PAY},
        "headers": {"Idempotency-Key": "k"},
    }
    async with world.serving() as ann:
        asked = await ann.settled(await ann.json("POST", "/v1/runs", **request))
        assert (await ann.post_decision(asked, "reject")).status_code == 200
    async with world.serving() as ann:
        assert (await ann.post_decision(asked, "approve")).status_code == 409
        retried = await ann.settled(await ann.json("POST", "/v1/runs", **request))
    assert (retried["id"], retried["outcome"]) == (asked["id"], "REJECTED")
    assert world.bank.calls("pay") == []


async def test_a_price_that_changes_before_approval_is_asked_about_again(world):
    world.use_the_shop()
    plan = 'cart.add_item(product_id="OUT-101", quantity=1)\ncart.checkout(address="1 Mill Lane")'
    async with world.serving("shopper") as ann:
        first = await ann.run(plan, "order OUT-101 to 1 Mill Lane")
        with closing(open_shop()) as shop:
            shop.execute("UPDATE products SET price_cents = 4321 WHERE id = 'OUT-101'")
            second = await ann.decide(first)
            assert shop.execute("SELECT * FROM orders").fetchall() == []
            assert "$43.21" not in first["waiting"]["steps"][0]["summary"]
            assert "$43.21" in second["waiting"]["steps"][0]["summary"]
            assert (await ann.post_decision(first, "approve")).status_code == 409
            assert (await ann.decide(second))["outcome"] == "VERIFIED_SUCCESS"
            assert [row["total_cents"] for row in shop.execute("SELECT * FROM orders")] == [4321]
