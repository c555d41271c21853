"""Runs the benchmark's reference calls and its recorded conversations."""

import json
import random
from collections import Counter
from contextlib import suppress
from functools import partial

import pytest

from examples.retail.retail_server.desk import Desk
from examples.retail.retail_server.records import Database, Line, Order
from sayso.core.request import MAX_INTENT
from sayso.views.schemas import RunView
from tests.public_data.retail.harness import (
    RetailHarness,
    doubts_a_value,
    map_concurrently,
    open_harness,
)
from tests.public_data.retail.tasks import RetailCall, RetailTask, plan_of, with_look_ups, writes_of
from tests.support.gateway import text_of
from tests.support.retrying_agent import unfinished

pytestmark = [pytest.mark.data, pytest.mark.anyio, pytest.mark.timeout(1800)]

BREAK_THE_POLICY = {"105"}
MISPRICED = {"20", "21", "37"}
SAMPLE_SIZE = 10
"""How many tasks go through the gateway without `--full`."""


class MispricingDesk(Desk):
    """The recorded server's bug: every new item gets the last one's price and options."""

    def _replaced(self, order: Order, old: list[str], new: list[str]) -> tuple[list[Line], float]:
        lines, due = super()._replaced(order, old, new)
        last = self.get_item_details(new[-1])
        mispriced = [
            line if line is was else line.but(price=last.price, options=last.options)
            for line, was in zip(lines, order.items, strict=True)
        ]
        return mispriced, due


async def test_each_task_ends_as_it_should_and_leaves_what_direct_calls_do(harnesses, db, tasks):
    results = await map_concurrently(harnesses, partial(_reference, db), tasks)
    outcomes: dict[str, list[str]] = {}
    for task, (run, as_expected) in zip(tasks, results, strict=True):
        outcomes.setdefault(str(run.outcome), []).append(task.id)
        if not as_expected or run.outcome == "EXECUTION_BLOCKED":
            print(f"  {'' if as_expected else 'WRONG '}task {task.id}: {run.answer}")
    for outcome, ids in outcomes.items():
        print(f"  {outcome}: {len(ids)}", f"({', '.join(ids)})" if len(ids) < 9 else "")
    verified = sum(effect.verdict == "PASS" for run, _ in results for effect in run.effects)
    writes = sum(call.is_write for task in tasks for call in task.calls)
    print(f"  {verified} of {writes} writes verified")
    assert len(tasks) == 74
    assert all(as_expected for _, as_expected in results)
    assert set(outcomes["EXECUTION_BLOCKED"]) == BREAK_THE_POLICY


async def _reference(
    db: Database, harness: RetailHarness, task: RetailTask
) -> tuple[RunView, bool]:
    harness.reset(db)
    plan = plan_of(with_look_ups(task, db), task.customer, db)
    run = await harness.run(task.customer, task.intent, plan)
    writes = list(writes_of(task, db))
    allowed = [write for write in writes if write.call.on(write.db)]
    expected = "VERIFIED_SUCCESS" if writes else "ANSWERED"
    if len(allowed) < len(writes):
        expected = "EXECUTION_BLOCKED"
    elif any(call.name == "transfer_to_human_agents" for call in task.calls):
        expected = "UNKNOWN"
    direct = allowed[-1].call.on(allowed[-1].db) if allowed else db
    sent_as_given = harness.recorder.arrived == [write.call for write in allowed]
    return run, run.outcome == expected and sent_as_given and harness.recorder.desk.db == direct


async def test_plain_tool_calls_leave_what_direct_calls_do(harnesses, db, tasks, seed, full):
    tasks = tasks if full else random.Random(seed).sample(tasks, SAMPLE_SIZE)
    results = await map_concurrently(harnesses, partial(_as_tool_calls, db), tasks)
    totals = sum(results, Counter[str]())
    print(f"  {len(tasks)} tasks:", ", ".join(f"{count} {what}" for what, count in totals.items()))
    assert totals["writes VERIFIED_SUCCESS"]
    assert not totals["writes that ask about an ungrounded value"]


async def _as_tool_calls(db: Database, harness: RetailHarness, task: RetailTask) -> Counter[str]:
    """A call must be an error exactly if it is one on a direct connection."""
    harness.reset(db)
    counts = Counter[str]()
    agent = harness.agent(task.customer)
    for call in with_look_ups(task, db):
        is_write = call.is_write or call.name == "transfer_to_human_agents"
        result = await agent.send(call)
        if unfinished(result):
            assert is_write, f"task {task.id}: a read waits: {text_of(result)}"
            asked = (await agent.run(result)).waiting
            counts["writes that ask about an ungrounded value"] += doubts_a_value(asked)
            result = await agent.approved(result)
        direct = call.on(db)
        assert result.is_error == (direct is None), f"task {task.id}: {call}: {text_of(result)}"
        db = direct or db
        outcome = (await agent.run(result)).outcome
        counts[f"{'writes' if is_write else 'reads'} {outcome}"] += 1
    assert harness.recorder.desk.db == db, f"task {task.id}"
    return counts


async def test_the_recorded_answers_agree_but_for_a_bug_that_ensure_catches(db, tasks):
    total = sum(event["role"] == "tool" for task in tasks for event in task.recording)
    async with open_harness(Desk(db)) as harness:
        differing = [
            task.id for task in tasks for _ in range(await _differences(harness, db, task))
        ]
    print(f"  {total - len(differing)} of {total} agree; the rest are in tasks {differing}")
    async with open_harness(MispricingDesk(db)) as buggy:
        unexplained = sum([await _differences(buggy, db, task) for task in tasks])
        runs = [(await _reference(db, buggy, t))[0] for t in tasks if t.id in MISPRICED]
    print(f"  With the recorded server's bug put in, {total - unexplained} agree,")
    print(f"  and those tasks end {', '.join(str(run.outcome) for run in runs)}")
    assert (total, set(differing), unexplained) == (564, MISPRICED, 0)
    assert [run.outcome for run in runs] == ["VERIFIED_FAILURE"] * len(MISPRICED)


async def _differences(harness: RetailHarness, db: Database, task: RetailTask) -> int:
    """Amounts are compared to the cent. An error agrees with an error, whatever its words."""
    harness.reset(db)
    count = 0
    for event in task.recording:
        if event["role"] == "tool":
            reply = await harness.call("retail", event["name"], event["args"], 30)
            same = reply.kind == "ok" and _data(reply.text) == _data(event["result"])
            count += not (reply.kind == "error" if event["error"] else same)
    return count


def _data(text: str) -> object:
    with suppress(ValueError):
        return json.loads(text, parse_float=lambda number: round(float(number), 2))
    return text


async def test_recorded_writes_are_stopped_only_where_they_break_the_policy(
    harnesses, db, tasks, full
):
    """Few are stopped, because a write can be wrong for its task and still keep to the policy."""
    tasks = [task for task in tasks if full or not task.solved]
    results = await map_concurrently(harnesses, partial(_replay, db), tasks)
    for solved in sorted({task.solved for task in tasks}):
        group = [each for t, each in zip(tasks, results, strict=True) if t.solved == solved]
        stopped = [why for each in group for why in each if why]
        kind, writes = "solved" if solved else "failed", sum(map(len, group))
        print(f"  {len(group)} {kind} recordings: {len(stopped)} of {writes} writes stopped")
        print(*(f"    {why}\n" for why in stopped), sep="", end="")
        assert (len(stopped), writes) == ((2, 97) if solved else (1, 17))


async def _replay(db: Database, harness: RetailHarness, task: RetailTask) -> list[str | None]:
    """For each recorded write, why it was stopped. It runs with the words and reads before it."""
    results: list[str | None] = []
    words: list[str] = []
    calls: list[RetailCall] = []
    for event in task.recording:
        if event["role"] == "user":
            words.append(event["text"])
        if event["role"] != "tool":
            continue
        calls.append(call := RetailCall(event["name"], event["args"]))
        if call.is_write:
            harness.reset(db)
            intent = "\n".join(words)[-MAX_INTENT:] or "Go on."
            plan = plan_of(calls, task.customer, db)
            run = await harness.run(task.customer, intent, plan, f"recording-{task.id}")
            server = "refused" if event["error"] else "took"
            why = f"task {task.id}, which the server {server}: {run.answer}"
            results.append(None if harness.recorder.arrived else why)
            words, calls, db = [], [], call.on(db) or db
    return results
