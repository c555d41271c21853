"""Walks every branch of an expression with types in place of values."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sayso.language.builtins.methods import METHODS
from sayso.language.builtins.table import BUILTINS, builtin_of, method_of
from sayso.language.check import typing_rules as rules
from sayso.language.check.abstract_values import (
    NO_INFLUENCE,
    AbstractValue,
    Influence,
    Point,
    influence_of,
)
from sayso.language.check.findings import Findings
from sayso.language.check.types import (
    ANY,
    ITERABLES,
    NOTHING,
    NUMBERS,
    Type,
    anything,
    dict_of,
    row_of,
    scalar,
    tuple_of,
    type_of,
    union,
)
from sayso.language.diagnostics import suggest
from sayso.language.limits import NODE_COST, Fuel
from sayso.language.syntax import tree
from sayso.language.values import UNKNOWN, truthy

_LIKE_AGENTS = ("memory", "user")
"""Given names that are common names of servers too."""


def unpack(target: tree.Target, fact: AbstractValue) -> dict[str, AbstractValue]:
    """The facts about the names that assigning to the target sets."""
    if isinstance(target.shape, str):
        return {target.shape: fact}
    names: dict[str, AbstractValue] = {}
    whole, by_position = fact.type, not any(part.starred for part in target.shape)
    for position, part in enumerate(target.shape):
        type_ = whole.fields.get(position, whole.item) if by_position else whole.item
        names |= unpack(part, AbstractValue(row_of(type_) if part.starred else type_, fact.tested))
    return names


def constant_of(node: tree.Expr | None) -> object:
    """A literal's data, which messages may quote. One that holds personal data counts as none."""
    if isinstance(node, tree.Constant) and not node.value.origin.marked:
        return node.value.data
    return None


def _untrusted(facts: Sequence[AbstractValue]) -> bool:
    return True in [fact.type.untrusted for fact in facts]


def _vague(*facts: AbstractValue) -> AbstractValue:
    """What stands for the result of an operation that is in error."""
    return AbstractValue(anything(_untrusted(facts)), influence_of(facts))


def _built(kind: str, *facts: AbstractValue) -> AbstractValue:
    return AbstractValue(scalar(kind, _untrusted(facts)), influence_of(facts))


class Inference:
    def __init__(self, findings: Findings, fuel: Fuel) -> None:
        self._findings = findings
        self._fuel = fuel

    def fact(self, node: tree.Expr, at: Point, may_write: bool = False) -> AbstractValue:
        if type(node) is tree.ToolCall:
            self._fuel.spend(10 * NODE_COST + len(at.when.steps))
            facts = [self.fact(keyword.value, at) for keyword in node.keywords]
            fact = self._findings.call(node, facts, at, may_write)
        else:
            fact = _RULES[type(node)](self, node, at)
        self._fuel.spend(3 * NODE_COST + fact.type.size + len(fact.influence.steps) // 8)
        return fact

    def decided(self, node: tree.Expr, at: Point) -> bool | None:
        """The truth of a condition, if it is known before anything runs."""
        value = self._findings.fold(node, at)
        return None if value.data is UNKNOWN else truthy(value)

    def items(self, node: tree.Expr, at: Point) -> AbstractValue:
        """What a loop over the expression goes through."""
        source = self.fact(node, at)
        with self._findings.typing(node, at, source):
            rules.require(ITERABLES, source.type, "A loop")
        return source.item

    def choice(self, node: tree.Conditional, at: Point, may_write: bool = False) -> AbstractValue:
        condition, holds = self.fact(node.condition, at).tested, self.decided(node.condition, at)
        then, otherwise = (
            self.choice(arm, here, may_write)
            if isinstance(arm, tree.Conditional)
            else self.fact(arm, here, may_write)
            for arm, here in [
                (node.then, at.under(condition, holds is not False)),
                (node.otherwise, at.under(condition, holds is not True)),
            ]
        )
        return then.either(otherwise).under(condition)

    def index(
        self, node: tree.Node, source: AbstractValue, key: tree.Expr, at: Point, by: AbstractValue
    ) -> AbstractValue:
        with self._findings.typing(node, at, source):
            return AbstractValue(
                rules.index_type(source.type, constant_of(key)), source.influence | by.read
            )
        return _vague(source, by)

    def binary(
        self, node: tree.Node, left: AbstractValue, symbol: str, right: AbstractValue, at: Point
    ) -> AbstractValue:
        with self._findings.typing(node, at, left, right):
            type_ = rules.binary_type(left.type, symbol, right.type)
            repeats = symbol in "*-" and type_.kinds <= {"list", "tuple", "set"}
            return AbstractValue(
                type_, left.read | right.read if repeats else influence_of([left, right])
            )
        return _vague(left, right)

    def _constant(self, node: tree.Constant, at: Point) -> AbstractValue:
        return AbstractValue(type_of(node.value))

    def _spread(self, node: tree.Spread, at: Point) -> AbstractValue:
        return self.items(node.source, at)

    def _row(self, node: tree.ListLiteral, at: Point) -> AbstractValue:
        facts = [self.fact(item, at) for item in node.items]
        types = [fact.type for fact in facts]
        if node.kind == "tuple" and not any(isinstance(item, tree.Spread) for item in node.items):
            return AbstractValue(tuple_of(*types), influence_of(facts))
        return _collection(node.kind, AbstractValue(union(types), influence_of(facts)))

    def _text(self, node: tree.Text | tree.Formatted, at: Point) -> AbstractValue:
        pieces = (child for child in node.children if isinstance(child, tree.Expr))
        return _built("str", *(self.fact(piece, at) for piece in pieces))

    def _index(self, node: tree.Index, at: Point) -> AbstractValue:
        source = self.fact(node.source, at)
        return self.index(node, source, node.key, at, self.fact(node.key, at))

    def _binary(self, node: tree.Binary, at: Point) -> AbstractValue:
        left, right = self.fact(node.left, at), self.fact(node.right, at)
        return self.binary(node, left, node.operator, right, at)

    def _name(self, node: tree.Name, at: Point) -> AbstractValue:
        fact = at.names.get(node.name)
        if fact and fact.unset_at != at.branches:
            return AbstractValue(fact.type, fact.influence)
        if not self._findings.is_full:
            self._fuel.spend(len(at.names))
            hint = None if fact else suggest(node.name, at.names)
            if any(tool.startswith(f"{node.name}.") for tool in self._findings.tools):
                hint = f"{node.name} is an agent: call {node.name}.tool(name=value)."
            message = f"{node.name} has no value here."
            self._findings.report("unknown_name", message, node.line, hint or "Assign it first.")
        return AbstractValue(ANY)

    def _dict(self, node: tree.DictLiteral, at: Point) -> AbstractValue:
        fields: dict[str | int, Type] = {}
        keys, rest, influence = NOTHING, NOTHING, NO_INFLUENCE
        for key, part in node.pairs:
            by, fact = self.fact(key, at) if key else AbstractValue(NOTHING), self.fact(part, at)
            influence |= by.read | fact.influence
            if isinstance(name := constant_of(key), str):
                fields[name] = fact.type
            elif key:
                keys, rest = keys | by.type, rest | fact.type
            else:
                with self._findings.typing(part, at, fact):
                    rules.require(rules.DICT, fact.type, "**")
                keys, rest = keys | fact.type.item, rest | fact.type.any_part
        return AbstractValue(dict_of(fields, keys, rest), influence)

    def _comprehension(self, node: tree.Comprehension, at: Point) -> AbstractValue:
        influence = NO_INFLUENCE
        for clause in node.clauses:
            item = self.items(clause.source, at)
            influence |= item.influence
            at = self._within(at, unpack(clause.target, item), item.influence)
            for test in clause.conditions:
                condition = self.fact(test, at).tested
                at, influence = at.under(condition), influence | condition
        return _collection(node.kind, self.fact(node.element, at).under(influence))

    def _within(self, at: Point, names: Mapping[str, AbstractValue], source: Influence) -> Point:
        self._fuel.spend(len(at.names) // 8)
        return Point({**at.names, **names}, at.when | source, at.branches, True, at.live)

    def _slice(self, node: tree.Slice, at: Point) -> AbstractValue:
        source = self.fact(node.source, at)
        for bound in node.bounds:
            source = source.under(self.fact(bound, at).read)
        with self._findings.typing(node, at, source):
            rules.require(rules.SEQUENCES, source.type, "Slicing")
        if any(isinstance(position, int) for position in source.type.fields):
            return AbstractValue(row_of(source.type.item, "tuple") | ANY, source.influence)
        return source

    def _unary(self, node: tree.Unary, at: Point) -> AbstractValue:
        operand = self.fact(node.operand, at)
        if node.operator == "not":
            return AbstractValue(scalar("bool", operand.type.untrusted_outside), operand.influence)
        with self._findings.typing(node, at, operand):
            rules.require(NUMBERS, operand.type, node.operator)
        return _built("int float", operand)

    def _compare(self, node: tree.Compare, at: Point) -> AbstractValue:
        left = self.fact(node.left, at)
        result = _built("bool")
        for symbol, operand in node.links:
            right = self.fact(operand, at)
            with self._findings.typing(node, at, left, right):
                rules.require_comparable(left.type, symbol, right.type)
            if symbol in ("is", "is not"):
                result = result.under(left.influence)
            else:
                result = _built("bool", result, left, right)
            left, at = right, at.under(result.tested)
        return result

    def _logic(self, node: tree.Logic, at: Point) -> AbstractValue:
        result = AbstractValue(NOTHING)
        for operand in node.operands[:-1]:
            fact = self.fact(operand, at)
            at = at.under(fact.tested, self.decided(operand, at) != (node.operator == "or"))
            result = result.either(fact).under(fact.tested)
        return result.either(self.fact(node.operands[-1], at))

    def _arguments(
        self, args: Sequence[tree.Expr], keywords: Sequence[tree.Keyword], at: Point
    ) -> tuple[list[AbstractValue], dict[str, AbstractValue]]:
        positional = [self.fact(arg, at) for arg in args]
        named = {k.name or f"**{i}": self.fact(k.value, at) for i, k in enumerate(keywords)}
        return positional, named

    def _apply(self, node: tree.Apply, at: Point) -> AbstractValue:
        args, named = self._arguments(node.args, node.keywords, at)
        everything = _vague(*args, *named.values())
        spread = any(isinstance(arg, tree.Spread) for arg in node.args)
        rank = None
        if node.key:
            item = args[0].type.item if len(args) == 1 else union(arg.type for arg in args)
            names = {
                node.key.parameter: everything
                if spread
                else AbstractValue(item, influence_of(args))
            }
            rank = self.fact(node.key.body, self._within(at, names, everything.influence))
        if node.name not in BUILTINS and self._names_a_tool(node):
            return everything
        with self._findings.typing(node, at):
            builtin = builtin_of(node)
            rules.require_form(node)
            if spread:
                return everything.under(everything.read | (rank.read if rank else NO_INFLUENCE))
            with self._findings.typing(node, at, *args):
                return rules.builtin_fact(node.name, builtin, args, named, rank)
        return everything

    def _names_a_tool(self, node: tree.Apply) -> bool:
        for tool in self._findings.tools:
            if tool.endswith(f".{node.name}"):
                message = f"{node.name} is called without its agent."
                self._findings.report("unknown_tool", message, node.line, f"Did you mean {tool}?")
                return True
        return False

    def _method(self, node: tree.MethodCall, at: Point) -> AbstractValue:
        agent = _meant_as_agent(node, at)
        source = AbstractValue(ANY) if agent else self.fact(node.source, at)
        args, named = self._arguments(node.args, node.keywords, at)
        args += named.values()
        if agent:
            self._findings.unknown_agent(agent, node.name, node.line)
            return _vague(*args)
        with self._findings.typing(node, at):
            method, key = method_of(node), constant_of(node.args[0] if node.args else None)
            with self._findings.typing(node, at, source):
                return rules.method_fact(node.name, method, source, args, key)
        return _vague(source, *args)


_RULES: Mapping[type[tree.Expr], Callable[[Inference, Any, Point], AbstractValue]] = {
    tree.Constant: Inference._constant,
    tree.Name: Inference._name,
    tree.Spread: Inference._spread,
    tree.ListLiteral: Inference._row,
    tree.DictLiteral: Inference._dict,
    tree.Text: Inference._text,
    tree.Formatted: Inference._text,
    tree.Comprehension: Inference._comprehension,
    tree.Index: Inference._index,
    tree.Slice: Inference._slice,
    tree.Unary: Inference._unary,
    tree.Binary: Inference._binary,
    tree.Compare: Inference._compare,
    tree.Logic: Inference._logic,
    tree.Conditional: Inference.choice,
    tree.Apply: Inference._apply,
    tree.MethodCall: Inference._method,
}


def _meant_as_agent(node: tree.MethodCall, at: Point) -> str | None:
    """The name before the dot, if the call makes sense only as that of a tool."""
    if not isinstance(node.source, tree.Name):
        return None
    name, method = node.source.name, METHODS.get(node.name)
    if name in at.names and (node.args or name not in _LIKE_AGENTS):
        return None
    by_keyword = node.keywords and not node.args
    return name if method is None or (by_keyword and not method.keywords) else None


def _collection(kind: str, item: AbstractValue) -> AbstractValue:
    if kind == "dict":
        key, part = (item.type.fields.get(position, item.type.item) for position in (0, 1))
        return AbstractValue(dict_of({}, key, part), AbstractValue(key, item.influence).read)
    row = row_of(item.type, "list" if kind == "generator" else kind)
    return AbstractValue(row, item.read if kind == "set" else item.influence)
