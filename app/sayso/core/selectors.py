"""What a run knows, as values and facts worked out from its state."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from sayso.contracts.configuration import Goal, Limits
from sayso.contracts.messages import digest
from sayso.contracts.roles import Permissions
from sayso.contracts.rulebook import Rulebook
from sayso.contracts.tool import Tool
from sayso.core.request import Dumped
from sayso.core.state import PlanState, RunState, ToolCallState, WriteState
from sayso.language.values import Value, lift, load, lower, record
from sayso.policy.context import PolicyContext
from sayso.policy.marks.echoes import texts_in
from sayso.policy.marks.results import echoed, with_marks
from sayso.policy.past_calls import PastCall, searchable
from sayso.policy.placeholders import revealed
from sayso.privacy.vault import Vault


def policy_context_of(run: RunState, rulebook: Rulebook) -> PolicyContext:
    authority = (run.open_write or run).authority
    key = (rulebook.digest, authority.shown_at, len(run.notes))
    if key not in run.memo.settings:
        earlier = (said.intent for said in run.start.context.dialogue)
        words = (*earlier, run.start.request.intent, *run.notes)
        run.memo.settings[key] = PolicyContext(
            rulebook, authority.user, run.start.today, words, _memory(run.start.memory)
        )
    return run.memo.settings[key]


def _memory(kept: Mapping[str, Dumped]) -> Value:
    return record({name: load(value) for name, value in kept.items()})


def given_names(
    run: RunState, setting: PolicyContext, slots: Mapping[str, Any], plan: PlanState | None = None
) -> dict[str, Value]:
    """The names that `plan` started with or, without one, that the next plan will."""
    context = run.start.context
    vault, memory = (plan.vault, plan.memory) if plan else (run.vault, run.memory)
    if plan and plan.user != setting.user:
        setting = replace(setting, user=plan.user)
    return {
        **setting.names,
        "memory": _memory(memory),
        "shown": lift([]) if context.shown is None else load(context.shown),
        "it": lift(None) if context.it is None else load(context.it),
        "latest": lift(context.latest),
        **{name: revealed(value, vault) for name, value in slots.items()},
        **{name: load(v) for name, v in (plan.inherited if plan else run.variables).items()},
    }


def goal_of(run: RunState) -> Goal:
    return run.plan.planned.goal if run.plan else run.start.request.goal


def limits_of(goal: Goal, rulebook: Rulebook) -> Limits:
    """A goal may lower the operator's limits, never raise them."""
    limits = rulebook.limits
    if not goal.limits:
        return limits
    lower = {name: min(value, getattr(limits, name)) for name, value in goal.limits.items()}
    return Limits.model_validate(limits.model_dump() | lower)


def key_of(run: RunState, call_id: str) -> str:
    """`call.key`. A call's id holds its plan version and step."""
    return digest(run.id, call_id)


def value_of(run: RunState, exchange: ToolCallState, tool: Tool) -> Value:
    assert exchange.answer
    key = exchange.called.id
    if key not in run.memo.values:
        answer, detected = exchange.answer, Vault(exchange.answer.personal).detects
        value = tool.result_value(answer.result, exchange.called.step, detected)
        run.memo.values[key] = with_marks(value, answer.marks)
    return run.memo.values[key]


def result_of(run: RunState, write: WriteState, tool: Tool) -> Value | None:
    """A write's result: its answer, or what `find` found. None if it is lost."""
    exchange = run.tool_calls_by_id[write.intent.id]
    if exchange.ok:
        return value_of(run, exchange, tool)
    if write.reading and write.reading.found is not None:
        found = load(write.reading.found)
        return with_marks(found, echoed(tool, lower(found), write.scope["args"]))
    return None


def may_undo(write: WriteState, rulebook: Rulebook, permissions: Permissions) -> bool:
    undo = write.settled.undo if write.settled else None
    tool = rulebook.tools.get(undo.tool) if undo else None
    return tool is not None and permissions.allow(tool.permission)


def own_facts(run: RunState) -> Iterator[PastCall]:
    """The plan's own calls and the undos that succeeded, or are writes that may have."""
    for call_id, exchange in run.tool_calls_by_id.items():
        if fact := _fact(run, call_id, exchange):
            yield fact


def _fact(run: RunState, call_id: str, exchange: ToolCallState) -> PastCall | None:
    if exchange.called.by_contract and not exchange.is_write:
        return None
    write = run.writes.get(call_id)
    verdict = write and write.settled and write.settled.verdict
    if verdict == "FAIL" or not (write if exchange.is_write else exchange.ok):
        return None
    done = write is None or bool(verdict)
    key = (call_id, done)
    if key not in run.memo.facts:
        result = exchange.answer.result if exchange.answer and exchange.ok else None
        if verdict and write and write.reading and write.reading.found is not None:
            result = lower(load(write.reading.found))
        stored = write.scope["args"] if write else lift(None)
        run.memo.facts[key] = PastCall(
            tool=exchange.called.tool,
            state="done" if done else "doubtful",
            args=exchange.called.args,
            text=searchable(result),
            untrusted=texts_in(stored, untrusted=True),
            personal=texts_in(stored, personal=True),
        )
    return run.memo.facts[key]


def marked_writes(run: RunState) -> list[PastCall]:
    own = (
        _fact(run, call_id, run.tool_calls_by_id[call_id])
        for call_id, write in run.writes.items()
        if write.scope["args"].origin.marked and call_id in run.tool_calls_by_id
    )
    facts = (*run.start.context.facts, *own)
    return [fact for fact in facts if fact and (fact.untrusted or fact.personal)]


def facts_of(run: RunState) -> list[PastCall]:
    return [*run.start.context.facts, *own_facts(run)]
