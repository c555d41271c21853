"""A write before it is sent: what the guard says of it, and what a person would be shown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sayso.contracts.messages import digest
from sayso.core import events as e
from sayso.core.context import CallSite, DecisionContext, StepFailure
from sayso.core.selectors import facts_of
from sayso.core.steps.read_step import state_before
from sayso.core.writes import repeats
from sayso.language.eval.evaluator import CallFailure, ToolCall
from sayso.language.values import Value, lower, unknown
from sayso.policy import approval_rules
from sayso.policy.context import CallContext
from sayso.policy.grounding import chosen_parts
from sayso.policy.guard import guard, preconditions, unmet
from sayso.policy.past_calls import PastCall, occurs


@dataclass(frozen=True, slots=True)
class ProposedWrite:
    """A write that the plan, or an undo, wants made."""

    site: CallSite
    call: ToolCall
    undoes: e.StandingWrite | None = None


@dataclass(frozen=True)
class WritePreview:
    proposed: ProposedWrite
    case: CallContext
    before: Value
    summary: str
    needs: tuple[approval_rules.Need, ...]

    @property
    def args(self) -> dict[str, object]:
        return {name: lower(value) for name, value in self.case.args.items()}

    @property
    def said(self) -> Value | None:
        """The summary with its marks, if it may hold a piece of a personal value."""
        source, scope = self.case.tool.contract.summary, self.case.scope | {"before": self.before}
        if source and any(value.origin.personal for value in scope.values()):
            value = self.case.setting.value(source, scope)
            if isinstance(value, Value) and value.known:
                return value
        return None

    @property
    def seal(self) -> str:
        tool = self.case.tool
        sent = tool.for_server(self.case.full_args)
        return digest(self.proposed.site.id, tool.digest, sent, self.summary)

    def shown(self, needs: Sequence[approval_rules.Need]) -> e.ShownStep:
        return e.ShownStep(
            id=self.proposed.site.step,
            tool=self.case.tool.name,
            args=self.args,
            summary=self.summary,
            reasons=tuple(reason for _, reason in needs),
            undoable=self._undoable(),
            origins={name: self._origin(name, v) for name, v in self.case.args.items() if v.known},
            seal=self.seal,
        )

    def _undoable(self) -> bool:
        """Only a write that can pass is ever undone, and only by a call that the user may make."""
        setting, contract = self.case.setting, self.case.tool.contract
        if self.proposed.undoes or not (contract.undo and contract.ensure):
            return False
        scope = self.case.scope | {"before": self.before, "result": unknown()}
        call = setting.value(contract.undo, scope)
        if isinstance(call, CallFailure) or call.known:  # It comes to no call.
            return False
        undos = setting.rulebook.tools_in(contract.undo)
        return all(setting.permissions.allow(each.permission) for each in undos)

    def _origin(self, name: str, value: Value) -> e.ShownOrigin:
        origin, parts = value.origin, list(chosen_parts(self.case.tool, name, value))
        return e.ShownOrigin(
            steps=tuple(sorted(origin.steps)),
            untrusted=origin.untrusted,
            personal=origin.personal,
            said=bool(parts) and all(occurs(part, self.case.setting.said) for part in parts),
        )


def preview(
    ctx: DecisionContext, proposed: ProposedWrite, case: CallContext
) -> WritePreview | CallFailure | None:
    """Reads `before` anew for each claim, so that nothing rests on a look from before a wait."""
    before = state_before(ctx, proposed.site, case, f"before@{ctx.run.claimed_at}")
    if not isinstance(before, Value):
        return before
    repeated = [] if proposed.undoes else repeats.needs(ctx, proposed.site, proposed.call)
    if repeated is None:
        return None
    found = described(ctx, proposed, case, before)
    return replace(found, needs=(*found.needs, *repeated))


def described(
    ctx: DecisionContext, proposed: ProposedWrite, case: CallContext, before: Value
) -> WritePreview:
    needs = list(
        approval_rules.needs(case, before, [] if proposed.undoes else _written_earlier(ctx))
    )
    if ctx.run.start.request.strictness == "strict" and _steered(ctx, proposed.site):
        needs.append(approval_rules.STEERED)
    return WritePreview(proposed, case, before, approval_rules.summary(case, before), tuple(needs))


def foreseeable(
    ctx: DecisionContext, first: CallContext, later: Sequence[ProposedWrite]
) -> list[WritePreview] | CallFailure | None:
    """Guards the writes after `first` as far as they are known, and previews the foreseeable."""
    previews: list[WritePreview | None] = []
    for proposed, case, readable in cases_ahead(ctx, first, later):
        objections = guard(case)
        objections += (unmet(case, m) for m, ok in preconditions(case, unknown()) if ok is False)
        if objections:
            return StepFailure.refusal(objections).failure
        if readable:
            found = preview(ctx, proposed, case)
            if isinstance(found, CallFailure):
                return found
            previews.append(found)
    return None if None in previews else [each for each in previews if each]


def cases_ahead(
    ctx: DecisionContext, first: CallContext, later: Sequence[ProposedWrite]
) -> Iterator[tuple[ProposedWrite, CallContext, bool]]:
    """Each later write, and whether it is foreseeable: known, with a `before` that will stay."""
    cases = [first]
    for proposed in later:
        earlier = partial(_facts_ahead, ctx, proposed, tuple(cases))
        case = replace(ctx.case(proposed.site, proposed.call), earlier=earlier)
        known = all(value.known for value in case.args.values())
        steady = not case.tool.contract.before or all(_apart(case, other) for other in cases)
        yield proposed, case, known and steady
        cases.append(case)


def _apart(one: CallContext, other: CallContext) -> bool:
    locks = [lock for lock in (one.lock, other.lock) if isinstance(lock, Value) and lock.known]
    return len(locks) == 2 and lower(locks[0]) != lower(locks[1])


def _facts_ahead(
    ctx: DecisionContext, proposed: ProposedWrite, writes: Sequence[CallContext]
) -> list[PastCall]:
    """What will have happened by a later write: the writes before it, and reads between them."""
    facts = [*facts_of(ctx.run), *(case.as_fact(sure=True) for case in writes)]
    assert ctx.run.plan
    first, last = _position(writes[0].step), _position(proposed.site.step)
    in_loop = "[" in writes[0].step + proposed.site.step
    inside = {base_step(proposed.site.step)}  # The reads in its arguments are numbered after it.
    for step in ctx.run.plan.planned.steps:
        if is_inside := step.id in inside:
            inside.update(step.depends_on)
        if step.effect == "read" and (in_loop or is_inside or first < _position(step.id) < last):
            tool = ctx.rulebook.tools.get(step.tool)
            unknowns = tuple(tool.parameters.values()) if tool else ()
            facts.append(
                PastCall(tool=step.tool, state="possible", args={}, unknown=unknowns, text=None)
            )
    return facts


def _position(step: str) -> int:
    number = base_step(step).removeprefix("s")
    return int(number) if number.isdigit() else 0


def base_step(step: str) -> str:
    """`s3` for `s3[1][0]`."""
    return step.partition("[")[0]


def _steered(ctx: DecisionContext, site: CallSite) -> bool:
    assert ctx.run.plan
    steps = ctx.run.plan.planned.steps
    return any(step.id == base_step(site.step) and "steered" in step.risks for step in steps)


def _written_earlier(ctx: DecisionContext) -> list[PastCall]:
    return [
        PastCall(
            tool=write.intent.tool,
            state="done",
            args=ctx.run.tool_calls_by_id[write.intent.id].called.args,
        )
        for write in ctx.run.writes.values()
        if write.version < ctx.run.version
    ]
