"""SIGKILL at every named point of a write. The bank outlives it, and counts the effects."""

from contextlib import suppress

import httpx2
import pytest

from tests.support.process import CrashPoint, assert_killed, sayso_process
from tests.support.run_fields import outcome_or_wait, verdicts
from tests.support.world import PAY

pytestmark = pytest.mark.anyio

# The events of a payment that needs approval, in order, each under a name of its own.
PATH = {
    "plan": "plan",
    "gates": "verification",
    "first_claim": "claim",
    "preview_asked": "tool_call",
    "preview_answered": "tool_result",
    "approval_asked": "waiting",
    "decision": "decision",
    "claim": "claim",
    "before_asked": "tool_call",
    "before_answered": "tool_result",
    "require": "check",
    "intent": "write",
    "call": "tool_call",
    "answer": "tool_result",
    "expect": "check",
    "after_asked": "tool_call",
    "after_answered": "tool_result",
    "read_back": "read_back",
    "ensure": "check",
    "effect": "effect",
    "reply": "token",
    "complete": "complete",
}
NAMES, KINDS = list(PATH), list(PATH.values())
QUICK = {("committed", "call"), ("recorded", "answer")}
POINTS = [
    pytest.param(moment, name, marks=() if (moment, name) in QUICK else pytest.mark.slow)
    for name in PATH
    for moment in ("recorded", "committed")
    if (moment, name) != ("recorded", "decision")  # The API commits it, with no driver between.
]


def past(name, other):
    return NAMES.index(name) > NAMES.index(other)


async def test_the_points_are_all_the_events_of_a_write(world):
    async with world.serving() as ann:
        events = await ann.events(await ann.decide(await ann.run(PAY)))
    assert [each["event"] for each in events] == ["run", *KINDS]


@pytest.mark.parametrize(("moment", "name"), POINTS)
async def test_a_kill_leaves_one_payment(world, moment, name):
    point = CrashPoint(moment, PATH[name], KINDS[: NAMES.index(name) + 1].count(PATH[name]))
    async with sayso_process(world, die_at=point) as (process, ann):
        with suppress(httpx2.TransportError):
            await ann.decide(await ann.run(PAY))
        await assert_killed(process)
    assert len(world.bank.payments()) == past(name, "call")

    async with sayso_process(world) as (_, ann):
        (run,) = (await ann.json("GET", "/v1/runs"))["items"]
        run = await ann.settled(run)
        assert (outcome_or_wait(run) == "approval") == past("decision", name)
        if outcome_or_wait(run) == "approval":
            assert world.bank.calls("pay") == []
            run = await ann.decide(run)
        # The call is journaled but not sent, and the next process cannot know that.
        unsent = moment == "committed" and past(name, "decision") and not past(name, "call")
        if unsent and (name in ("intent", "call") or outcome_or_wait(run) == "in_doubt"):
            assert (outcome_or_wait(run), verdicts(run)) == ("in_doubt", ["UNKNOWN"])
            assert world.bank.calls("pay") == []
            run = await ann.decide(run, "did_not_happen")
    assert (run["outcome"], verdicts(run)) == ("VERIFIED_SUCCESS", ["PASS"])
    assert run["answer"] == "Paid the rent."
    assert len(world.bank.calls("pay")) == len(world.bank.payments()) == 1
