"""The critic and the goal model."""

import json

import pytest

from tests.support.scripted_model import fenced

pytestmark = pytest.mark.anyio

CONTENT = json.dumps({"findings": []})


def deposit(cents):
    return fenced(f'bank.deposit(cents={cents})\nanswer("Saved.")')


def objection(evidence="line 1", severity="error", defect="wrong_argument"):
    finding = {"defect": defect, "severity": severity, "evidence": evidence, "suggestion": "Use 9."}
    return json.dumps({"findings": [finding]})


def deposited(world):
    return [call["args"]["cents"] for call in world.bank.calls("deposit")]


async def test_an_objection_causes_a_revision(world, model):
    model.say("planner", "My secret reasoning.\n" + deposit(7), deposit(9))
    model.say("critic", objection(), CONTENT, CONTENT)
    async with world.serving() as ann:
        run = await ann.run(None, "save nine cents")
    assert (run["outcome"], deposited(world)) == ("VERIFIED_SUCCESS", [9])
    assert "Use 9." in model.asked("planner")[1].text
    assert "secret reasoning" not in model.asked("critic")[0].text


@pytest.mark.parametrize(
    "reply",
    [
        objection("line 40"),
        objection("s7"),
        objection("the user hates it"),
        objection(defect="ugly"),
    ],
)
async def test_a_critic_that_invents_evidence_changes_nothing(world, model, reply):
    model.say("planner", deposit(7))
    model.say("critic", reply, "no JSON at all")
    async with world.serving() as ann:
        run = await ann.run(None, "save a little")
        on_plan, on_results = await ann.events(run, "critique")
    assert (run["outcome"], run["plan"]["version"]) == ("VERIFIED_SUCCESS", 1)
    assert (on_plan["findings"], on_plan["dropped"], on_results["usable"]) == ([], 1, False)


@pytest.mark.parametrize(("revisions", "plans"), [(0, 1), (3, 2)])
async def test_a_standing_objection_goes_to_a_person(world, model, revisions, plans):
    world.configuration["limits"] = {"revisions": revisions}
    model.say("planner", *[deposit(7)] * plans)
    model.say("critic", objection("save nine cents"), CONTENT)
    async with world.serving() as ann:
        run = await ann.run(None, "please save nine cents")
        assert (run["waiting"]["kind"], deposited(world)) == ("review", [])
        assert run["waiting"]["findings"][0]["suggestion"] == "Use 9."
        assert (await ann.decide(run))["outcome"] == "VERIFIED_SUCCESS"


async def test_on_results_it_gets_one_more_read_and_no_more(world, model):
    model.say("planner", deposit(7), fenced("answer(str(bank.account().balance_cents))"))
    model.say("critic", CONTENT, objection(defect="unsupported_answer"), CONTENT)
    async with world.serving() as ann:
        run = await ann.run(None)
    assert (run["outcome"], deposited(world)) == ("VERIFIED_SUCCESS", [7])
    assert run["answer"] == "Took effect: bank.deposit(cents=7).\n100007"


async def test_a_content_critic_cannot_make_a_run_succeed(world, model):
    world.bank.arm("deposit", "lie")
    model.say("planner", deposit(7))
    model.say("critic", CONTENT)
    async with world.serving() as ann:
        assert (await ann.run(None))["outcome"] == "VERIFIED_FAILURE"


@pytest.mark.parametrize(
    ("success", "outcome", "checked"),
    [
        ('check(bank.account().balance_cents == 100007, "saved")', "VERIFIED_SUCCESS", True),
        ('check(bank.account().balance_cents == 0, "empty")', "UNKNOWN", True),
        ('bank.deposit(cents=1)\ncheck(True, "so")', "VERIFIED_SUCCESS", False),
    ],
)
async def test_the_goal_model(world, model, success, outcome, checked):
    world.configuration["limits"] = {"replans": 0}
    model.say("goal", json.dumps({"constraints": ["Only a little."], "success": success}))
    model.say("planner", deposit(7))
    async with world.serving() as ann:
        run = await ann.run(None)
    assert (run["outcome"], run["verdict"]["goal_checked"]) == (outcome, checked)
    assert "Only a little." in model.asked("planner")[0].text
    assert deposited(world) == [7]


async def test_a_persons_false_success_check_means_a_replan_and_then_failure(world, model):
    model.say("planner", deposit(7), deposit(7))
    goal = {"success": 'check(bank.account().balance_cents == 0, "it is empty")'}
    async with world.serving() as ann:
        run = await ann.run(None, goal=goal)
    assert (run["outcome"], deposited(world)) == ("VERIFIED_FAILURE", [7])
