"""Works out what a retry of a run would send.

A retry does not run the plan again, since new reads could change rows that are done. It gets the
arguments of the rows that are left, with their marks, and is otherwise a run like any other.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from sayso.core import events as e
from sayso.core.context import DecisionContext
from sayso.core.end.not_tried import known_result, where_it_stopped
from sayso.core.outcomes import FailureClass
from sayso.core.personal.fragments import fragments_in
from sayso.core.state import RunState
from sayso.core.writes.preview import ProposedWrite, base_step, not_made_yet
from sayso.language.eval import evaluator as ev
from sayso.language.eval.evaluator import ToolCall
from sayso.language.limits import MAX_PARTS, MAX_SIZE
from sayso.language.syntax.tree import UNDO
from sayso.language.values import dump, fields, load, record

_ROW_OVERHEAD = 20


def rows_left(ctx: DecisionContext) -> e.Retry | None:
    """Returns the current plan's writes that failed or were refused, then those never sent."""
    run = ctx.run
    if run.start.retry and not (run.plan and run.plan.came_to_a_write) and run.version <= 1:
        return run.start.retry.model_copy(update={"of": run.id})
    undid = run.stops and run.stops[0].action == "undo"  # All or nothing was asked for.
    # A plan that never came to a write may not have passed its review, or its own first checks.
    has_begun = run.plan and run.plan.came_to_a_write
    if undid or not has_begun or run.start.call or ctx.is_dry_run:
        return None
    to_come, more = _to_come(replace(ctx, commands=[]))
    calls, size, parts = [], 0, 0
    for call in (*_failed(run), *to_come):
        size += _ROW_OVERHEAD + sum(len(name) + 1 + v.size for name, v in call.args.items())
        parts += _ROW_OVERHEAD + sum(1 + value.parts for value in call.args.values())
        if size > MAX_SIZE or parts > MAX_PARTS:
            more = True
            break
        calls.append(call)
    steered = {step.id for step in run.planned.steps if "steered" in step.risks}
    rows = tuple(
        e.RetryRow(
            tool=call.tool,
            args=dump(record(call.args)),
            attempted=call.attempted,
            steered=base_step(call.step) in steered,
        )
        for call in calls
    )
    marked = (value for call in calls for value in call.args.values() if value.origin.personal)
    more |= bool(run.start.retry and run.start.retry.more)
    pieces = fragments_in(run.vault, *marked)
    return e.Retry(of=run.id, rows=rows, more=more, pieces=pieces) if rows else None


def _failed(run: RunState) -> Iterator[ToolCall]:
    for row in run.failed_rows:
        if isinstance(row, e.Refused):
            yield ToolCall(row.step, row.tool, fields(load(row.given)), 0, attempted=True)
        elif not ((intent := row.intent).undoes or intent.id in run.denied):
            given = fields(row.scope["args"])
            args = {name: given[name] for name in intent.args}
            yield ToolCall(intent.step, intent.tool, args, 0, intent.attempted)


def _to_come(ctx: DecisionContext) -> tuple[list[ToolCall], bool]:
    """The writes that the plan was sure to make next, and whether it may have made others."""
    run, is_write = ctx.run, ctx.rulebook.is_write
    has_crashed = run.stops and run.stops[0].failure_class is FailureClass.CRASH_LOOP
    if has_crashed or any(step.tool not in ctx.rulebook.tools for step in _tool_steps(run)):
        return [], True
    results = partial(known_result, ctx)
    ahead = ev.look_ahead(where_it_stopped(ctx), results, is_write, ctx.time_after)
    proposed, more = [], not ahead.complete and bool(ahead.writes)
    for call in ahead.writes:
        site = ctx.site(call)
        if run.write_for(site.id) or site.id in run.denied:
            continue
        if call.tool == UNDO or not all(value.known for value in call.args.values()):
            more = True
            break  # The writes after it may rely on it.
        proposed.append(ProposedWrite(site, call))
    return [each.call for each in not_made_yet(ctx, proposed)], more


def _tool_steps(run: RunState) -> Iterator[e.PlannedStep]:
    return (step for step in run.planned.steps if "." in step.tool)
