"""A write up to the moment that it is sent: guard, claim, `before`, approval, journal, call."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from sayso.contracts.messages import digest
from sayso.core import events as e
from sayso.core.approvals import ask_approval, unmet_needs
from sayso.core.commands import Claim
from sayso.core.context import Result, Setback, Turn
from sayso.core.outcomes import RECOVERY, FailureClass
from sayso.core.personal.fragments import pieces_in
from sayso.core.selectors import result_of
from sayso.core.state import Write
from sayso.core.steps.read_step import out_of_calls, requirements_met
from sayso.core.writes import repeats
from sayso.core.writes.earlier_sends import earlier_send
from sayso.core.writes.preview import Preview, Proposed, described, foreseeable, preview
from sayso.core.writes.read_back import Proof, proof_before, prove
from sayso.language.eval.evaluator import Call, Failure
from sayso.language.values import Value, dump, fields, load, lower, record, unknown
from sayso.policy.approval_rules import MAYBE_SENT, TWIN
from sayso.policy.context import Case
from sayso.policy.guard import guard

Ahead = Callable[[], Sequence[Proposed] | Failure]
"""The writes that will follow this one, or why the plan is doomed."""


def write(turn: Turn, proposed: Proposed, ahead: Ahead) -> Result:
    run, site = turn.run, proposed.site
    assert run.plan
    if done := run.writes.get(run.plan.reused.get(site.id, site.id)):
        return _outcome(turn, done)
    if not proposed.undoes:
        earlier = repeats.reusable(turn, site, proposed.call, partial(_upcoming, ahead))
        if isinstance(earlier, Write):
            turn.record(e.Reused(step=site.step, id=site.id, write=earlier.intent.id))
        if earlier is not False:
            return None
    key = (site.id, run.claimed_at)  # Nothing that the guard reads changes in a claim.
    if key not in run.memo.guarded:
        case = turn.case(site, proposed.call)
        run.memo.guarded[key] = case, guard(case)
    case, objections = run.memo.guarded[key]
    if objections:
        return Setback.refusal(objections).failure
    return _hindrance(turn, proposed, case) or _approach(turn, proposed, case, ahead)


def _upcoming(ahead: Ahead) -> list[Call]:
    later = ahead()
    return [] if isinstance(later, Failure) else [each.call for each in later]


def not_made_yet(turn: Turn, writes: Sequence[Proposed]) -> list[Proposed]:
    """Those that no earlier plan has made. Each of its writes serves once."""
    taken, left = set[str](), []
    for proposed in writes:
        equal = [] if proposed.undoes else repeats.of_earlier_plans(turn, proposed.call)
        if free := [done.intent.id for done in equal if done.intent.id not in taken]:
            taken.add(free[0])
        else:
            left.append(proposed)
    return left


def _outcome(turn: Turn, done: Write) -> Value | Failure:
    assert done.settled
    intent = done.intent
    if done.settled.verdict != "FAIL":
        result = result_of(turn.run, done, turn.rulebook.tools[intent.tool])
        return unknown() if result is None else result
    lied = turn.run.exchanges[intent.id].ok
    failure_class = FailureClass.FALSE_ACKNOWLEDGEMENT if lied else FailureClass.WRITE_FAILED
    told = f"{intent.tool} answered with an error, and the read-back shows no change."
    return Setback(failure_class, "A change did not take effect.", intent.step, told=told).failure


def _hindrance(turn: Turn, proposed: Proposed, case: Case) -> Failure | None:
    """What the run's own past has against sending it."""
    tried = turn.run.exchanges.get(proposed.site.id)
    if tried is None and not proposed.undoes and turn.calls_left < 1:
        return out_of_calls(turn, case.step)
    if tried and not tried.is_write:
        message = f"{case.tool.name} was called as a read, and has since been declared a write."
        return Setback(FailureClass.GUARD_REFUSED, message, case.step).failure
    unsent = tried and tried.answer and tried.answer.reply == "unsent"
    if tried and unsent and tried.failures > len(RECOVERY[FailureClass.TRANSIT].retry_after):
        message = f"{case.tool.name} could not be reached, so nothing was sent to it."
        return Setback(FailureClass.TRANSIT, message, case.step, told=message).failure
    return None


def _approach(turn: Turn, proposed: Proposed, case: Case, ahead: Ahead) -> Failure | None:
    run = turn.run
    if run.claim is None or run.claim.id != proposed.site.id:
        _claim(turn, proposed, case)
        return None
    if proposed.undoes and not isinstance(still := _still_stands(turn, proposed, case), Proof):
        return still
    looked = earlier_send(turn, proposed.site, case)
    if looked is None:
        return None
    sign, before = looked
    if sign in ("key", "ensure") and run.claim.held:
        _presume_sent(turn, described(turn, proposed, case, before), by_key=sign == "key")
        return None
    this = preview(turn, proposed, case)
    if not isinstance(this, Preview):
        return this
    cautions = [TWIN] * (run.claim.twin == "open") + [MAYBE_SENT] * (sign == "unreadable")
    this = replace(this, needs=(*this.needs, *cautions))
    unapproved = unmet_needs(run, this)
    is_first = not any(done.version == run.version for done in run.writes.values())
    later = _look_ahead(turn, proposed, case, ahead) if unapproved or is_first else []
    if not isinstance(later, list):
        return later
    if unapproved:
        ask_approval(turn, [this, *later])
    elif run.claim.held:
        _send(turn, this)
    else:
        _claim(turn, proposed, case, despite_twin=True)
    return None


def _claim(turn: Turn, proposed: Proposed, case: Case, *, despite_twin: bool = False) -> None:
    site, tried = proposed.site, turn.run.exchanges.get(proposed.site.id)
    if tried and tried.answer and tried.answer.reply == "unsent":
        pause = RECOVERY[FailureClass.TRANSIT].retry_after[tried.failures - 1]
        if not turn.reached(tried.at + pause):
            return
    assert case.key
    fingerprint, lock = _fingerprint(turn, proposed), _lock(case)
    turn.commands.append(
        Claim(site.step, site.id, case.key, fingerprint, lock, despite_twin=despite_twin)
    )


def _fingerprint(turn: Turn, proposed: Proposed) -> str:
    """The same for equal writes of one user, and for all undos of one write."""
    if proposed.undoes:
        return digest("undo", proposed.undoes.write.key)
    return repeats.fingerprint(turn, proposed.call)


def _lock(case: Case) -> str | None:
    return digest(lower(case.lock)) if isinstance(case.lock, Value) else None


def _still_stands(turn: Turn, proposed: Proposed, case: Case) -> Proof | Failure | None:
    """An undo happens at most once, and only while the write's `ensure` still holds."""
    assert proposed.undoes and turn.run.claim
    original = proposed.undoes.write
    tool = turn.rulebook.tools.get(original.tool)
    why = "it has been undone already, or another run is undoing it"
    if not turn.run.claim.twin:
        why = "things have changed since, or cannot be read"
        if tool and tool.contract.ensure:
            scope = fields(load(original.scope))
            if proposed.undoes.result is not None:
                scope["result"] = load(proposed.undoes.result)
            site = proposed.site.within(f"stands@{turn.run.claimed_at}", "before")
            proof = prove(turn, site, tool, scope)
            if proof is None or proof.holds:
                return proof
    refusal = case.error("precondition", f'"{original.summary}" was not undone: {why}.')
    return Setback(FailureClass.UNDO_REFUSED, refusal.message, case.step, (refusal,)).failure


def _look_ahead(
    turn: Turn, proposed: Proposed, case: Case, ahead: Ahead
) -> list[Preview] | Failure | None:
    later = ahead()
    if isinstance(later, Failure):
        return later
    later = not_made_yet(turn, later)
    needed = len(later) + (proposed.site.id not in turn.run.exchanges)
    if not proposed.undoes and needed > turn.calls_left:
        return out_of_calls(turn, case.step)
    return foreseeable(turn, case, later)


def _send(turn: Turn, this: Preview) -> None:
    case, site = this.case, this.proposed.site
    scope = case.scope | {"before": this.before}
    if already := proof_before(turn, site, case.tool, scope):
        intent = _intent(turn, this, None if already.unreachable else bool(already.holds))
        turn.record(*requirements_met(site, case), intent)
        turn.send(site, case, scope)


def _presume_sent(turn: Turn, this: Preview, *, by_key: bool) -> None:
    """Has it settled like a write whose answer was lost, which its key alone can prove."""
    intent = _intent(turn, this, held_already=not by_key)
    args = this.case.tool.for_server(this.case.full_args)
    turn.record(intent.model_copy(update={"presumed_call": args}))


def _intent(turn: Turn, this: Preview, held_already: bool | None) -> e.Intended:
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
        fingerprint=_fingerprint(turn, this.proposed),
        lock=_lock(case),
        undoes=undoes.write.key if undoes else None,
        pieces=pieces_in(turn.run.vault, this.said),
    )
