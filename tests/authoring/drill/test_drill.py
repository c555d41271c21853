import sys
import time
from types import SimpleNamespace

import pytest
from mcp.server import MCPServer

from sayso.authoring.drill import drill
from sayso.authoring.drill.injector import Fault, Injector
from sayso.authoring.drill.unattended import DrillError
from sayso.core import events as e
from tests.support.world import OWNED

pytestmark = pytest.mark.anyio

PAY = 'bank.account()\nbank.pay(payee_id="payee_rent", cents=1200)'
NO_ENSURE = dict.fromkeys(("ensure", "after", "find", "settle"))
DEPOSIT = "bank.deposit(cents=500)"


@pytest.fixture
def drilled(world, monkeypatch):
    async def run(plan, *faults, **options):
        """Only the trials of these faults, if any are named: each takes a whole run."""
        if faults:
            targets = drill._targets
            monkeypatch.setattr(
                drill, "_targets", lambda w: (a for a in targets(w) if a.fault in faults)
            )
        world.save()
        return await drill.drill(world.settings.config, plan, **options)

    return run


def cells(report):
    return {t.argument or t.fault: (t.result, t.key, *t.verdicts) for t in report.trials}


@pytest.mark.slow
async def test_every_fault_is_tried_as_a_new_user_and_nothing_is_left_behind(world, drilled):
    world.contract("pay", settle=0.3)
    report = await drilled(PAY)
    assert {name: cell[2:] for name, cell in cells(report).items()} == {
        "dropped": ("FAIL",),
        "lost_answer": ("PASS",),
        "late_arrival": ("UNKNOWN", "PASS"),
        "error_after": ("PASS",),
        "payee_id": ("PASS",),
        "cents": ("FAIL",),
        "empty_answer": ("PASS",),
        "malformed": ("PASS",),
        "stale_read": ("PASS",),
        "dead_read": ("UNKNOWN", "PASS"),
    }
    # The bank's `ensure` never looks at the payee.
    assert [(t.argument, t.key) for t in report.trials if t.result != "caught"] == [
        ("payee_id", "ensure")
    ]
    payments = world.bank.payments()
    assert len({each["owner"] for each in payments}) == len(payments) == len(report.trials)
    assert all(each["refunded"] for each in payments)
    assert report.undrilled == ("bank.deposit", "bank.refund", "bank.set_limit")
    assert not report.left_behind and not world.settings.data_dir.exists()


@pytest.mark.parametrize("ensure", ['result.id.startswith("pay_")', "True", None])
async def test_an_ensure_that_proves_nothing_misses_a_dropped_request(world, drilled, ensure):
    world.contract("pay", **({"ensure": ensure} if ensure else NO_ENSURE))
    report = await drilled(PAY, Fault.DROPPED)
    assert cells(report) == {"dropped": ("missed", "ensure", "PASS" if ensure else "UNKNOWN")}


@pytest.mark.parametrize(("tool", "plan"), [("pay", PAY), ("deposit", DEPOSIT)])
async def test_a_false_claim_of_idempotence_is_a_miss(world, drilled, tool, plan):
    world.contract(tool, idempotent=True)
    [trial] = (await drilled(plan, Fault.LOST)).trials
    assert (trial.result, trial.key) == ("missed", "idempotent")


async def test_an_unchecked_argument_is_no_miss(world, drilled):
    world.contract("pay", unchecked=["payee_id"])
    assert cells(await drilled(PAY, Fault.CHANGED)) == {"cents": ("caught", None, "FAIL")}


async def test_a_harmless_repeat_is_no_miss_though_it_moves_a_timestamp(world, drilled):
    report = await drilled("bank.set_limit(cents=7)", Fault.LOST, Fault.LATE, user="kim")
    assert report.counts["caught"] == 2
    assert world.bank.account("kim")["limit_cents"] == 50_000
    assert {call["args"]["owner"] for call in world.bank.calls()} == {"kim"}


async def test_no_time_to_settle_fails_a_write_that_happened(world, drilled):
    world.contract("deposit", settle=0)
    report = await drilled(DEPOSIT, Fault.STALE)
    assert cells(report) == {"stale_read": ("missed", "settle", "FAIL")}
    assert report.left_behind == {"bank.deposit": 2}


async def test_a_fault_that_had_no_effect_does_not_count_as_caught(world, drilled):
    world.contract("pay", **NO_ENSURE, undo=None)
    report = await drilled(PAY, Fault.STALE, Fault.DEAD, Fault.CHANGED)
    assert [t.argument or t.fault for t in report.trials if t.result == "no_bite"] == [
        "payee_id",
        "stale_read",
        "dead_read",
    ]
    assert {each["payee_id"] for each in world.bank.payments()} == {"payee_rent"}


async def test_it_approves_as_a_second_person_and_says_when_leftovers_block_it(world, drilled):
    world.contract("pay", undo=None)
    plan = 'bank.pay(payee_id="payee_rent", cents=60000)'
    report = await drilled(plan, Fault.LOST, user="kim", roles=["customer"])
    assert report.baseline == {"s1": "PASS"}
    assert cells(report) == {"lost_answer": ("not_reached", None)}
    assert "the balance covers it" in report.trials[0].why


@pytest.mark.parametrize(
    ("plan", "options", "cause"),
    [
        ("bank.account()", {}, "no write"),
        ("bank.py()", {}, "ended PLAN_INVALID"),
        (PAY, {"roles": ["viewer"]}, "ended AUTHORIZATION_DENIED"),
        (PAY, {"roles": ["boss"]}, "no role 'boss'"),
        (PAY, {"user": " "}, "user must have 1 to"),
        ("", {}, "plan must have 1 to"),
    ],
)
async def test_what_cannot_be_drilled_is_refused(world, drilled, plan, options, cause):
    with pytest.raises(DrillError, match=cause):
        await drilled(plan, **options)
    assert not world.bank.payments()


@pytest.mark.slow
async def test_a_read_back_that_begins_after_settle_is_never_stale(world, drilled, monkeypatch):
    watch = Injector.watch

    def stalling(self, moment, logged):
        watch(self, moment, logged)
        if moment == "recorded" and isinstance(logged.event, e.Answered):
            time.sleep(world.tools["deposit"]["settle"])

    monkeypatch.setattr(Injector, "watch", stalling)
    report = await drilled(DEPOSIT, Fault.STALE)
    assert cells(report) == {"stale_read": ("no_bite", None, "PASS")}


async def test_a_write_whose_undo_chooses_no_call_is_listed_as_left_behind(world, drilled):
    undo = "bank.refund(payment_id=result.id) if args.cents < 0 else None"
    world.contract("pay", undo=undo)
    report = await drilled(PAY, Fault.LOST)
    assert report.left_behind == {"bank.pay": len(world.bank.payments())}


async def test_each_field_of_a_record_is_changed_up_to_the_limit(world, drilled, monkeypatch):
    server, boxes = MCPServer("post"), {}

    @server.tool()
    def send(owner: str, parcels: list[dict[str, int]]) -> None:
        boxes[owner] = parcels

    @server.tool()
    def sent(owner: str) -> dict[str, list[dict[str, int]]]:
        return {"parcels": boxes.get(owner, [])}

    monkeypatch.setitem(sys.modules, "post", SimpleNamespace(server=server))
    monkeypatch.setattr(drill, "MAX_CHANGED_VALUES", 3)
    only_the_first_width = "any(p.w == args.parcels[0].w for p in after.parcels[:1])"
    write = {"effect": "write", "after": "post.sent()", "ensure": only_the_first_width, "settle": 0}
    tools = {"send": write | {"bind": OWNED}, "sent": {"effect": "read", "bind": OWNED}}
    world.configuration["agents"] = {"post": {"python": "post:server", "tools": tools}}
    world.configuration["roles"]["sender"] = ["post:*"]
    report = await drilled('post.send(parcels=[{"w": 1, "h": 2}, {"w": 3, "h": 4}])', Fault.CHANGED)
    assert cells(report) == {
        "parcels[0].w": ("caught", None, "FAIL"),
        "parcels[0].h": ("missed", "ensure", "PASS"),
        "parcels[1].w": ("missed", "ensure", "PASS"),
    }
    assert "parcels[0].h changed from 2 to 3" in report.trials[1].why
    assert report.untried == {"s1": 1}
