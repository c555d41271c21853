"""Lists the writes that a run had not yet tried when it stopped. No tool is called for this."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from sayso.contracts.messages import digest
from sayso.core import events as e
from sayso.core.context import DecisionContext, Result
from sayso.core.outcomes import FailureClass
from sayso.core.selectors import result_or_unknown
from sayso.core.state import RunState
from sayso.core.steps.model_steps import MODEL_STEPS
from sayso.core.steps.read_step import read
from sayso.core.writes.attempts import SKIPPED, result_for
from sayso.core.writes.preview import ProposedWrite, WritePreview, not_made_yet, unsent_secrets
from sayso.core.writes.undo import reversals, standing_writes
from sayso.language.eval import evaluator as ev
from sayso.language.eval.expressions import Env
from sayso.language.eval.scheduling import Halt, WriteCollector
from sayso.language.eval.statements import Block, Frame, StatementRunner
from sayso.language.syntax import tree
from sayso.language.syntax.tree import UNDO
from sayso.language.values import Value, lift, unknown

MAX_LISTED = 1000
MAX_LISTED_CHARACTERS = 500_000
"""The total size of their arguments. Writes beyond either limit are counted, not listed."""


def not_tried(ctx: DecisionContext, *, plan_is_over: bool = False) -> e.NotTried | None:
    """Covers the current plan, an undo under way, and earlier plans that stopped part-way."""
    run = ctx.run
    if run.plan is None or ctx.is_dry_run:
        return None
    ctx = replace(ctx, commands=[])  # Discards any command that the evaluation asks for.
    writes, more = ([], False) if plan_is_over else _of_the_plan(ctx)
    if run.stops and run.stops[0].action == "undo":
        writes = _reversals(ctx, standing_writes(run, ctx.rulebook)) + writes
    writes = not_made_yet(ctx, [each for each in writes if not run.write_for(each.site.id)])
    listed = list(_listed(ctx, writes))
    earlier = _of_earlier_plans(run, listed)
    found = e.NotTried(
        count=len(writes) + earlier.count,
        more=more or earlier.more,
        writes=(*listed, *earlier.writes)[:MAX_LISTED],
    )
    return found if found.count or found.more else None


def fragments_of(untried: e.NotTried | None) -> e.Pieces:
    writes = untried.writes if untried else ()
    return tuple(dict.fromkeys(piece for write in writes for piece in write.pieces))


def _of_the_plan(ctx: DecisionContext) -> tuple[list[ProposedWrite], bool]:
    """Returns the plan's remaining writes, and whether there may be others."""
    run, plan = ctx.run, ctx.run.current_plan
    if not (plan.verified and plan.verified.ok):  # If it has begun, the rules have changed since.
        has_begun = any(each.version == run.version for each in run.writes.values())
        return [], has_begun or _stopped_to_replan(run, run.failures)
    if run.stops and run.stops[0].failure_class is FailureClass.CRASH_LOOP:
        return [], plan_writes(run)  # Evaluating it may be what crashes the process.
    if not plan_writes(run):
        return [], _stopped_to_replan(run, run.open_failures)

    cursor = where_it_stopped(ctx)
    forecast = _RemainingWrites(partial(known_result, ctx), ctx.rulebook.is_write, ctx.time_after)
    more, writes = _RemainderRunner(cursor, forecast).may_miss_writes(), []
    for call in forecast.writes:
        if call.tool != UNDO:
            writes.append(ProposedWrite(ctx.site(call), call))
        elif run.undo:
            writes += _reversals(ctx, run.undo.writes)
        else:
            more = True
    return writes, more


def where_it_stopped(ctx: DecisionContext) -> ev.Cursor:
    return ctx.advance("plan", ctx.run.planned.text, partial(_journaled, ctx)).cursor


def known_result(ctx: DecisionContext, call: ev.ToolCall) -> Result:
    """Returns a call's result from the journal, and None for a failure that stopped the plan."""
    result = _journaled(ctx, call)
    is_handled = isinstance(result, ev.CallFailure) and result.answered and call.attempted
    return result if is_handled or isinstance(result, Value) else None


def plan_writes(run: RunState) -> bool:
    return run.plan is not None and any(step.effect == "write" for step in run.plan.planned.steps)


def _stopped_to_replan(run: RunState, failures: Sequence[e.Recovered]) -> bool:
    """A plan that wrote and then called `replan` left the rest of the work unplanned."""
    return bool(run.writes) and any(f.failure_class is FailureClass.LOOK_ASKED for f in failures)


def _journaled(ctx: DecisionContext, call: ev.ToolCall) -> Result:
    """Returns a call's result from the journal. A write that stopped the plan has none."""
    run, site = ctx.run, ctx.site(call)
    if call.tool in MODEL_STEPS:
        return MODEL_STEPS[call.tool](ctx, site, call)
    if call.tool == UNDO:
        proposed = _reversals(ctx, run.undo.writes) if run.undo else []
        undos = [run.writes.get(each.site.id) for each in proposed]
        return lift(None) if undos and all(each and each.applied for each in undos) else None
    if not (ctx.rulebook.is_write(call.tool) or site.id in run.writes):
        return read(ctx, site, call) if site.id in run.tool_calls else None
    if (write := run.write_for(site.id)) and write.applied:
        return result_for(call, result_or_unknown(run, write, ctx.rulebook.tools[call.tool]))
    was_skipped = site.id in run.refused or (write and write.settled and call.attempted)
    return SKIPPED if was_skipped else None


def _reversals(ctx: DecisionContext, writes: Sequence[e.StandingWrite]) -> list[ProposedWrite]:
    return [] if isinstance(found := reversals(ctx, writes), ev.CallFailure) else found


class _RemainingWrites(WriteCollector):
    def defer(self, steps: Iterable[str], until: Value) -> None:
        """Does not wait for a lost result, but treats it as one more unknown value."""


class _RemainderRunner(StatementRunner):
    """Runs on past whatever stopped the plan, while its writes do not depend on results."""

    _at: tuple[tree.Statement, Block] | None = None

    def may_miss_writes(self) -> bool:
        """Runs, and says whether there may be writes that it did not reach."""
        end = self.run()
        if isinstance(end, ev.Answer | ev.Explain | ev.Ask | ev.Refuse):
            return False
        if isinstance(end, ev.Replan) or self._at is None:
            return True
        statement, after = self._at
        return any(map(self._writes, (statement, *_statements_after(after))))

    def _writes(self, statement: tree.Statement) -> bool:
        return any(self._calls.is_write(call.tool) for call in statement.calls)

    def _execute(self, statement: tree.Statement, after: Block, at: Env) -> ev.End | None:
        self._at = statement, after
        end = super()._execute(statement, after, at)
        stopped_here = isinstance(end, ev.Ask | ev.Refuse) and not self._calls.pending
        return None if stopped_here or isinstance(end, ev.CheckFailed) else end

    def _undecided(self, on: Value, may_exit: bool = False) -> None:
        assert self._at
        statement = self._at[0]
        decides = self._writes(statement) or statement.early_exits & {"break", "continue"}
        if decides and not isinstance(statement, tree.Check):
            raise Halt


def _statements_after(frame: Frame | None) -> Iterator[tree.Statement]:
    while frame:
        if isinstance(frame, Block):
            yield from frame.statements[frame.position :]
        elif frame.position < len(frame.items):
            yield from frame.statement.body
        frame = frame.outer


def _listed(ctx: DecisionContext, writes: Sequence[ProposedWrite]) -> Iterator[e.UntriedWrite]:
    room = MAX_LISTED_CHARACTERS
    for proposed in writes[:MAX_LISTED]:
        call = ctx.call_context(proposed.site, proposed.call)
        if (room := room - sum(value.size for value in call.args.values())) < 0:
            return
        preview = WritePreview(proposed, call, unknown())
        yield e.UntriedWrite(
            step=proposed.site.step,
            tool=call.tool.name,
            args=preview.args,
            summary=preview.summary,
            pieces=unsent_secrets(ctx.run.vault, preview),
        )


def _of_earlier_plans(run: RunState, own: Sequence[e.UntriedWrite]) -> e.NotTried:
    """Returns their untried writes, except those that the current plan repeats or replaces."""
    answered = run.failures[: len(run.failures) - len(run.open_failures)]
    untried = answered[-1].not_tried if answered else None
    if untried is None or run.planned.source == "edit":
        return e.NotTried()
    tried = {_key(each.intent) for each in run.writes.values() if each.version < run.version}
    made = [each.intent for each in run.writes.values() if each.version == run.version]
    taken = Counter([*map(_key, made), *map(_key, own)])
    kept = []
    for write in untried.writes:
        if taken[key := _key(write)]:
            taken[key] -= 1
        else:
            kept.append(write)
    replaced = {key[0] for key in +taken if key not in tried}
    kept = [write for write in kept if write.tool not in replaced]
    unlisted = untried.count - len(untried.writes)
    if made or own:  # We cannot tell which of the unlisted writes the current plan repeats.
        return e.NotTried(count=len(kept), more=bool(unlisted), writes=tuple(kept))
    return untried


def _key(write: e.Intended | e.UntriedWrite) -> tuple[str, str]:
    return write.tool, digest(write.args)
