"""Checks every branch of a plan's statements, and iterates each loop to a fixed point."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from sayso.language.builtins.calls import builtin_of
from sayso.language.builtins.operators import EMPTY_MEMORY, updated_memory
from sayso.language.check import typing_rules as rules
from sayso.language.check.abstract_values import (
    NO_INFLUENCE,
    AbstractValue,
    Flow,
    Influence,
    Point,
    Scope,
    influence_of,
)
from sayso.language.check.aliasing import aliases, fresh_names
from sayso.language.check.expressions import ExpressionChecker, constant_of, unpack
from sayso.language.check.findings import Findings
from sayso.language.check.types import ITERABLES, anything, collection_of, dict_of, type_of
from sayso.language.limits import NODE_COST, Fuel
from sayso.language.syntax import tree

_LIST = frozenset({"list"})
_EXACT_PASSES = 4
_STATEMENT_COST = 40 * NODE_COST
_NO_MEMORY = AbstractValue(type_of(EMPTY_MEMORY), value=EMPTY_MEMORY)


@dataclass(frozen=True)
class _Enclosing:
    """The context that the enclosing statements give a block."""

    when: Influence = NO_INFLUENCE
    branches: int = 0
    repeated: bool = False
    iterated: frozenset[str] = frozenset()
    jumps: list[tuple[str, Flow]] = field(default_factory=list)


class StatementChecker:
    def __init__(self, findings: Findings, fuel: Fuel) -> None:
        # The state that each loop carries to its next iteration, in this pass and the previous one.
        self._carried: dict[tree.For, Flow] = {}
        self._earlier: dict[tree.For, Flow] = {}
        self._findings = findings
        self._fuel = fuel
        self._expressions = ExpressionChecker(findings, fuel)

    def run(self, body: Sequence[tree.Statement], given: Scope) -> None:
        self._block(body, Flow(given, shared=frozenset(given)), _Enclosing())

    def _block(self, body: Sequence[tree.Statement], flow: Flow, outer: _Enclosing) -> Flow:
        for position, statement in enumerate(body):
            self._fuel.spend(_STATEMENT_COST + len(flow.names) // 8)
            at = Point(
                flow.names,
                outer.when | flow.passed | (flow.jumped or NO_INFLUENCE),
                outer.branches + flow.may_have_ended + (flow.jumped is not None),
                outer.repeated,
                flow.live,
            )
            self._findings.latest = flow.latest
            flow = self._statement(statement, flow, at, outer)
            if isinstance(statement, (tree.Exit, tree.Jump)) and position + 1 < len(body):
                self._report_dead(body[position + 1], "Nothing reaches this line.", "Remove it.")
        return flow

    def _statement(self, node: tree.Statement, flow: Flow, at: Point, outer: _Enclosing) -> Flow:
        match node:
            case tree.Assign():
                return self._assign(node, flow, at, outer)
            case tree.Update():
                return self._update(node, flow, at, outer)
            case tree.Remember():
                return self._remember(node, flow, at, outer)
            case tree.If():
                return self._if(node, flow, at, outer)
            case tree.For():
                if not outer.repeated:
                    self._earlier = self._fixed_point(node, flow, at, outer)
                return self._for(node, flow, at, outer)
            case tree.Jump():
                flow = flow._replace(jumped=outer.when | (flow.jumped or NO_INFLUENCE))
                outer.jumps.append((node.kind, flow))
                return flow._replace(latest=frozenset(), live=False)
            case tree.Exit():
                self._arguments(node.call, at)
                if node.call.name == "replan":
                    self._findings.may_fail()
                flow = flow._replace(passed=at.when, may_have_ended=True)
                return flow._replace(latest=frozenset(), live=False)
            case tree.Check():
                flow = flow._replace(passed=flow.passed | self._arguments(node.call, at))
                self._findings.may_fail()
            case tree.ExprStatement():
                self._expressions.whole(node.value, at)
        return flow._replace(latest=self._findings.latest)

    def _arguments(self, call: tree.BuiltinCall, at: Point) -> Influence:
        """Check the arguments of an exit or a check, and return a check's influence."""
        with self._findings.reporting(call, at):
            builtin_of(call, as_statement=True)
        first = NO_INFLUENCE
        for position, arg in enumerate([*call.args, *(k.value for k in call.keywords)]):
            tested = self._expressions.infer(arg, at).tested
            if position == 0 and call.name == "check":
                first, at = tested, at.under(tested, self._expressions.decided(arg, at) is not True)
        return first

    def _assign(self, node: tree.Assign, flow: Flow, at: Point, outer: _Enclosing) -> Flow:
        names: dict[str, AbstractValue] = {}
        shared, fresh = flow.shared | node.target.names, frozenset[str]()
        for part, value in _pairs(node.target, node.value):
            checker = self._expressions
            inferred = checker.whole(value, at) if value is node.value else checker.infer(value, at)
            shared |= aliases(value).names
            fresh = (fresh - part.names) | fresh_names(part, value)
            if isinstance(part.shape, str):
                inferred = replace(inferred, value=self._findings.fold(value, at), unset_at=None)
            else:
                with self._findings.reporting(part, at, inferred):
                    rules.require(ITERABLES, inferred.type, "Unpacking")
            names |= unpack(part, inferred)
        return self._bind(flow, names, outer, shared - fresh)

    def _update(self, node: tree.Update, flow: Flow, at: Point, outer: _Enclosing) -> Flow:
        checker, name, symbol = self._expressions, node.source.name, node.operator
        whole = current = checker.infer(node.source, at)
        assigned = checker.whole(node.value, at) if symbol == "=" else None
        key = checker.infer(node.key, at) if node.key else None
        value = assigned or checker.infer(node.value, at)
        if node.key and key and symbol != "=":
            current = checker.index(node, whole, node.key, at, key)
        in_place = _changes_in_place(current, symbol, value)
        if symbol == "=":
            result = value
        elif in_place and symbol not in ("*", "-"):
            with self._findings.reporting(node, at, current, value):
                rules.require(_LIST, current.type, symbol)
                if symbol != "append":
                    rules.require(ITERABLES, value.type, symbol)
            added = value if symbol == "append" else value.item
            type_ = collection_of(current.type.item | added.type)
            result = AbstractValue(type_, influence_of([current, added]))
        else:
            result = checker.binary(node, current, symbol, value, at)
        if key:
            with self._findings.reporting(node, at, whole):
                rules.require(rules.DICT | _LIST, whole.type, "Setting an item")
            type_ = rules.with_item(whole.type, key.type, constant_of(node.key), result.type)
            result = AbstractValue(type_, whole.influence | key.read | result.influence)
        if name not in at.names:
            return self._bind(flow, {}, outer, flow.shared)
        kept = aliases(node.value)
        shared = flow.shared | (kept.names if symbol in ("=", "append") else kept.inside)
        if key and in_place:
            hint = f"Make a new one: {name}[k] = {name}[k] + [x]."
            self._report_shared(node, f"An item of {name}", hint)
        elif (key or in_place) and name in outer.iterated:
            self._report_shared(node, name, f"Loop over a copy of it: {name}.copy().")
        elif (key or in_place) and name in shared:
            self._report_shared(node, name, f"Make a new one: {name} = {name}.copy().")
        return self._bind(flow, {name: result}, outer, shared)

    def _remember(self, node: tree.Remember, flow: Flow, at: Point, outer: _Enclosing) -> Flow:
        before = flow.names.get(tree.MEMORY, _NO_MEMORY)
        stored = {name: self._expressions.infer(value, at) for name, value in node.values}
        added = dict_of({name: inferred.type for name, inferred in stored.items()})
        after = AbstractValue(before.type | added, influence_of([before, *stored.values()]))
        shared = flow.shared.union(*(aliases(value).names for _, value in node.values))
        if not flow.shadows_memory:
            changes = {name: self._findings.fold(value, at) for name, value in node.values}
            after = replace(after, value=updated_memory(self._fuel, before.value, changes))
            shared |= {tree.MEMORY}
        remembered = self._bind(flow, {tree.MEMORY: after}, outer, shared)
        return remembered._replace(shadows_memory=flow.shadows_memory)

    def _bind(self, flow: Flow, names: Scope, outer: _Enclosing, shared: frozenset[str]) -> Flow:
        if (when := outer.when | (flow.jumped or NO_INFLUENCE)) is not NO_INFLUENCE:
            names = {name: inferred.under(when) for name, inferred in names.items()}
        return flow._replace(
            names={**flow.names, **names},
            shared=shared,
            latest=self._findings.latest,
            shadows_memory=flow.shadows_memory or tree.MEMORY in names,
        )

    def _report_shared(self, node: tree.Update, what: str, hint: str) -> None:
        message = f"{what} cannot be changed in place: something else may refer to it."
        self._findings.report("shared_mutation", message, node.line, hint)

    def _if(self, node: tree.If, flow: Flow, at: Point, outer: _Enclosing) -> Flow:
        condition = self._expressions.whole(node.condition, at, is_test=True).tested
        holds = self._expressions.decided(node.condition, at)
        dead = () if holds is None else node.otherwise if holds else node.then
        if dead and at.live and not condition.given:
            message = f"This never runs: the condition on line {node.line} is always {holds}."
            self._report_dead(dead[0], message, "Remove the branch, or mend the condition.")
        flow = flow._replace(latest=self._findings.latest)
        inner = replace(outer, when=outer.when | condition, branches=outer.branches + 1)
        then = self._block(node.then, flow._replace(live=at.live and holds is not False), inner)
        otherwise = self._block(node.otherwise, flow._replace(live=at.live and not holds), inner)
        return _assigned_under(self._merge(then, otherwise), node.assigns, condition)

    def _fixed_point(
        self, node: tree.For, flow: Flow, at: Point, outer: _Enclosing
    ) -> dict[tree.For, Flow]:
        """Run trial passes until the state that this loop and its inner loops carry is stable."""
        carried: dict[tree.For, Flow] = {}
        passes = 0
        while True:
            trial = StatementChecker(self._findings.scratch(), self._fuel)
            trial._earlier = carried
            trial._for(node, flow, at, outer)
            passes += 1
            grown = {
                loop: _widened(iteration, carried[loop]) if passes > _EXACT_PASSES else iteration
                for loop, iteration in trial._carried.items()
            }
            if grown == carried:
                return carried
            carried = grown

    def _for(self, node: tree.For, flow: Flow, at: Point, outer: _Enclosing) -> Flow:
        item, viewed = self._expressions.items(node.source, at), aliases(node.source)
        source = self._findings.fold(node.source, at)
        entry = flow._replace(latest=self._findings.latest, shared=flow.shared | viewed.inside)
        head = self._head(node, entry, at)
        when, iterated = outer.when | item.influence, outer.iterated | viewed.same
        inner = _Enclosing(when, outer.branches, repeated=True, iterated=iterated)
        start = self._bind(head, unpack(node.target, item), inner, head.shared | node.target.names)
        live = head.live and not (source.depth and not source.data)
        start = start._replace(latest=head.latest, live=live)
        iteration = self._block(node.body, start, inner)
        for kind, jumped in inner.jumps:
            iteration = self._merge(iteration, jumped) if kind == "continue" else iteration
        # A break decides whether later iterations happen. A continue affects only its own.
        breaks = [jumped for kind, jumped in inner.jumps if kind == "break"]
        self._carried[node] = iteration._replace(jumped=iteration.jumped if breaks else flow.jumped)
        after = self._merge(entry, iteration)
        for jumped in breaks:
            after = self._merge(after, jumped)
        names = {name: after.names[name].varying for name in node.assigns & after.names.keys()}
        after = after._replace(names={**after.names, **names}, jumped=flow.jumped)
        return _assigned_under(after, node.assigns, item.influence)

    def _head(self, node: tree.For, entry: Flow, at: Point) -> Flow:
        """The state at the start of any iteration."""
        carried = self._earlier.get(node, entry)
        names = dict(entry.names)
        for name in node.assigns & (carried.names.keys() | names.keys()):
            before, again = names.get(name), carried.names.get(name)
            if before:
                names[name] = before.join(again or before).varying
            elif again:
                names[name] = AbstractValue(again.type, again.influence, unset_at=at.branches)
            self._fuel.spend(NODE_COST + names[name].type.size)
        merged = entry._replace(names={}).merge(carried._replace(names={}))
        return merged._replace(names=names, live=entry.live)

    def _merge(self, one: Flow, other: Flow) -> Flow:
        pairs = ((value, other.names.get(name, value)) for name, value in one.names.items())
        changed = sum(a.type.size + b.type.size for a, b in pairs if a is not b)
        self._fuel.spend(2 * len(one.names) + 2 * NODE_COST * changed)
        return one.merge(other)

    def _report_dead(self, node: tree.Statement, message: str, hint: str) -> None:
        self._findings.report("dead_branch", message, node.line, hint, severity="warning")


def _pairs(target: tree.Target, value: tree.Expr) -> Iterable[tuple[tree.Target, tree.Expr]]:
    """Split `a, b = x, y` into two assignments, so that `a` does not seem to depend on `y`."""
    match target.shape, value:
        case tuple(parts), tree.ListLiteral(kind="list" | "tuple", items=items):
            starred = any(part.starred for part in parts)
            spread = any(isinstance(item, tree.Spread) for item in items)
            if len(parts) == len(items) and not (starred or spread):
                return zip(parts, items, strict=True)
    return [(target, value)]


def _changes_in_place(current: AbstractValue, symbol: str, value: AbstractValue) -> bool:
    """Whether Python would mutate the value in place, as `+=` does to a list."""
    if symbol in ("append", "extend"):
        return True
    kind = {"+": "list", "*": "list", "-": "set"}.get(symbol)
    if kind not in current.type.kinds:
        return False
    return {kind} in (current.type.kinds - {"None"}, value.type.kinds - {"None"})


def _assigned_under(flow: Flow, names: Iterable[str], condition: Influence) -> Flow:
    """A condition also influences the names that the branch not taken would have assigned."""
    decided = {name: flow.names[name].under(condition) for name in names if name in flow.names}
    return flow._replace(names={**flow.names, **decided})


def _widened(flow: Flow, before: Flow) -> Flow:
    """Widen the types that keep growing, as in `x = [x]`, so that the passes terminate."""
    names = dict(flow.names)
    for name, now in flow.names.items():
        if name in before.names and now.type != (earlier := before.names[name].type):
            names[name] = replace(now, type=anything(now.type.untrusted or earlier.untrusted))
    return flow._replace(names=names)
