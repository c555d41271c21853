"""A write up to the moment that it is sent: guard, claim, `before`, approval, journal, call."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from sayso.contracts.messages import digest
from sayso.core import events as e
from sayso.core.approvals import ask_approval, unmet_needs
from sayso.core.commands import AcquireLock
from sayso.core.context import DecisionContext, Result, StepFailure
from sayso.core.outcomes import RECOVERY, FailureClass
from sayso.core.personal.fragments import fragments_in
from sayso.core.selectors import result_of
from sayso.core.state import WriteState
from sayso.core.steps.read_step import out_of_calls, requirements_met
from sayso.core.writes import repeats
from sayso.core.writes.earlier_sends import earlier_send
from sayso.core.writes.preview import ProposedWrite, WritePreview, described, foreseeable, preview
from sayso.core.writes.read_back import ReadBackResult, proof_before, prove
from sayso.language.eval.evaluator import CallFailure, ToolCall
from sayso.language.values import Value, dump, fields, load, lower, record, unknown
from sayso.policy.approval_rules import MAYBE_SENT, TWIN
from sayso.policy.context import CallContext
from sayso.policy.guard import guard

Ahead = Callable[[], Sequence[ProposedWrite] | CallFailure]
"""The writes that will follow this one, or why the plan is doomed."""


def write(ctx: DecisionContext, proposed: ProposedWrite, ahead: Ahead) -> Result:
    run, site = ctx.run, proposed.site
    assert run.plan
    if done := run.writes.get(run.plan.reused.get(site.id, site.id)):
        return _outcome(ctx, done)
    if not proposed.undoes:
        earlier = repeats.reusable(ctx, site, proposed.call, partial(_upcoming, ahead))
        if isinstance(earlier, WriteState):
            ctx.record(e.Reused(step=site.step, id=site.id, write=earlier.intent.id))
        if earlier is not False:
            return None
    key = (site.id, run.claimed_at)  # Nothing that the guard reads changes in a claim.
    if key not in run.memo.guarded:
        case = ctx.case(site, proposed.call)
        run.memo.guarded[key] = case, guard(case)
    case, objections = run.memo.guarded[key]
    if objections:
        return StepFailure.refusal(objections).failure
    return _hindrance(ctx, proposed, case) or _approach(ctx, proposed, case, ahead)


def _upcoming(ahead: Ahead) -> list[ToolCall]:
    later = ahead()
    return [] if isinstance(later, CallFailure) else [each.call for each in later]


def not_made_yet(ctx: DecisionContext, writes: Sequence[ProposedWrite]) -> list[ProposedWrite]:
    """Those that no earlier plan has made. Each of its writes serves once."""
    taken, left = set[str](), []
    for proposed in writes:
        equal = [] if proposed.undoes else repeats.of_earlier_plans(ctx, proposed.call)
        if free := [done.intent.id for done in equal if done.intent.id not in taken]:
            taken.add(free[0])
        else:
            left.append(proposed)
    return left


def _outcome(ctx: DecisionContext, done: WriteState) -> Value | CallFailure:
    assert done.settled
    intent = done.intent
    if done.settled.verdict != "FAIL":
        result = result_of(ctx.run, done, ctx.rulebook.tools[intent.tool])
        return unknown() if result is None else result
    lied = ctx.run.tool_calls_by_id[intent.id].ok
    failure_class = FailureClass.FALSE_ACKNOWLEDGEMENT if lied else FailureClass.WRITE_FAILED
    told = f"{intent.tool} answered with an error, and the read-back shows no change."
    return StepFailure(
        failure_class, "A change did not take effect.", intent.step, told=told
    ).failure


def _hindrance(
    ctx: DecisionContext, proposed: ProposedWrite, case: CallContext
) -> CallFailure | None:
    """What the run's own past has against sending it."""
    tried = ctx.run.tool_calls_by_id.get(proposed.site.id)
    if tried is None and not proposed.undoes and ctx.calls_left < 1:
        return out_of_calls(ctx, case.step)
    if tried and not tried.is_write:
        message = f"{case.tool.name} was called as a read, and has since been declared a write."
        return StepFailure(FailureClass.GUARD_REFUSED, message, case.step).failure
    unsent = tried and tried.answer and tried.answer.reply == "unsent"
    if tried and unsent and tried.failures > len(RECOVERY[FailureClass.TRANSIT].retry_after):
        message = f"{case.tool.name} could not be reached, so nothing was sent to it."
        return StepFailure(FailureClass.TRANSIT, message, case.step, told=message).failure
    return None


def _approach(
    ctx: DecisionContext, proposed: ProposedWrite, case: CallContext, ahead: Ahead
) -> CallFailure | None:
    run = ctx.run
    if run.claim is None or run.claim.id != proposed.site.id:
        _claim(ctx, proposed, case)
        return None
    if proposed.undoes and not isinstance(
        still := _still_stands(ctx, proposed, case), ReadBackResult
    ):
        return still
    looked = earlier_send(ctx, proposed.site, case)
    if looked is None:
        return None
    sign, before = looked
    if sign in ("key", "ensure") and run.claim.held:
        _presume_sent(ctx, described(ctx, proposed, case, before), by_key=sign == "key")
        return None
    this = preview(ctx, proposed, case)
    if not isinstance(this, WritePreview):
        return this
    cautions = [TWIN] * (run.claim.twin == "open") + [MAYBE_SENT] * (sign == "unreadable")
    this = replace(this, needs=(*this.needs, *cautions))
    unapproved = unmet_needs(run, this)
    is_first = not any(done.version == run.version for done in run.writes.values())
    later = _look_ahead(ctx, proposed, case, ahead) if unapproved or is_first else []
    if not isinstance(later, list):
        return later
    if unapproved:
        ask_approval(ctx, [this, *later])
    elif run.claim.held:
        _send(ctx, this)
    else:
        _claim(ctx, proposed, case, despite_duplicate=True)
    return None


def _claim(
    ctx: DecisionContext,
    proposed: ProposedWrite,
    case: CallContext,
    *,
    despite_duplicate: bool = False,
) -> None:
    site, tried = proposed.site, ctx.run.tool_calls_by_id.get(proposed.site.id)
    if tried and tried.answer and tried.answer.reply == "unsent":
        pause = RECOVERY[FailureClass.TRANSIT].retry_after[tried.failures - 1]
        if not ctx.reached(tried.at + pause):
            return
    assert case.key
    fingerprint, lock = _fingerprint(ctx, proposed), _lock(case)
    ctx.commands.append(
        AcquireLock(
            site.step, site.id, case.key, fingerprint, lock, despite_duplicate=despite_duplicate
        )
    )


def _fingerprint(ctx: DecisionContext, proposed: ProposedWrite) -> str:
    """The same for equal writes of one user, and for all undos of one write."""
    if proposed.undoes:
        return digest("undo", proposed.undoes.write.key)
    return repeats.fingerprint(ctx, proposed.call)


def _lock(case: CallContext) -> str | None:
    return digest(lower(case.lock)) if isinstance(case.lock, Value) else None


def _still_stands(
    ctx: DecisionContext, proposed: ProposedWrite, case: CallContext
) -> ReadBackResult | CallFailure | None:
    """An undo happens at most once, and only while the write's `ensure` still holds."""
    assert proposed.undoes and ctx.run.claim
    original = proposed.undoes.write
    tool = ctx.rulebook.tools.get(original.tool)
    why = "it has been undone already, or another run is undoing it"
    if not ctx.run.claim.twin:
        why = "things have changed since, or cannot be read"
        if tool and tool.contract.ensure:
            scope = fields(load(original.scope))
            if proposed.undoes.result is not None:
                scope["result"] = load(proposed.undoes.result)
            site = proposed.site.within(f"stands@{ctx.run.claimed_at}", "before")
            proof = prove(ctx, site, tool, scope)
            if proof is None or proof.holds:
                return proof
    refusal = case.error("precondition", f'"{original.summary}" was not undone: {why}.')
    return StepFailure(FailureClass.UNDO_REFUSED, refusal.message, case.step, (refusal,)).failure


def _look_ahead(
    ctx: DecisionContext, proposed: ProposedWrite, case: CallContext, ahead: Ahead
) -> list[WritePreview] | CallFailure | None:
    later = ahead()
    if isinstance(later, CallFailure):
        return later
    later = not_made_yet(ctx, later)
    needed = len(later) + (proposed.site.id not in ctx.run.tool_calls_by_id)
    if not proposed.undoes and needed > ctx.calls_left:
        return out_of_calls(ctx, case.step)
    return foreseeable(ctx, case, later)


def _send(ctx: DecisionContext, this: WritePreview) -> None:
    case, site = this.case, this.proposed.site
    scope = case.scope | {"before": this.before}
    if already := proof_before(ctx, site, case.tool, scope):
        intent = _intent(ctx, this, None if already.unreachable else bool(already.holds))
        ctx.record(*requirements_met(site, case), intent)
        ctx.send(site, case, scope)


def _presume_sent(ctx: DecisionContext, this: WritePreview, *, by_key: bool) -> None:
    """Has it settled like a write whose answer was lost, which its key alone can prove."""
    intent = _intent(ctx, this, held_already=not by_key)
    args = this.case.tool.for_server(this.case.full_args)
    ctx.record(intent.model_copy(update={"presumed_call": args}))


def _intent(ctx: DecisionContext, this: WritePreview, held_already: bool | None) -> e.Intended:
    case, site, undoes = this.case, this.proposed.site, this.proposed.undoes
    assert case.key
    return e.Intended(
        step=site.step,
        id=site.id,
        key=case.key,
        tool=case.tool.name,
        args=this.args,
        summary=this.summary,
        scope=dump(record(case.scope | {"before": this.before})),
        held_already=held_already,
        fingerprint=_fingerprint(ctx, this.proposed),
        lock=_lock(case),
        undoes=undoes.write.key if undoes else None,
        pieces=fragments_in(ctx.run.vault, this.said),
    )
