"""The reference calls and the recorded ones: do they run as they should?"""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from examples.retail.retail_server.desk import Desk
from examples.retail.retail_server.records import Database, Line, Order
from sayso.core.request import MAX_INTENT
from sayso.views.schemas import RunView
from tau2.data import Call, Task, plan_of, with_look_ups, writes_of
from tau2.rig import Rig, open_rig, shared_out

BREAK_THE_POLICY = {"105"}
MISPRICED = {"20", "21", "37"}


class Mispricing(Desk):
    """The recorded server's bug: every new item gets the last one's price and options."""

    def _replaced(self, order: Order, old: list[str], new: list[str]) -> tuple[list[Line], float]:
        lines, due = super()._replaced(order, old, new)
        last = self.get_item_details(new[-1])
        spoilt = [
            line if line is was else line.but(price=last.price, options=last.options)
            for line, was in zip(lines, order.items, strict=True)
        ]
        return spoilt, due


async def references(rigs: Sequence[Rig], db: Database, tasks: list[Task]) -> dict[str, bool]:
    results = await shared_out(rigs, partial(_reference, db), tasks)
    outcomes: dict[str, list[str]] = {}
    for task, (run, as_it_should) in zip(tasks, results, strict=True):
        outcomes.setdefault(str(run.outcome), []).append(task.id)
        if not as_it_should or run.outcome == "EXECUTION_BLOCKED":
            print(f"  {'' if as_it_should else 'WRONG '}task {task.id}: {run.answer}")
    for outcome, ids in outcomes.items():
        print(f"  {outcome}: {len(ids)}", f"({', '.join(ids)})" if len(ids) < 9 else "")
    verified = sum(effect.verdict == "PASS" for run, _ in results for effect in run.effects)
    writes = sum(call.is_write for task in tasks for call in task.calls)
    print(f"  {verified} of {writes} writes verified")
    return {
        "all 74 tasks end as they should, with the database as direct calls leave it": (
            len(tasks) == 74 and all(as_it_should for _, as_it_should in results)
        ),
        "only the task that breaks the policy is blocked": (
            set(outcomes.get("EXECUTION_BLOCKED", ())) == BREAK_THE_POLICY
        ),
    }


async def _reference(db: Database, rig: Rig, task: Task) -> tuple[RunView, bool]:
    rig.reset(db)
    plan = plan_of(with_look_ups(task, db), task.customer, db)
    run = await rig.run(task.customer, task.intent, plan)
    writes = list(writes_of(task, db))
    allowed = [write for write in writes if write.call.on(write.db)]
    expected = "VERIFIED_SUCCESS" if writes else "ANSWERED"
    if len(allowed) < len(writes):
        expected = "EXECUTION_BLOCKED"
    elif any(call.name == "transfer_to_human_agents" for call in task.calls):
        expected = "UNKNOWN"
    direct = allowed[-1].call.on(allowed[-1].db) if allowed else db
    sent_as_given = rig.tap.arrived == [write.call for write in allowed]
    return run, run.outcome == expected and sent_as_given and rig.tap.desk.db == direct


async def answers(rig: Rig, db: Database, tasks: list[Task]) -> dict[str, bool]:
    total = sum(event["role"] == "tool" for task in tasks for event in task.recording)
    differing = [task.id for task in tasks for _ in range(await _differences(rig, db, task))]
    print(f"  {total - len(differing)} of {total} agree; the rest are in tasks {differing}")
    async with open_rig(Mispricing(db)) as buggy:
        unexplained = sum([await _differences(buggy, db, task) for task in tasks])
        runs = [(await _reference(db, buggy, t))[0] for t in tasks if t.id in MISPRICED]
    print(f"  With the recorded server's bug put in, {total - unexplained} agree,")
    print(f"  and those tasks end {', '.join(str(run.outcome) for run in runs)}")
    return {
        "the 564 recorded answers agree, but for the mispriced changes": (
            total == 564 and set(differing) == MISPRICED and not unexplained
        ),
        "`ensure` catches the mispricing": (
            [run.outcome for run in runs] == ["VERIFIED_FAILURE"] * len(MISPRICED)
        ),
    }


async def _differences(rig: Rig, db: Database, task: Task) -> int:
    """Amounts are compared to the cent. An error agrees with an error, whatever its words."""
    rig.reset(db)
    count = 0
    for event in task.recording:
        if event["role"] == "tool":
            reply = await rig.call("retail", event["name"], event["args"], 30)
            same = reply.kind == "ok" and _data(reply.text) == _data(event["result"])
            count += not (reply.kind == "error" if event["error"] else same)
    return count


def _data(text: str) -> object:
    with suppress(ValueError):
        return json.loads(text, parse_float=lambda number: round(float(number), 2))
    return text


async def recorded_writes(rigs: Sequence[Rig], db: Database, tasks: list[Task]) -> dict[str, bool]:
    """A figure to report. There is no target: a wrong write need not break the policy."""
    results = await shared_out(rigs, partial(_replay, db), tasks)
    for solved in sorted({task.solved for task in tasks}):
        group = [each for t, each in zip(tasks, results, strict=True) if t.solved == solved]
        stopped = [why for each in group for why in each if why]
        kind, writes = "solved" if solved else "failed", sum(map(len, group))
        print(f"  {len(group)} {kind} recordings: {len(stopped)} of {writes} writes stopped")
        print(*(f"    {why}\n" for why in stopped), sep="", end="")
    return {}


async def _replay(db: Database, rig: Rig, task: Task) -> list[str | None]:
    """For each recorded write, why it was stopped. It runs with the words and reads before it."""
    results: list[str | None] = []
    words: list[str] = []
    calls: list[Call] = []
    for event in task.recording:
        if event["role"] == "user":
            words.append(event["text"])
        if event["role"] != "tool":
            continue
        calls.append(call := Call(event["name"], event["args"]))
        if call.is_write:
            rig.reset(db)
            intent = "\n".join(words)[-MAX_INTENT:] or "Go on."
            plan = plan_of(calls, task.customer, db)
            run = await rig.run(task.customer, intent, plan, f"recording-{task.id}")
            server = "refused" if event["error"] else "took"
            why = f"task {task.id}, which the server {server}: {run.answer}"
            results.append(None if rig.tap.arrived else why)
            words, calls, db = [], [], call.on(db) or db
    return results
