import copy

import pytest

from sayso.audit.spent import Spent
from sayso.audit.what_if import what_if
from sayso.config.loader import load_configuration
from sayso.contracts.budget import Charge
from sayso.contracts.messages import digest
from tests.support.world import PAY, TOOLS

pytestmark = pytest.mark.anyio

SECOND = [{}, {"when": "args.cents > 1000", "by": "payments:approve"}]
ELSEWHERE = {"after": "bank.statement()", "ensure": "after.ok", "find": None}
CHANGES = [
    ({}, []),
    ({"summary": '"Pay it"', "require": {"it is small": "args.cents < 9999"}}, []),
    ({"permission": "bank:big"}, [("stopped", "s2", "gates")]),
    ({"grounded": {"payee_id": "results", "cents": "results"}}, [("stopped", "s2", "guard")]),
    ({"require": {"rich": "before.balance_cents > 200000"}}, [("stopped", "s2", "require")]),
    ({"expect": {"numbered": 'result.id == "1"'}}, [("unverified", "s2", "expect")]),
    ({"ensure": "len(after.payments) == 2"}, [("stopped", "s2", "ensure")]),
    ({"ensure": "len(after.payments) == 2", "settle": None}, [("held", "s2", "ensure")]),
    (dict.fromkeys(("ensure", "after", "find", "settle")), [("unverified", "s2", "ensure")]),
    ({"approval": SECOND}, [("held", "s2", "approval")]),
    (ELSEWHERE, [("cannot_tell", "s2", "read")]),
]


async def differences(world, run, **options):
    world.save()
    found = await what_if(run, load_configuration(world.settings.config), **options)
    return [(each.kind, each.step, each.rule) for each in found.differences]


async def test_each_changed_rule_is_found_at_its_step(world, past):
    async with world.serving() as ann:
        run = await past(await ann.decide(await ann.run(f"bank.account()\n{PAY}")))
    calls = len(world.bank.calls())
    for change, expected in CHANGES:
        world.tools = copy.deepcopy(TOOLS) | {"statement": {"effect": "read", "pin": "0" * 32}}
        world.contract("pay", **change)
        assert await differences(world, run) == expected, change
    world.tools = copy.deepcopy(TOOLS)
    world.contract("account", expect={"empty": "result.balance_cents == 0"})
    assert await differences(world, run) == [("stopped", "s1", "expect")]
    world.configuration["roles"]["customer"] = ["bank:read"]
    assert await differences(world, run) == [("stopped", "s2", "gates")]
    assert len(world.bank.calls()) == calls


async def test_a_write_that_was_sent_again_is_judged_by_its_own_read_back(world, past):
    world.contract("pay", settle=0, timeout=1)
    world.bank.arm("pay", "hold_before")
    async with world.serving() as ann:
        run = await ann.decide(await ann.run(PAY))
        await ann.stream(run, after=run["seq"], until="read_back")  # It looks again by itself.
        run = await past(await ann.decide(run, "did_not_happen"))
    assert run.run.end.outcome == "VERIFIED_SUCCESS"
    spent = Spent()
    world.configuration["budgets"] = {"b": {"tools": ["bank.pay"], "window": "1 day", "max": 1}}
    assert await differences(world, run, spent=spent) == []
    charge = Charge(budget="b", account=digest("budget", "b"), amount=0, seconds=1, max=None)
    assert spent.balance(charge, run.run.at).used == 1


async def test_what_stopped_a_run_anyway_is_no_difference(world, past):
    async with world.serving() as ann:
        world.bank.arm("deposit", "lie")
        runs = [await ann.run(plan) for plan in ("bank.deposit(cents=1)", PAY, None)]
        runs.append(await ann.decide(await ann.run(PAY), "reject"))
        runs.append(await ann.named("vi", "viewer").run("bank.deposit(cents=1)"))
    world.contract("set_limit", settle=9)
    assert [await differences(world, await past(run)) for run in runs] == [[]] * 5


async def test_a_lifted_rule_frees_a_run(world, past):
    async with world.serving("viewer") as ann:
        run = await past(await ann.run("bank.deposit(cents=1)"))
    world.configuration["roles"]["viewer"] = ["bank:*"]
    assert ("freed", "s1", "gates") in await differences(world, run)


async def test_a_read_from_before_a_write_does_not_stand_in_for_one_after_it(world, past):
    world.contract("deposit", after=None, ensure=None, settle=None)
    async with world.serving() as ann:
        run = await past(await ann.run("bank.deposit(cents=1)"))
    world.tools = copy.deepcopy(TOOLS)
    assert await differences(world, run) == [("cannot_tell", "s1", "read")]
