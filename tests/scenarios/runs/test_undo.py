"""Undoing writes, on request and after a failure."""

import asyncio

import pytest

from tests.support.world import PAY, codes

pytestmark = pytest.mark.anyio

TWO = "bank.set_limit(cents=1)\nbank.set_limit(cents=2)"


def limits_sent(world):
    return [call["args"]["cents"] for call in world.bank.calls("set_limit")]


async def undo(client, run):
    return await client.settled(await client.json("POST", f"/v1/runs/{run['id']}/undo"))


async def test_undo_goes_newest_first_and_happens_once(world):
    async with world.serving() as ann:
        run = await ann.run(TWO)
        assert (await undo(ann, run))["outcome"] == "VERIFIED_SUCCESS"
        again = await ann.request("POST", f"/v1/runs/{run['id']}/undo")
        effects = (await ann.get(run))["effects"]
    assert again.status_code == 409
    assert [(each["undone"], each["undoable"]) for each in effects] == [(True, False)] * 2
    assert limits_sent(world) == [1, 2, 1, 50_000]


async def test_two_undos_at_once_send_one_refund(world):
    async with world.serving() as ann:
        run = await ann.decide(await ann.run(PAY))
        both = (ann.run("undo()", conversation_id=run["conversation_id"]) for _ in range(2))
        outcomes = sorted(each["outcome"] for each in await asyncio.gather(*both))
    assert outcomes == ["EXECUTION_BLOCKED", "VERIFIED_SUCCESS"]
    assert len(world.bank.calls("refund")) == 1


async def test_the_built_in_walks_back_through_the_conversation(world):
    async with world.serving() as ann:
        for plan in (*TWO.splitlines(), "bank.account()", "undo()", "undo()", "undo()"):
            run = await ann.run(plan, conversation_id="one")
    assert limits_sent(world) == [1, 2, 1, 50_000]
    assert run["answer"] == "There is nothing to undo."


async def test_undo_is_refused_once_things_have_changed(world):
    async with world.serving() as ann:
        run = await ann.run("bank.set_limit(cents=1)")
        world.bank.update("ann", limit_cents=9)
        undone = await undo(ann, run)
    assert (undone["outcome"], codes(undone)) == ("EXECUTION_BLOCKED", ["precondition"])
    assert limits_sent(world) == [1]


async def test_a_write_that_changed_nothing_is_never_undone(world):
    async with world.serving() as ann:
        run = await ann.run("bank.set_limit(cents=50000)")
    assert (run["outcome"], run["effects"][0]["undoable"]) == ("VERIFIED_SUCCESS", False)


@pytest.mark.parametrize(("on_failure", "limit"), [("undo", 50_000), ("keep", 2)])
async def test_on_failure(world, on_failure, limit):
    world.bank.arm("deposit", "lie")
    async with world.serving() as ann:
        run = await ann.run(f"{TWO}\nbank.deposit(cents=1)", on_failure=on_failure)
    assert run["outcome"] == "VERIFIED_FAILURE"
    assert ("ask to undo" in run["answer"]) == (on_failure == "keep")
    assert world.bank.account("ann")["limit_cents"] == limit


async def test_nothing_is_undone_while_a_write_is_in_doubt(world):
    world.contract("deposit", settle=None)
    world.bank.arm("deposit", "lie")
    async with world.serving() as ann:
        run = await ann.run(f"{TWO}\nbank.deposit(cents=1)", on_failure="undo")
        assert (await ann.decide(run, "reject"))["outcome"] == "UNKNOWN"
    assert limits_sent(world) == [1, 2]


async def test_an_undo_needs_its_own_permission(world):
    world.contract("refund", permission="bank:refund")
    async with world.serving() as ann:
        up_front = await ann.run(PAY, on_failure="undo")
        afterwards = await undo(ann, await ann.decide(await ann.run(PAY)))
    assert up_front["outcome"] == afterwards["outcome"] == "AUTHORIZATION_DENIED"
    assert world.bank.calls("refund") == []


async def test_an_undo_is_read_back_too(world):
    world.bank.arm("refund", "lie")
    async with world.serving() as ann:
        run = await ann.decide(await ann.run(PAY))
        assert (await undo(ann, run))["outcome"] == "VERIFIED_FAILURE"
        assert (await undo(ann, run))["outcome"] == "VERIFIED_SUCCESS"


@pytest.mark.parametrize("again", ["undo()\n", ""])
async def test_a_new_plan_keeps_the_undo_that_an_earlier_one_made(world, again):
    async with world.serving() as ann:
        for plan in (*TWO.splitlines(), f"undo()\n{PAY}"):
            run = await ann.run(plan, conversation_id="one")
        run = await ann.decide(run, "edit", plan=f"{again}bank.deposit(cents=1)")
    assert limits_sent(world) == [1, 2, 1]
    assert (run["outcome"], run["answer"].count("Undone: ")) == ("VERIFIED_SUCCESS", 1)


async def test_the_built_in_does_not_reach_past_a_run_that_has_not_finished(world):
    large = 'bank.pay(payee_id="payee_rent", cents=60000)'
    world.contract("pay", approval=[{"when": "args.cents > 50000", "by": "payments:approve"}])
    async with world.serving() as ann:
        await ann.run(PAY, conversation_id="c")
        await ann.run(f"bank.set_limit(cents=1)\n{large}", conversation_id="c")
        run = await ann.run("undo()", conversation_id="c")
    assert (run["failure_class"], world.bank.calls("refund")) == ("undo_refused", [])
    assert "has not finished" in run["answer"]
