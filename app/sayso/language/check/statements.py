"""Walks every branch of a plan's statements, and each loop until its turns add nothing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sayso.language.builtins.memory import EMPTY, remembering
from sayso.language.builtins.table import builtin_of
from sayso.language.check import typing_rules as rules
from sayso.language.check.abstract_values import (
    NO_INFLUENCE,
    AbstractValue,
    Flow,
    Influence,
    Point,
    influence_of,
)
from sayso.language.check.aliasing import aliases, fresh_names
from sayso.language.check.expressions import Inference, constant_of, unpack
from sayso.language.check.findings import Findings
from sayso.language.check.types import ITERABLES, anything, dict_of, row_of, type_of
from sayso.language.limits import NODE_COST, Fuel
from sayso.language.syntax import tree

_LIST = frozenset({"list"})
_EXACT_PASSES = 4
_STATEMENT_COST = 40 * NODE_COST


@dataclass(frozen=True)
class _Around:
    """What the statements around a block mean for it."""

    when: Influence = NO_INFLUENCE
    branches: int = 0
    repeated: bool = False
    iterated: frozenset[str] = frozenset()
    jumps: list[tuple[str, Flow]] = field(default_factory=list)


class Pass:
    def __init__(self, findings: Findings, fuel: Fuel) -> None:
        # What each loop's turn leaves for the next: in this pass, and in the one before.
        self._carried: dict[tree.For, Flow] = {}
        self._earlier: dict[tree.For, Flow] = {}
        self._findings = findings
        self._fuel = fuel
        self._infer = Inference(findings, fuel)

    def run(self, body: Sequence[tree.Statement], given: Mapping[str, AbstractValue]) -> None:
        self._block(body, Flow(given, shared=frozenset(given)), _Around())

    def _block(self, body: Sequence[tree.Statement], flow: Flow, around: _Around) -> Flow:
        for position, statement in enumerate(body):
            self._fuel.spend(_STATEMENT_COST + len(flow.names) // 8)
            at = Point(
                flow.names,
                around.when | flow.passed | (flow.jumped or NO_INFLUENCE),
                around.branches + flow.may_have_ended + (flow.jumped is not None),
                around.repeated,
                flow.live,
            )
            self._findings.latest = flow.latest
            flow = self._statement(statement, flow, at, around)
            if isinstance(statement, (tree.Exit, tree.Jump)) and position + 1 < len(body):
                self._dead(body[position + 1], "Nothing reaches this line.", "Remove it.")
        return flow

    def _statement(self, node: tree.Statement, flow: Flow, at: Point, around: _Around) -> Flow:
        match node:
            case tree.Assign():
                return self._assign(node.target, node.value, flow, at, around)
            case tree.Update():
                return self._update(node, flow, at, around)
            case tree.Remember():
                return self._remember(node, flow, at, around)
            case tree.If():
                return self._if(node, flow, at, around)
            case tree.For():
                if not around.repeated:
                    self._earlier = self._settled(node, flow, at, around)
                return self._for(node, flow, at, around)
            case tree.Jump():
                flow = flow._replace(jumped=around.when | (flow.jumped or NO_INFLUENCE))
                around.jumps.append((node.kind, flow))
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
            case tree.Do():
                self._infer.fact(node.value, at, may_write=True)
        return flow._replace(latest=self._findings.latest)

    def _arguments(self, call: tree.Apply, at: Point) -> Influence:
        """Look at the arguments of a check or an exit, and return the first one's influence."""
        with self._findings.typing(call, at):
            builtin_of(call, as_statement=True)
        first = NO_INFLUENCE
        for position, arg in enumerate([*call.args, *(k.value for k in call.keywords)]):
            tested = self._infer.fact(arg, at).tested
            if position == 0 and call.name == "check":
                first, at = tested, at.under(tested, self._infer.decided(arg, at) is not True)
        return first

    def _assign(
        self, target: tree.Target, source: tree.Expr, flow: Flow, at: Point, around: _Around
    ) -> Flow:
        names: dict[str, AbstractValue] = {}
        shared, fresh = flow.shared | target.names, frozenset[str]()
        for part, value in _pairs(target, source):
            fact = self._infer.fact(value, at, may_write=value is source)
            shared |= aliases(value).names
            fresh = (fresh - part.names) | fresh_names(part, value)
            if isinstance(part.shape, str):
                fact = AbstractValue(fact.type, fact.influence, self._findings.fold(value, at))
            else:
                with self._findings.typing(part, at, fact):
                    rules.require(ITERABLES, fact.type, "Unpacking")
            names |= unpack(part, fact)
        return self._set(flow, names, around, shared - fresh)

    def _update(self, node: tree.Update, flow: Flow, at: Point, around: _Around) -> Flow:
        infer, name, symbol = self._infer, node.source.name, node.operator
        whole = current = infer.fact(node.source, at)
        assigned = infer.fact(node.value, at, may_write=True) if symbol == "=" else None
        key = infer.fact(node.key, at) if node.key else None
        value = assigned or infer.fact(node.value, at)
        if node.key and key and symbol != "=":
            current = infer.index(node, whole, node.key, at, key)
        in_place = _changes_in_place(current, symbol, value)
        if symbol == "=":
            result = value
        elif in_place and symbol not in ("*", "-"):
            with self._findings.typing(node, at, current, value):
                rules.require(_LIST, current.type, symbol)
                if symbol != "append":
                    rules.require(ITERABLES, value.type, symbol)
            added = value if symbol == "append" else value.item
            result = AbstractValue(
                row_of(current.type.item | added.type), influence_of([current, added])
            )
        else:
            result = infer.binary(node, current, symbol, value, at)
        if key:
            with self._findings.typing(node, at, whole):
                rules.require(rules.DICT | _LIST, whole.type, "Setting an item")
            type_ = rules.with_item(whole.type, key.type, constant_of(node.key), result.type)
            result = AbstractValue(type_, whole.influence | key.read | result.influence)
        if name not in at.names:
            return self._set(flow, {}, around, flow.shared)
        kept = aliases(node.value)
        shared = flow.shared | (kept.names if symbol in ("=", "append") else kept.inside)
        if key and in_place:
            self._shared(
                node, f"An item of {name}", f"Make a new one: {name}[k] = {name}[k] + [x]."
            )
        elif (key or in_place) and name in around.iterated:
            self._shared(node, name, f"Loop over a copy of it: {name}.copy().")
        elif (key or in_place) and name in shared:
            self._shared(node, name, f"Make a new one: {name} = {name}.copy().")
        return self._set(flow, {name: result}, around, shared)

    def _remember(self, node: tree.Remember, flow: Flow, at: Point, around: _Around) -> Flow:
        before = flow.names.get(tree.MEMORY) or AbstractValue(type_of(EMPTY), value=EMPTY)
        facts = {name: self._infer.fact(value, at) for name, value in node.values}
        added = dict_of({name: fact.type for name, fact in facts.items()})
        after = AbstractValue(before.type | added, influence_of([before, *facts.values()]))
        shared = flow.shared.union(*(aliases(value).names for _, value in node.values))
        if not flow.hides_memory:
            changes = {name: self._findings.fold(value, at) for name, value in node.values}
            after = replace(after, value=remembering(self._fuel, before.value, changes))
            shared |= {tree.MEMORY}
        remembered = self._set(flow, {tree.MEMORY: after}, around, shared)
        return remembered._replace(hides_memory=flow.hides_memory)

    def _set(
        self,
        flow: Flow,
        names: Mapping[str, AbstractValue],
        around: _Around,
        shared: frozenset[str],
    ) -> Flow:
        if (when := around.when | (flow.jumped or NO_INFLUENCE)) is not NO_INFLUENCE:
            names = {name: fact.under(when) for name, fact in names.items()}
        return flow.binding(names, shared, self._findings.latest)

    def _shared(self, node: tree.Update, what: str, hint: str) -> None:
        message = f"{what} cannot be changed in place: something else may refer to it."
        self._findings.report("shared_mutation", message, node.line, hint)

    def _if(self, node: tree.If, flow: Flow, at: Point, around: _Around) -> Flow:
        condition = self._infer.fact(node.condition, at).tested
        holds = self._infer.decided(node.condition, at)
        dead = () if holds is None else node.otherwise if holds else node.then
        if dead and at.live and not condition.given:
            message = f"This never runs: the condition on line {node.line} is always {holds}."
            self._dead(dead[0], message, "Remove the branch, or mend the condition.")
        flow = flow._replace(latest=self._findings.latest)
        inner = replace(around, when=around.when | condition, branches=around.branches + 1)
        then = self._block(node.then, flow._replace(live=at.live and holds is not False), inner)
        otherwise = self._block(node.otherwise, flow._replace(live=at.live and not holds), inner)
        return _set_under(self._merge(then, otherwise), node.assigns, condition)

    def _settled(
        self, node: tree.For, flow: Flow, at: Point, around: _Around
    ) -> dict[tree.For, Flow]:
        """What this loop and those in it carry: walk it in silence until a walk adds nothing."""
        carried: dict[tree.For, Flow] = {}
        passes = 0
        while True:
            walk = Pass(self._findings.scratch(), self._fuel)
            walk._earlier = carried
            walk._for(node, flow, at, around)
            passes += 1
            grown = {
                loop: _widened(turn, carried[loop]) if passes > _EXACT_PASSES else turn
                for loop, turn in walk._carried.items()
            }
            if grown == carried:
                return carried
            carried = grown

    def _for(self, node: tree.For, flow: Flow, at: Point, around: _Around) -> Flow:
        item, viewed = self._infer.items(node.source, at), aliases(node.source)
        source = self._findings.fold(node.source, at)
        entry = flow._replace(latest=self._findings.latest, shared=flow.shared | viewed.inside)
        head = self._head(node, entry, at)
        inner = _Around(
            around.when | item.influence, around.branches, True, around.iterated | viewed.same
        )
        start = self._set(head, unpack(node.target, item), inner, head.shared | node.target.names)
        live = head.live and not (source.depth and not source.data)
        start = start._replace(latest=head.latest, live=live)
        turn = self._block(node.body, start, inner)
        for kind, jumped in inner.jumps:
            turn = self._merge(turn, jumped) if kind == "continue" else turn
        # A break decides whether later turns happen; a continue only ends its own.
        breaks = [jumped for kind, jumped in inner.jumps if kind == "break"]
        self._carried[node] = turn._replace(jumped=turn.jumped if breaks else flow.jumped)
        after = self._merge(entry, turn)
        for jumped in breaks:
            after = self._merge(after, jumped)
        names = {name: _varying(after.names[name]) for name in node.assigns & after.names.keys()}
        after = after._replace(names={**after.names, **names}, jumped=flow.jumped)
        return _set_under(after, node.assigns, item.influence)

    def _head(self, node: tree.For, entry: Flow, at: Point) -> Flow:
        """The flow at the start of any turn."""
        carried = self._earlier.get(node, entry)
        names = dict(entry.names)
        for name in node.assigns & (carried.names.keys() | names.keys()):
            before, again = names.get(name), carried.names.get(name)
            if before:
                names[name] = _varying(before.either(again or before))
            elif again:
                names[name] = AbstractValue(again.type, again.influence, unset_at=at.branches)
            self._fuel.spend(NODE_COST + names[name].type.size)
        merged = entry._replace(names={}).merge(carried._replace(names={}))
        return merged._replace(names=names, live=entry.live)

    def _merge(self, one: Flow, other: Flow) -> Flow:
        pairs = ((fact, other.names.get(name, fact)) for name, fact in one.names.items())
        changed = sum(a.type.size + b.type.size for a, b in pairs if a is not b)
        self._fuel.spend(2 * len(one.names) + 2 * NODE_COST * changed)
        return one.merge(other)

    def _dead(self, node: tree.Statement, message: str, hint: str) -> None:
        self._findings.report("dead_branch", message, node.line, hint, severity="warning")


def _pairs(target: tree.Target, value: tree.Expr) -> Iterable[tuple[tree.Target, tree.Expr]]:
    """`a, b = x, y` as two assignments, so that `a` does not seem to depend on `y`."""
    if (
        isinstance(value, tree.ListLiteral)
        and value.kind != "set"
        and not isinstance(target.shape, str)
    ):
        starred = any(part.starred for part in target.shape)
        spread = any(isinstance(item, tree.Spread) for item in value.items)
        if len(target.shape) == len(value.items) and not (starred or spread):
            return zip(target.shape, value.items, strict=True)
    return [(target, value)]


def _changes_in_place(current: AbstractValue, symbol: str, value: AbstractValue) -> bool:
    """Whether Python would change the value itself, as it does a list for `+=`."""
    if symbol in ("append", "extend"):
        return True
    kind = {"+": "list", "*": "list", "-": "set"}.get(symbol)
    if kind not in current.type.kinds:
        return False
    return {kind} in (current.type.kinds - {"None"}, value.type.kinds - {"None"})


def _set_under(flow: Flow, names: Iterable[str], condition: Influence) -> Flow:
    """A condition also decides the names that the path not taken would have set."""
    decided = {name: flow.names[name].under(condition) for name in names if name in flow.names}
    return flow._replace(names={**flow.names, **decided})


def _widened(flow: Flow, before: Flow) -> Flow:
    """Give up the detail of types that keep growing, as that of `x = [x]` does."""
    names = dict(flow.names)
    for name, fact in flow.names.items():
        if name in before.names and fact.type != (earlier := before.names[name].type):
            names[name] = replace(fact, type=anything(fact.type.untrusted or earlier.untrusted))
    return flow._replace(names=names)


def _varying(fact: AbstractValue) -> AbstractValue:
    return AbstractValue(fact.type, fact.influence)
