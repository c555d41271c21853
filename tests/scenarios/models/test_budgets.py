"""The limit on tokens, and what follows when a model that should check a run cannot."""

import asyncio
import json

import pytest

from sayso.runtime.engine import clock
from sayso.runtime.engine.driver import Driver
from tests.support.scripted_model import Hold, Refusal, Say, fenced

pytestmark = pytest.mark.anyio

CONTENT = '{"findings": []}'
SAVE = fenced('bank.deposit(cents=7)\nanswer("Saved.")')
EXTRACTS = 'answer(len([extract(n, "Which?", n="int") for n in range(250)]))'


@pytest.mark.parametrize(
    ("plan", "reply", "limits", "calls"),
    [
        (EXTRACTS, Say('{"n": 1}', input_tokens=100_000), {"cost_usd": 0.01}, 7),
        (EXTRACTS, Say('{"n": 1}', input_tokens=380), {"tokens": 1000}, 3),
        (EXTRACTS, Say('{"n": 1}' + " " * 3000, "", 0, 0), {"tokens": 2000}, 2),
        (
            'answer(delegate("bank", "Look.", max_calls=9, n="int").n)',
            Say('{"call": "account"}', input_tokens=200_000),
            {},
            3,
        ),
    ],
    ids=["side by side", "a low limit", "no usage reported", "a delegate"],
)
async def test_tokens_have_a_limit(world, model, plan, reply, limits, calls):
    world.configuration["limits"] = limits
    model.say("reader", *[reply] * calls)
    async with world.serving() as ann:
        run = await ann.run(plan)
    assert (run["outcome"], "tokens" in run["answer"]) == ("COST_BUDGET_EXHAUSTED", True)
    assert (run["usage"]["model_calls"], run["usage"]["unpriced_calls"]) == (calls, calls)


async def test_a_write_that_the_critic_has_not_checked_waits_for_review(world, model):
    replies = {
        "answered 401": Refusal(401),
        "could not be used": "Line [1] is dangerous.",
        "be used": '{"findings": [{"problem": "It pays twice."}]}',
    }
    model.say("planner", *[SAVE] * 3, fenced("answer(bank.account().balance_cents)"))
    model.say("critic", *replies.values(), *[Refusal(401)] * 3)
    async with world.serving() as ann:
        for reason in replies:
            run = await ann.run(None)
            assert (run["waiting"]["kind"], reason in run["waiting"]["reason"]) == ("review", True)
        assert world.bank.calls("deposit") == []
        run = await ann.decide(run)
        read = await ann.run(None)
    assert (run["outcome"], read["outcome"]) == ("VERIFIED_SUCCESS", "ANSWERED")
    assert "critic: its look at the results" in run["verdict"]["missing_checks"][1]


async def test_a_write_waits_for_review_if_the_budget_leaves_no_call_for_the_critic(world, model):
    model.say("planner", fenced('bank.account()\nreplan("look")'), Say(SAVE, input_tokens=500_000))
    model.say("critic", CONTENT)
    async with world.serving() as ann:
        run = await ann.run(None)
    assert ("500,000 tokens" in run["waiting"]["reason"], run["effects"]) == (True, [])


async def test_an_objection_is_not_lost_among_warnings_or_for_its_length(world, model):
    world.configuration["limits"] = {"revisions": 0}
    warning = {"defect": "missing_check", "severity": "warning", "evidence": "line 1"}
    error = warning | {"severity": "error", "requirement": "No. " * 200, "confidence": "high"}
    model.say("planner", SAVE)
    model.say("critic", json.dumps({"findings": [*[warning] * 10, error]}))
    async with world.serving() as ann:
        assert (await ann.run(None))["waiting"]["findings"][0]["severity"] == "error"


async def test_a_goal_model_that_is_down_is_a_missing_check(world, model):
    model.say("goal", Refusal(401))
    model.say("planner", SAVE)
    async with world.serving() as ann:
        run = await ann.run(None)
    [missing] = run["verdict"]["missing_checks"]
    assert (run["outcome"], "401" in missing) == ("VERIFIED_SUCCESS", True)


@pytest.mark.parametrize("slow", ["critic", "planner"])
async def test_running_out_of_time_over_the_results_costs_no_verified_write(
    world, model, monkeypatch, slow
):
    hold = Hold(CONTENT)
    objection = '[{"defect": "missing_step", "severity": "error", "evidence": "line 1"}]'
    model.say("planner", SAVE, *[hold] * (slow == "planner"))
    model.say("critic", CONTENT, hold if slow == "critic" else objection)
    steady = clock.steady
    drivers, drive = [], Driver.drive
    monkeypatch.setattr(Driver, "drive", lambda it, past: drivers.append(it) or drive(it, past))
    async with world.serving() as ann:
        run = await ann.start(None, on_failure="undo")
        await hold.reached.wait()
        monkeypatch.setattr(clock, "steady", lambda: steady() + 300)
        drivers[-1].notify()
        run = await ann.finished(run)
        hold.release.set()
    assert (run["outcome"], len(run["effects"])) == ("VERIFIED_SUCCESS", 1)


ONE_CALL = 'answer(extract("7", "Which?", n="int").n)'


@pytest.mark.parametrize("limits", [{"tokens_per_day": 1500}, {"cost_usd_per_day": 0.0015}])
async def test_a_users_model_calls_add_up_across_runs_and_restarts(world, model, limits):
    world.configuration["limits"] = limits
    reply = Say('{"n": 7}', input_tokens=900, output_tokens=100)
    model.say("reader", reply, reply, reply, prices={"input": 1, "output": 1})
    async with world.serving() as ann:
        assert [(await ann.run(ONE_CALL))["answer"] for _ in range(2)] == ["7", "7"]
    async with world.serving() as ann:
        run = await ann.run(ONE_CALL)
        assert run["outcome"] == "COST_BUDGET_EXHAUSTED"
        assert f"(limits.{next(iter(limits))}). There is room again at" in run["answer"]
        assert (await ann.named("bo", "customer").run(ONE_CALL))["answer"] == "7"


async def test_runs_at_once_do_not_each_get_the_whole_day(world, model):
    world.configuration["limits"] = {"tokens_per_day": 100}
    model.say("reader", Say('{"n": 7}', input_tokens=900))
    async with world.serving() as ann:
        runs = await asyncio.gather(*(ann.run(ONE_CALL) for _ in range(6)))
    assert [run["outcome"] for run in runs].count("COST_BUDGET_EXHAUSTED") == 5


async def test_a_daily_cost_limit_refuses_a_model_with_no_price(world, model):
    world.configuration["limits"] = {"cost_usd_per_day": 5}
    model.say("reader")
    async with world.serving() as ann:
        assert "its price is unknown" in (await ann.run(ONE_CALL))["answer"]
