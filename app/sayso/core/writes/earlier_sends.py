"""Looking, before a write is sent, for signs that it has been sent already.

A journal that is restored from a backup has lost the sends made since. And a send that a person
has declared lost may land after all.
"""

from typing import Literal

from sayso.core.context import CallSite, DecisionContext
from sayso.core.steps.read_step import look
from sayso.core.writes.read_back import ReadBackResult, judge, proof_before, prove
from sayso.language.values import Value, fields, lift, lower, record
from sayso.policy.context import CallContext
from sayso.policy.past_calls import scalars

Sign = Literal["key", "ensure", "unreadable"]
"""The read shows the write's own key; or only that its `ensure` holds; or it failed."""


def earlier_send(
    ctx: DecisionContext, site: CallSite, case: CallContext
) -> tuple[Sign | None, Value] | None:
    """The sign, if there is one, and the write's `before`. None for not yet."""
    run, contract = ctx.run, case.tool.contract
    assert run.claim
    denied = site.id in run.denied
    if not (denied or run.claim.restarted):
        return None, lift(None)
    name = f"before@{run.claimed_at}"
    source = contract.before
    before = look(ctx, site.within(name, "before"), source, case.scope) if source else lift(None)
    if before is None:
        return None
    if not isinstance(before, Value):
        return None, lift(None)  # The preview reports the failure.
    scope = case.scope | {"before": before}
    proof = proof_before(ctx, site, case.tool, scope)
    if proof is None:
        return None
    if proof.unreadable and not (denied or contract.idempotent):
        return "unreadable", before
    keyed = _holds_by_key(ctx, site, case, scope, proof)
    if keyed is None:
        return None
    if keyed or (not denied and _shows_key(ctx, site, case, before, proof.after)):
        return "key", before
    return "ensure" if proof.holds and not (denied or contract.idempotent) else None, before


def _holds_by_key(
    ctx: DecisionContext,
    site: CallSite,
    case: CallContext,
    scope: dict[str, Value],
    proof: ReadBackResult,
) -> bool | None:
    """Whether `ensure` holds for this write's key, and would not for another."""
    if not proof.holds:
        return False
    assert case.key and proof.after is not None
    other = lift(case.key[::-1])
    args = {name: other if v.data == case.key else v for name, v in fields(scope["args"]).items()}
    scope = scope | {"args": record(args), "call": record({"key": other})}
    if not _reads_by_key(ctx, site, case):
        return judge(ctx, case.tool, scope, proof.after).holds is False
    again = prove(ctx, site.within(f"other@{ctx.run.claimed_at}", "before"), case.tool, scope)
    return None if again is None else not (again.holds or again.unreachable)


def _shows_key(
    ctx: DecisionContext, site: CallSite, case: CallContext, *reads: Value | None
) -> bool:
    """A read that was given the key may only be repeating it."""
    data = [lower(each) for each in reads if each is not None]
    return _has_key(case, data) and not _reads_by_key(ctx, site, case)


def _reads_by_key(ctx: DecisionContext, site: CallSite, case: CallContext) -> bool:
    reads = (
        each for name, each in ctx.run.tool_calls_by_id.items() if name.startswith(f"{site.id}/")
    )
    return any(
        each.called.purpose == "before" and _has_key(case, each.called.args) for each in reads
    )


def _has_key(case: CallContext, data: object) -> bool:
    assert case.key
    return any(isinstance(each, str) and case.key in each for each in scalars(data, keys=True))
