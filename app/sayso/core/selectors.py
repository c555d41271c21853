"""Derives values from a run's state: its limits, its names, and the results of its calls."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, takewhile
from typing import Any

from sayso.contracts.configuration import Goal, Limits
from sayso.contracts.messages import digest
from sayso.contracts.roles import Permissions
from sayso.contracts.rulebook import Rulebook
from sayso.contracts.tool import Tool
from sayso.core.plan.retry_plan import ROWS, rows_of
from sayso.core.request import Dumped
from sayso.core.state import EarlierWrites, PlanState, RunState, ToolCallState, WriteState
from sayso.language.values import Origin, Value, dump, lift, load, lower, record, unknown
from sayso.policy.call_index import CallIndex
from sayso.policy.context import PolicyContext
from sayso.policy.marks.echoes import Written, texts_in
from sayso.policy.marks.results import echoed, with_marks
from sayso.policy.past_calls import PastCall, searchable
from sayso.policy.placeholders import revealed
from sayso.privacy.vault import Vault

ARGUMENTS = "arguments"
"""In a run through the gateway, the variable that holds the agent's arguments."""


def policy_context_of(run: RunState, rulebook: Rulebook) -> PolicyContext:
    authority = (run.open_write or run).authority
    key = (rulebook.digest, authority.shown_at, len(run.notes))
    if key not in run.memo.policies:
        earlier = (turn.intent for turn in run.start.context.dialogue)
        words = (*earlier, run.start.request.intent, *run.notes)
        via_gateway = run.start.call is not None  # Then the intent is ours, not the user's words.
        run.memo.policies[key] = PolicyContext(
            rulebook,
            authority.user,
            run.start.today,
            () if via_gateway else words,
            _memory(run.start.memory),
            via_gateway,
        )
    return run.memo.policies[key]


def _memory(kept: Mapping[str, Dumped]) -> Value:
    return record({name: load(value) for name, value in kept.items()})


def given_names(
    run: RunState, policy: PolicyContext, slots: Mapping[str, Any], plan: PlanState | None = None
) -> dict[str, Value]:
    """Returns the names that `plan` started with or, without a plan, those for the next one."""
    context = run.start.context
    vault, memory = (plan.vault, plan.memory) if plan else (run.vault, run.memory)
    if plan and plan.user != policy.user:
        policy = replace(policy, user=plan.user)
    return {
        **policy.names,
        "memory": _memory(memory),
        "shown": lift([]) if context.shown is None else load(context.shown),
        "it": lift(None) if context.it is None else load(context.it),
        "latest": lift(context.latest),
        **({ARGUMENTS: _arguments(run.start.call.args, vault)} if run.start.call else {}),
        **({ROWS: rows_of(run.start.retry)} if run.start.retry else {}),
        **{name: revealed(value, vault) for name, value in slots.items()},
        **{name: load(v) for name, v in (plan.inherited if plan else run.variables).items()},
    }


def _arguments(args: Mapping[str, Any], vault: Vault) -> Value:
    """Only a value that is personal as a whole is marked. A file with an address in it is not."""

    def mark(_: object, scalar: object, __: bool) -> Origin:
        return Origin(personal=bool((secret := vault.get(str(scalar))) and secret.blocks))

    return lift(args, Origin(), mark)


def goal_of(run: RunState) -> Goal:
    return run.plan.planned.goal if run.plan else run.start.request.goal


def limits_of(goal: Goal, rulebook: Rulebook) -> Limits:
    """A goal may lower the operator's limits, never raise them."""
    limits = rulebook.limits
    if not goal.limits:
        return limits
    lower = {
        name: value if (own := getattr(limits, name)) is None else min(value, own)
        for name, value in goal.limits.items()
    }
    return Limits.model_validate(limits.model_dump() | lower)


def key_of(run: RunState, call_id: str) -> str:
    """Returns the call's `call.key`. It is unique, because a call's id has its version and step."""
    return digest(run.id, call_id)


def value_of(run: RunState, call: ToolCallState, tool: Tool) -> Value:
    assert call.answer
    key = call.called.id
    if key not in run.memo.values:
        answer, detected = call.answer, Vault(call.answer.personal).detects
        value = tool.result_value(answer.result, call.called.step, detected)
        run.memo.values[key] = with_marks(value, answer.marks)
    return run.memo.values[key]


def result_of(run: RunState, write: WriteState, tool: Tool) -> Value | None:
    """Returns a write's answer, or what the contract's `find` found. None if it is lost."""
    call = run.tool_calls[write.intent.id]
    if call.ok:
        return value_of(run, call, tool)
    if write.read_back and write.read_back.found is not None:
        found = load(write.read_back.found)
        return with_marks(found, echoed(tool, lower(found), write.scope["args"]))
    return None


def result_or_unknown(run: RunState, write: WriteState, tool: Tool) -> Value:
    return unknown() if (result := result_of(run, write, tool)) is None else result


def dumped_result(run: RunState, write: WriteState, tools: Mapping[str, Tool]) -> Dumped:
    result = result_of(run, write, tool) if (tool := tools.get(write.intent.tool)) else None
    return None if result is None else dump(result)


def may_undo(write: WriteState, rulebook: Rulebook, permissions: Permissions) -> bool:
    undo = write.settled.undo if write.settled else None
    tool = rulebook.tools.get(undo.tool) if undo else None
    return tool is not None and permissions.allow(tool.permission)


def own_past_calls(run: RunState) -> Iterator[PastCall]:
    """Yields the plan's reads that succeeded, and the writes and undos that may have."""
    return filter(None, (past_call_of(run, call) for call in run.tool_calls.values()))


def past_call_of(run: RunState, call: ToolCallState) -> PastCall | None:
    if call.called.by_contract and not call.is_write:
        return None
    write = run.writes.get(call.called.id)
    verdict = write and write.settled and write.settled.verdict
    if verdict == "FAIL" or not (write if call.is_write else call.ok):
        return None
    done = write is None or bool(verdict)
    key = (call.called.id, done)
    if key not in run.memo.past_calls:
        result = call.answer.result if call.answer and call.ok else None
        if verdict and write and write.read_back and write.read_back.found is not None:
            result = lower(load(write.read_back.found))
        stored = write.scope["args"] if write else lift(None)
        run.memo.past_calls[key] = PastCall(
            tool=call.called.tool,
            state="done" if done else "doubtful",
            args=call.called.args,
            text=searchable(result),
            untrusted=texts_in(stored, untrusted=True),
            personal=texts_in(stored, personal=True),
        )
    return run.memo.past_calls[key]


def marked_writes(run: RunState) -> list[Written]:
    """Gives the untrusted and personal values that the conversation's writes carried."""

    def among(call_ids: Iterable[str]) -> Iterator[PastCall]:
        writes = filter(None, map(run.writes.get, call_ids))
        return _past_calls(run, (w.intent.id for w in writes if w.scope["args"].origin.marked))

    seen, groups = run.memo.marked_writes or (0, _grouped([], run.start.context.facts))
    groups = _grouped(groups, among(run.finished_calls[seen:]))
    run.memo.marked_writes = len(run.finished_calls), groups
    return groups + _grouped([], among(_open_call(run)))


def _grouped(groups: list[Written], more: Iterable[PastCall]) -> list[Written]:
    """Joins groups of equal size, so that there are few, and each text is indexed only rarely."""
    for past in more:
        if past.untrusted or past.personal:
            groups.append(Written(past.untrusted, past.personal))
        while len(groups) > 1 and groups[-1].writes == groups[-2].writes:
            groups[-2:] = [groups[-2] + groups[-1]]
    return groups


def past_calls_of(run: RunState, about: object = None) -> Iterator[PastCall]:
    """Yields the conversation's calls. Given a value, it may leave out those that lack it."""
    seen, index = run.memo.call_index or (0, CallIndex(run.start.context.facts))
    index.calls += _past_calls(run, run.finished_calls[seen:])
    run.memo.call_index = len(run.finished_calls), index
    session = run.claim.session.past_calls if run.claim and run.claim.session else ()
    return chain(index.about(about), session, _past_calls(run, _open_call(run)))


def _open_call(run: RunState) -> list[str]:
    return [run.open_write.intent.id] if run.open_write else []


def _past_calls(run: RunState, call_ids: Iterable[str]) -> Iterator[PastCall]:
    calls = filter(None, map(run.tool_calls.get, call_ids))
    return filter(None, (past_call_of(run, call) for call in calls))


def writes_of_earlier_plans(run: RunState) -> EarlierWrites:
    if run.memo.earlier_writes is None:
        run.memo.earlier_writes = found = EarlierWrites({}, CallIndex())
        for write in takewhile(lambda each: each.version < run.version, run.writes.values()):
            called = run.tool_calls[write.intent.id].called
            found.by_fingerprint.setdefault(write.intent.fingerprint, []).append(write)
            found.index.calls.append(PastCall(tool=called.tool, state="done", args=called.args))
    return run.memo.earlier_writes
