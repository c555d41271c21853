import pytest

from sayso.audit.replay import replay
from sayso.core.writes import settle
from tests.support.world import PAY

pytestmark = pytest.mark.anyio


async def test_runs_of_every_kind_replay_alike_beside_their_server(world, past):
    async with world.serving() as ann:
        paid = await ann.decide(await ann.run(PAY))
        undone = await ann.settled(await ann.json("POST", f"/v1/runs/{paid['id']}/undo"))
        rejected = await ann.decide(await ann.run(PAY), "reject")
        edited = await ann.decide(await ann.run(PAY), "edit", plan="bank.deposit(cents=1)")
        world.bank.arm("deposit", "lie")
        lied = await ann.run("bank.set_limit(cents=5)\nbank.deposit(cents=2)", on_failure="undo")
        world.bank.arm("set_limit", "malformed")
        resent = await ann.run("bank.set_limit(cents=6)")
        others = [await ann.run(plan) for plan in (None, "bank.nothing()", PAY)]
        dry = await ann.run(PAY, mode="dry_run")
        calls = len(world.bank.calls())
        for run in (paid, undone, rejected, edited, lied, resent, dry, *others):
            told = replay(await past(run))
            assert (told.divergence, told.outcome) == (None, run["outcome"])
            assert [line.seq for line in told.lines] == list(range(1, run["seq"] + 1))
        assert len(world.bank.calls()) == calls
    story = [(line.role, line.text) for line in replay(await past(paid)).lines]
    assert story.index(("knew", "ann decided: approve")) < story.index(
        ("chose", "s1 journal the write: Pay 12.00 to payee_rent")
    )


async def test_a_changed_coordinator_diverges_where_it_would_choose_otherwise(
    world, past, monkeypatch
):
    async with world.serving() as ann:
        world.bank.arm("deposit", "error_after_effect")
        run = await ann.run("bank.deposit(cents=2)")
    monkeypatch.setitem(settle.VERDICTS["error"], "holds", "FAIL")
    told = replay(await past(run))
    assert told.divergence.journal.startswith("s1 ensure PASS")
    assert told.divergence.today.startswith("s1 ensure FAIL")
    assert told.lines[told.divergence.seq - 1].text == told.divergence.journal


async def test_personal_values_are_masked_unless_asked_for(world, past):
    world.contract("pay", accepts_personal=["payee_id"])
    async with world.serving() as ann:
        run = await past(await ann.decide(await ann.run(PAY)))
    assert "payee_rent" not in replay(run).model_dump_json()
    assert "payee_rent" in replay(run, clear=True).model_dump_json()
