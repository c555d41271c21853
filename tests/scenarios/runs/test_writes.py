"""The normal path of a write, and what stops it."""

import pytest

from tests.support.world import PAY, codes

pytestmark = pytest.mark.anyio


async def test_a_write_is_approved_sent_once_and_read_back(world):
    async with world.serving() as ann:
        run = await ann.run(PAY)
        [asked] = run["waiting"]["steps"]
        assert (run["waiting"]["kind"], asked["summary"]) == ("approval", "Pay 12.00 to payee_rent")
        assert world.bank.calls("pay") == []

        run = await ann.decide(run)
        checks = [(each["layer"], each["status"]) for each in await ann.events(run, "check")]

    assert (run["outcome"], run["answer"]) == ("VERIFIED_SUCCESS", "Paid the rent.")
    assert checks == [(1, "PASS"), (2, "PASS"), (3, "PASS")]
    assert run["verdict"]["status"] == "PASS"
    assert [step["status"] for step in run["plan"]["steps"]] == ["done"]
    [effect], [payment] = run["effects"], world.bank.payments("ann")
    assert effect["evidence"]["before"]["balance_cents"] == 100_000
    assert effect["evidence"]["after"]["payments"][0]["reference"] == payment["reference"]


async def test_an_ok_that_changes_nothing_is_a_verified_failure(world):
    world.bank.arm("pay", "lie")
    async with world.serving() as ann:
        run = await ann.decide(await ann.run(PAY))
        streamed = "".join(each["text"] for each in await ann.events(run, "token"))
    assert (run["outcome"], run["failure_class"]) == ("VERIFIED_FAILURE", "false_acknowledgement")
    assert streamed == run["answer"]
    assert "Paid the rent" not in streamed
    assert "Did not take effect: Pay 12.00" in streamed


@pytest.mark.parametrize(
    ("role", "plan", "outcome", "code"),
    [
        ("viewer", f"bank.account()\n{PAY}", "AUTHORIZATION_DENIED", "forbidden"),
        ("customer", "bank.deposit(cents=1)\nbank.acount()", "PLAN_INVALID", "unknown_tool"),
        ("customer", 'bank.pay(payee_id="payee_x", cents=1)', "PLAN_INVALID", "ungrounded"),
        ("customer", None, "PLAN_INVALID", "no_plan"),
    ],
)
async def test_a_refused_plan_reaches_no_server(world, role, plan, outcome, code):
    async with world.serving(role) as ann:
        run = await ann.run(plan)
    assert (run["outcome"], codes(run)) == (outcome, [code])
    assert world.bank.calls() == []


@pytest.mark.parametrize(
    ("last", "code"),
    [
        ('bank.pay(payee_id="payee_x", cents=1)', "ungrounded"),
        ("bank.set_limit(cents=account.balance_cents)", "precondition"),
    ],
)
async def test_a_doomed_plan_never_starts_writing(world, last, code):
    world.contract("set_limit", require={"it stays low": "args.cents <= before.limit_cents"})
    async with world.serving() as ann:
        run = await ann.run(f"account = bank.account()\nbank.deposit(cents=1)\n{last}")
    assert (run["outcome"], codes(run)) == ("EXECUTION_BLOCKED", [code])
    assert {call["tool"] for call in world.bank.calls()} == {"account"}


async def test_an_id_from_an_earlier_run_of_the_conversation_is_grounded(world):
    async with world.serving() as ann:
        first = await ann.run('answer("Here.", show=bank.account().payees)', "who can I pay?")
        plan = "bank.pay(payee_id=shown[1].id, cents=1)"
        run = await ann.run(plan, "the second", conversation_id=first["conversation_id"])
        elsewhere = await ann.run('bank.pay(payee_id="payee_power", cents=1)', "the second")
    assert first["outcome"] == "ANSWERED"
    assert run["waiting"]["steps"][0]["args"]["payee_id"] == "payee_power"
    assert codes(elsewhere) == ["ungrounded"]


async def test_independent_reads_run_side_by_side(world):
    world.bank.arm("account", "hold_before", times=3)
    async with world.serving() as ann:
        run = await ann.start("answer(str(len([bank.account() for _ in range(3)])))")
        await world.bank.held("account", count=3)
        world.bank.release()
        assert (await ann.settled(run))["answer"] == "3"


async def test_a_dry_run_reads_and_shows_the_writes(world):
    plan = "n = bank.account().limit_cents\nbank.deposit(cents=n)\n" + PAY
    async with world.serving() as ann:
        run = await ann.run(plan, mode="dry_run")
    assert run["outcome"] == "PLANNED"
    assert [step["args"]["cents"] for step in run["preview"]] == [50_000, 1200]
    assert [step["status"] for step in run["plan"]["steps"]] == ["done", "planned", "planned"]
    assert {call["tool"] for call in world.bank.calls()} == {"account"}


async def test_a_result_that_fails_expect_is_withheld(world):
    world.contract("account", expect={"it is overdrawn": "result.balance_cents < 0"})
    async with world.serving() as ann:
        run = await ann.run("answer(bank.account().memo)")
        events = await ann.events(run)
    assert (run["outcome"], run["failure_class"]) == ("EXECUTION_BLOCKED", "invalid_answer")
    assert "Welcome" not in str(events)


async def test_attempt_turns_a_tools_error_into_none(world):
    world.bank.arm("account", "error")
    async with world.serving() as ann:
        run = await ann.run("answer(str(attempt(bank.account())))")
    assert (run["outcome"], run["answer"]) == ("ANSWERED", "None")


@pytest.mark.parametrize(
    ("plan", "outcome", "reply"),
    [
        ('ask("Which one?")', "NEEDS_INPUT", "Which one?"),
        ('refuse("Not here.")', "DECLINED", "Not here."),
        ('check(bank.account().payments, "you have paid")', "EXECUTION_BLOCKED", "you have paid"),
        ("answer(bank.account().payments[0].id)", "EXECUTION_BLOCKED", "line 1"),
    ],
)
async def test_other_ends_of_a_plan(world, plan, outcome, reply):
    async with world.serving() as ann:
        run = await ann.run(plan)
    assert run["outcome"] == outcome
    assert reply in run["answer"]


@pytest.mark.parametrize(
    ("condition", "outcome", "checked"),
    [
        ("bank.account().balance_cents == 100005", "VERIFIED_SUCCESS", True),
        ("bank.account().balance_cents == 0", "VERIFIED_FAILURE", True),
        ("bank.account().payments[0].refunded", "UNKNOWN", False),
    ],
)
async def test_the_goals_success_script_decides_the_outcome(world, condition, outcome, checked):
    goal = {"success": f'check({condition}, "it is so")'}
    async with world.serving() as ann:
        run = await ann.run('bank.deposit(cents=5)\nanswer("All done.")', goal=goal)
    assert (run["outcome"], run["verdict"]["goal_checked"]) == (outcome, checked)
    assert ("All done." in run["answer"]) == (outcome == "VERIFIED_SUCCESS")


@pytest.mark.parametrize("line", ["bank.deposit(cents=1)", "remember(a=1)", 'replan("why")'])
async def test_a_success_script_may_only_read(world, line):
    async with world.serving() as ann:
        run = await ann.run("pass", goal={"success": f'check(True, "so")\n{line}'})
    assert run["outcome"] == "PLAN_INVALID"
    assert world.bank.calls() == []


async def test_a_goal_lowers_limits_and_cannot_raise_them(world):
    world.configuration["limits"] = {"tool_calls": 3}
    plan = "for payee in bank.account().payees * 2:\n    bank.deposit(cents=1)"
    async with world.serving() as ann:
        raised = await ann.run(plan, goal={"limits": {"tool_calls": 99}})
        lowered = await ann.run("bank.account()", goal={"limits": {"tool_calls": 0}})
    assert raised["outcome"] == "TOOL_BUDGET_EXHAUSTED"
    assert codes(lowered) == ["over_budget"]
    assert world.bank.calls("deposit") == []


async def test_a_run_ends_when_its_time_is_up(world):
    world.bank.arm("account", "hold_before")
    async with world.serving() as ann:
        run = await ann.run("bank.account()", goal={"limits": {"seconds": 0.1}})
        world.bank.disarm()  # The time may have been up before the call arrived.
        world.bank.release()
    assert run["outcome"] == "TIME_BUDGET_EXHAUSTED"
