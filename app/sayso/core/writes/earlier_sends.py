"""Before a write is sent, looks for evidence that it has been sent already.

That can happen in two ways. A journal that is restored from a backup has lost the sends made
since. And a send that a person has declared lost may land after all.
"""

from typing import Literal

from sayso.core.context import CallSite, DecisionContext
from sayso.core.steps.read_step import read_expression
from sayso.core.writes.read_back import check_ensure, ensure_before_send, evaluate_ensure
from sayso.language.values import Value, fields, lift, lower, record
from sayso.policy.context import CallContext
from sayso.policy.past_calls import scalars

Evidence = Literal["key", "ensure", "unreadable"]
"""A read shows the write's own key; or it shows only that `ensure` holds; or it failed."""


def find_earlier_send(
    ctx: DecisionContext, site: CallSite, call: CallContext
) -> tuple[Evidence | None, Value] | None:
    """Returns the evidence, if any, and the write's `before`. Returns None while it is reading."""
    run, contract = ctx.run, call.tool.contract
    denied = site.id in run.denied
    if not (denied or (run.claim and run.claim.restarted)):
        return None, lift(None)
    before_site = site.within(f"before@{run.claimed_at}", "before")
    before = read_expression(ctx, before_site, contract.before, call.scope)
    if not isinstance(before, Value):  # If the read failed, the preview reports it.
        return None if before is None else (None, lift(None))
    scope = call.scope | {"before": before}
    if (check := ensure_before_send(ctx, site, call.tool, scope)) is None:
        return None
    is_risky = not (denied or contract.idempotent)
    if check.unreadable and is_risky:
        return "unreadable", before
    by_key = _holds_by_key(ctx, site, call, scope, check.after) if check.holds else False
    if by_key is None:
        return None
    results = [lower(each) for each in (before, check.after) if each is not None]
    # A read that was given the key may only be repeating it.
    if by_key or (not denied and _has_key(call, results) and not _reads_by_key(ctx, site, call)):
        return "key", before
    return "ensure" if check.holds and is_risky else None, before


def _holds_by_key(
    ctx: DecisionContext,
    site: CallSite,
    call: CallContext,
    scope: dict[str, Value],
    after: Value | None,
) -> bool | None:
    """`ensure` holds for this write's key. Says whether it would be false for another key."""
    assert after is not None
    other = lift(call.key[::-1])
    args = {name: other if v.data == call.key else v for name, v in fields(scope["args"]).items()}
    scope = scope | {"args": record(args), "call": record({"key": other})}
    if not _reads_by_key(ctx, site, call):
        return evaluate_ensure(ctx, call.tool, scope, after).holds is False
    other_site = site.within(f"other@{ctx.run.claimed_at}", "before")
    check = check_ensure(ctx, other_site, call.tool, scope)
    return None if check is None else not (check.holds or check.unreachable)


def _reads_by_key(ctx: DecisionContext, site: CallSite, call: CallContext) -> bool:
    calls = (each.called for each in ctx.run.tool_calls.values())
    reads = (each for each in calls if each.id.startswith(f"{site.id}/"))
    return any(each.purpose == "before" and _has_key(call, each.args) for each in reads)


def _has_key(call: CallContext, data: object) -> bool:
    return any(isinstance(each, str) and call.key in each for each in scalars(data, keys=True))
