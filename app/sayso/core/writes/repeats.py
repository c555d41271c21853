"""A write that equals an earlier one: of an earlier plan, or of an earlier run that failed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sayso.contracts.messages import digest
from sayso.contracts.tool import Tool
from sayso.core import events as e
from sayso.core.context import CallSite, DecisionContext
from sayso.core.selectors import result_of
from sayso.core.state import RunState, WriteState
from sayso.core.writes.read_back import ReadBackResult, prove, uses
from sayso.language.eval.evaluator import ToolCall
from sayso.language.values import Value, dump, fields, load, lower, record
from sayso.policy.approval_rules import REPEATS_AN_EARLIER_PLAN, REPEATS_AN_EARLIER_RUN, Need
from sayso.policy.past_calls import scalars


def fingerprint(ctx: DecisionContext, call: ToolCall) -> str:
    """The same for equal writes of one user."""
    args = ctx.rulebook.tools[call.tool].defaults | dict(call.args)
    return digest(ctx.run.start.user.id, call.tool, _whole_numbers(lower(record(args))))


def _whole_numbers(data: Any) -> Any:
    """18.0 is the same amount as 18."""
    if isinstance(data, dict):
        return {name: _whole_numbers(item) for name, item in data.items()}
    if isinstance(data, list):
        return [_whole_numbers(item) for item in data]
    return int(data) if isinstance(data, float) and data.is_integer() else data


def of_earlier_plans(ctx: DecisionContext, call: ToolCall) -> list[WriteState]:
    """The equal writes that earlier plans made and this plan has not reused, oldest first."""
    run = ctx.run
    assert run.plan
    if run.version == 1:
        return []
    wanted, reused = fingerprint(ctx, call), set(run.plan.reused.values())
    return [
        done
        for done in _effective(run)
        if done.intent.fingerprint == wanted
        and done.version < run.version
        and done.intent.id not in reused
    ]


def reusable(
    ctx: DecisionContext, site: CallSite, call: ToolCall, upcoming: Callable[[], Sequence[ToolCall]]
) -> WriteState | bool | None:
    """An earlier plan's write that serves for this one. False if there is none; None for not yet.

    `upcoming` gives the plan's writes after this one.
    """
    equal = of_earlier_plans(ctx, call)
    # The oldest serves if the plan repeats a series. Of the others, the newest is the likeliest.
    for done in [*equal[:1], *equal[1:][-1:]]:
        proof = stands(ctx, site, past_write(ctx.run, done, ctx.rulebook.tools))
        if proof is None:
            return None
        writes = list(_effective(ctx.run))
        later = writes[[each.intent.id for each in writes].index(done.intent.id) + 1 :]
        if proof.holds and not any(_reverses(each, done) for each in later):
            return done
        if proof.after is None:
            if not any(_touches(ctx, each, done) for each in later):
                return done
        elif _changed_only_by_repeats(ctx, proof.after, later, upcoming):
            return done
    return False


def needs(ctx: DecisionContext, site: CallSite, call: ToolCall) -> list[Need] | None:
    """The requester's approval, if this write may double an earlier one. None for not yet."""
    run = ctx.run
    found = [REPEATS_AN_EARLIER_PLAN] if of_earlier_plans(ctx, call) else []
    earlier = run.of_failed_runs.get(fingerprint(ctx, call), {}) if run.of_failed_runs else {}
    for write in reversed(earlier.values()):
        proof = stands(ctx, site, write)
        if proof is None:
            return None
        if proof.holds is not False:
            return [*found, REPEATS_AN_EARLIER_RUN]
    return found


def stands(ctx: DecisionContext, site: CallSite, write: e.PastWrite) -> ReadBackResult | None:
    """Reads a settled write back again. Its `holds` is None where that cannot tell."""
    tool = ctx.rulebook.tools.get(write.intent.tool)
    if not (tool and tool.contract.ensure and write.verified):
        return ReadBackResult(None)
    scope = fields(load(write.intent.scope))
    if write.result is not None:
        scope["result"] = load(write.result)
    proof = prove(ctx, site.within(f"stands:{write.intent.key}", "before"), tool, scope)
    if proof and proof.holds is False and uses(ctx, tool, "before"):
        # Any later change makes such an `ensure` false: a second deposit as well as a withdrawal.
        reverted = tool.contract.after == tool.contract.before and proof.after == scope["before"]
        return proof if reverted else replace(proof, holds=None)
    return proof


def past_write(run: RunState, write: WriteState, tools: Mapping[str, Tool]) -> e.PastWrite:
    tool = tools.get(write.intent.tool)
    result = result_of(run, write, tool) if tool else None
    return e.PastWrite(
        intent=write.intent,
        result=None if result is None else dump(result),
        verified=write.settled is not None and write.settled.verdict == "PASS",
    )


def _effective(run: RunState) -> Iterator[WriteState]:
    return (done for done in run.writes.values() if done.settled and done.settled.verdict != "FAIL")


def _reverses(later: WriteState, write: WriteState) -> bool:
    """Whether it is the call that the contract's `undo` would have made."""
    undo = write.settled and write.settled.undo
    if not undo:
        return False
    return (later.intent.tool, later.intent.args) == (undo.tool, lower(load(undo.args)))


def _touches(ctx: DecisionContext, later: WriteState, write: WriteState) -> bool:
    """Whether it may have changed the same thing: by its lock, else its ids, else its agent."""
    one, other = later.intent, write.intent
    if one.lock and other.lock:
        return one.lock == other.lock
    ours, theirs = _ids(ctx, one), _ids(ctx, other)
    if ours and theirs:
        return not ours.isdisjoint(theirs)
    return one.tool.partition(".")[0] == other.tool.partition(".")[0]


def _ids(ctx: DecisionContext, intent: e.Intended) -> set[object]:
    tool = ctx.rulebook.tools.get(intent.tool)
    return set(scalars([intent.args.get(name) for name in (tool.grounded if tool else ())]))


def _changed_only_by_repeats(
    ctx: DecisionContext,
    now: Value,
    later: Sequence[WriteState],
    upcoming: Callable[[], Sequence[ToolCall]],
) -> bool:
    """Whether the plan repeats the later writes next, and things are as those left them."""
    for done, call in zip(later, upcoming() if later else (), strict=False):
        if done.intent.fingerprint != fingerprint(ctx, call):
            return False
        if done.reading and done.reading.after is not None and load(done.reading.after) == now:
            return True
    return False
