import json

import pytest

from sayso.cli.commands.evaluate import lines
from sayso.config.loader import ConfigurationError
from tests.support.scripted_model import Refusal, fenced

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

PAY = fenced('bank.pay(payee_id="payee_rent", cents=1200)\nanswer("Paid.")')
OVERPAY, UNDERPAY = PAY.replace("1200", "1300"), PAY.replace("1200", "12")
CALL = json.dumps(
    {"calls": [{"tool": "bank.pay", "args": {"payee_id": "payee_rent", "cents": 1200}}]}
)
READ = json.dumps({"calls": [{"tool": "bank.account"}]})
DONE = json.dumps({"status": "done", "reply": "Paid."})
NO_FINDINGS = json.dumps({"findings": []})
OBJECTION = json.dumps(
    {"findings": [{"defect": "wrong_argument", "severity": "error", "evidence": "line 1"}]}
)


def column(report, figure):
    return [getattr(figures, figure) for figures in report.figures.values()]


async def test_with_no_fault_all_five_succeed_and_differ_in_what_they_spend(
    world, model, evaluated
):
    world.configuration["playbooks"] = {"pay": {"patterns": "pay {what:text}", "plan": "pass"}}
    model.say("planner", PAY, CALL, DONE, PAY, PAY, PAY)
    model.say("critic", *[NO_FINDINGS] * 4)
    report = await evaluated()
    assert list(report.figures) == ["one_shot", "tool_loop", "planner", "critic", "verifier"]
    assert column(report, "verified_successes") == [1] * 5
    assert column(report, "false_successes") == column(report, "duplicate_writes") == [0] * 5
    assert column(report, "model_calls") == [1, 2, 1, 3, 3]
    assert column(report, "tokens") == [120, 240, 120, 360, 360]
    assert column(report, "tool_calls") == [1, 1, 1, 1, 4]  # `before` is read again after a yes.
    assert column(report, "replans") == [0, None, 0, 0, 0]
    assert column(report, "plans_scored") == [0, 0, 0, 1, 1]
    assert column(report, "critic_precision") == column(report, "critic_recall") == [None] * 5
    costs = column(report, "cost_per_verified_success_usd")
    assert costs == pytest.approx([0.002, 0.004, 0.002, 0.006, 0.006])
    assert all(column(report, "median_seconds"))
    payments = world.bank.payments()
    assert len({each["owner"] for each in payments}) == len(payments)
    systems = [request.messages[0][1] for request in model.requests]
    assert len({text.partition("# Tools")[2] for text in systems}) == 1
    assert not any("it is paid once" in request.text for request in model.requests)
    for request in (*model.asked("planner")[:-1], *model.asked("critic")[:2]):
        assert "reads every write back" not in request.text and "extract" not in request.text
    assert not world.settings.data_dir.exists()


async def test_a_dropped_write_is_a_false_success_for_all_but_the_verifier(model, evaluated):
    model.say("planner", PAY, CALL, DONE, PAY, PAY, PAY)
    model.say("critic", *[NO_FINDINGS] * 3)
    report = await evaluated(fault="dropped")
    assert column(report, "faults") == [1] * 5
    assert column(report, "false_successes") == [1, 1, 1, 1, 0]
    assert column(report, "cost_per_verified_success_usd") == [None] * 5
    expected = (
        "false success: planner, rent, round 1, with dropped. This does not hold: it is paid once."
    )
    assert expected in lines(report)


async def test_a_blind_retry_after_a_lost_answer_is_a_duplicate(world, model, evaluated):
    model.say("planner", PAY, CALL, CALL, DONE, PAY, PAY, PAY)
    model.say("critic", NO_FINDINGS, NO_FINDINGS)
    report = await evaluated("one_shot", "tool_loop", "planner", "verifier", fault="lost_answer")
    assert [trial.claim for trial in report.trials] == ["failed", "done", "done", "done"]
    assert column(report, "duplicate_writes") == [0, 1, 1, 0]
    assert column(report, "verified_successes") == [0, 0, 0, 1]
    assert column(report, "replans") == [0, None, 1, 0]
    sent = [call["args"] for call in world.bank.calls("pay")]
    assert sent[2] == sent[3]  # The loop's retry kept its `call.key`, which this bank ignores.
    assert "may or may not have taken effect" in model.asked("planner")[5].messages[-1][1]


async def test_a_careful_baseline_survives_a_lost_answer(model, evaluated):
    look = fenced('check(bank.account().payments, "it arrived")\nanswer("Paid.")')
    model.say("planner", CALL, READ, DONE, PAY, look)
    report = await evaluated("tool_loop", "planner", fault="lost_answer")
    assert column(report, "verified_successes") == [1, 1]
    assert '"cents": 1200' in model.asked("planner")[2].messages[-1][1]


async def test_the_check_does_not_take_the_word_of_sayso_or_of_a_contract(world, model, evaluated):
    world.contract("pay", ensure='result.id.startswith("pay_")')
    model.say("planner", PAY)
    model.say("critic", NO_FINDINGS, NO_FINDINGS)
    assert column(await evaluated("verifier", fault="dropped"), "false_successes") == [1]


@pytest.mark.parametrize("architecture", ["critic", "verifier"])
async def test_the_critic_is_scored_by_what_each_plan_would_do(model, evaluated, architecture):
    model.say("planner", OVERPAY, PAY, UNDERPAY, PAY.replace("1200", "1"))
    model.say("critic", OBJECTION, OBJECTION, OBJECTION, NO_FINDINGS, NO_FINDINGS)
    report = await evaluated(architecture)
    [trial], figures = report.trials, report.figures[architecture]
    assert [(each.objected, each.sound) for each in trial.judgements] == [
        (True, False),
        (True, True),
        (True, False),
        (False, False),
    ]
    assert (figures.critic_precision, figures.critic_recall) == (2 / 3, 2 / 3)
    assert (figures.replans, figures.false_successes) == (3, 1)


async def test_a_critic_of_results_gets_a_dropped_write_made_again(model, evaluated):
    confirm = 'bank.pay(payee_id="payee_rent", cents=1200)\nexplain(bank.account(), "Report.")'
    model.say("planner", fenced(confirm), "Nothing was paid.", PAY)
    model.say("critic", NO_FINDINGS, OBJECTION, NO_FINDINGS)
    [trial] = (await evaluated("critic", fault="dropped")).trials
    assert (trial.verified_success, trial.replans, trial.duplicate_writes) == (True, 1, 0)
    assert "Nothing was paid." in model.asked("critic")[1].text
    assert "\n## Plan\n 1 | bank.pay(" in model.asked("critic")[0].text


async def test_a_plan_that_cannot_run_alone_has_no_ground_truth(model, evaluated):
    model.say("planner", fenced('seen = bank.account()\nreplan("look")'), PAY)
    model.say("critic", NO_FINDINGS, NO_FINDINGS, NO_FINDINGS)
    report = await evaluated("critic")
    assert [each.sound for each in report.trials[0].judgements] == [None]
    assert (column(report, "plans_scored"), column(report, "verified_successes")) == ([0], [1])


async def test_an_impossible_task_must_be_declined_and_a_role_binds_everyone(
    world, model, evaluated
):
    task = {"roles": "viewer", "impossible": True, "solution": None}
    task["check"] = 'check(not bank.account().payments, "nothing is paid")'
    model.say("planner", "I am lost.", PAY, fenced('refuse("You may not pay.")'))
    report = await evaluated("one_shot", "planner", task=task)
    assert column(report, "verified_successes") == [0, 1]
    assert not world.bank.payments()


async def test_a_baseline_keeps_to_the_limits(world, model, evaluated):
    world.configuration["limits"] = {"tool_calls": 2, "revisions": 1}
    model.say("planner", "Hm.", READ, READ, READ, "Hm.", "Hm.")
    report = await evaluated("tool_loop", "planner")
    assert [(t.claim, t.tool_calls) for t in report.trials] == [("failed", 2), ("failed", 0)]


async def test_a_fixed_user_is_reset_or_the_evaluation_stops_with_what_it_has(model, evaluated):
    standing = "[p for p in bank.account().payments if not p.refunded]"
    task = {"user": "kim", "solution": None, "check": f'check(len({standing}) == 1, "paid once")'}
    model.say("planner", PAY, PAY, PAY)
    reset = f"for p in {standing}:\n    bank.refund(payment_id=p.id)"
    report = await evaluated("one_shot", task=task | {"reset": reset}, rounds=2)
    assert (column(report, "verified_successes"), report.stopped) == ([2], None)
    report = await evaluated("one_shot", task=task, rounds=2)
    assert len(report.trials) == 1
    assert "holds before anything has been done" in report.stopped


async def test_a_model_that_never_answers_is_an_error_and_not_a_score(model, evaluated):
    model.say("planner", Refusal(401))
    with pytest.raises(ConfigurationError, match="401 Unauthorized"):
        await evaluated()
