"""Infers the type and the influence of an expression, visiting every branch."""

from collections.abc import Mapping

from sayso.language.builtins.calls import builtin_of, method_of
from sayso.language.builtins.functions import BUILTINS
from sayso.language.builtins.methods import METHODS
from sayso.language.check import types
from sayso.language.check import typing_rules as rules
from sayso.language.check.abstract_values import (
    NO_INFLUENCE,
    AbstractValue,
    Influence,
    Point,
    influence_of,
)
from sayso.language.check.findings import Findings
from sayso.language.check.types import ANY, NOTHING, Type, collection_of, scalar, union
from sayso.language.diagnostics import suggest
from sayso.language.limits import NODE_COST, Fuel
from sayso.language.syntax import tree
from sayso.language.values import UNKNOWN, truthy

_AGENT_LIKE_NAMES = ("memory", "user")
"""Given names that are also common names for an agent."""


def unpack(target: tree.Target, inferred: AbstractValue) -> dict[str, AbstractValue]:
    """The abstract value of each name that assigning to the target binds."""
    if isinstance(target.shape, str):
        return {target.shape: inferred}
    names: dict[str, AbstractValue] = {}
    whole, by_position = inferred.type, not any(part.starred for part in target.shape)
    for position, part in enumerate(target.shape):
        type_ = whole.fields.get(position, whole.item) if by_position else whole.item
        type_ = collection_of(type_) if part.starred else type_
        names |= unpack(part, AbstractValue(type_, inferred.tested))
    return names


def constant_of(node: tree.Expr | None) -> object:
    """A literal's data, for messages to quote. None for a marked literal or any other node."""
    if isinstance(node, tree.Constant) and not node.value.origin.marked:
        return node.value.data
    return None


def _imprecise(*operands: AbstractValue) -> AbstractValue:
    """A result of any type. It is used after a type error, or if `*` hides the arguments."""
    untrusted = types.any_untrusted(operand.type for operand in operands)
    return AbstractValue(types.anything(untrusted), influence_of(operands))


def _scalar_from(kind: str, *operands: AbstractValue) -> AbstractValue:
    untrusted = types.any_untrusted(operand.type for operand in operands)
    return AbstractValue(scalar(kind, untrusted), influence_of(operands))


def _attempted_call(node: tree.Expr) -> tree.Expr | None:
    """The call in `attempt(call)`, which may stand under `not` or before `is None`."""
    match node:
        case tree.BuiltinCall(name="attempt", args=[tree.ToolCallExpr() as call]):
            return None if call.tool == tree.UNDO else call
        case tree.Unary(operator="not", operand=inner):
            return _attempted_call(inner)
        case tree.Compare(left=inner, links=[("is" | "is not", tree.Constant())]):
            return _attempted_call(inner)
    return None


class ExpressionChecker:
    def __init__(self, findings: Findings, fuel: Fuel) -> None:
        self._findings = findings
        self._fuel = fuel
        self._attempted: tree.Expr | None = None

    def whole(self, node: tree.Expr, at: Point, *, is_test: bool = False) -> AbstractValue:
        """A whole statement, right side or `if` condition, which may attempt a write."""
        self._attempted = _attempted_call(node)
        return self.infer(node, at, may_write=not is_test)

    def infer(self, node: tree.Expr, at: Point, may_write: bool = False) -> AbstractValue:
        if type(node) is tree.ToolCallExpr:
            self._fuel.spend(10 * NODE_COST + len(at.when.steps))
            operands = [self.infer(keyword.value, at) for keyword in node.keywords]
            inferred = self._findings.call(node, operands, at, may_write or node is self._attempted)
        else:
            inferred = getattr(self, node.visitor)(node, at)
        self._fuel.spend(3 * NODE_COST + inferred.type.size + len(inferred.influence.steps) // 8)
        return inferred

    def decided(self, node: tree.Expr, at: Point) -> bool | None:
        """The truth of a condition, if it is known before anything runs."""
        value = self._findings.fold(node, at)
        return None if value.data is UNKNOWN else truthy(value)

    def items(self, node: tree.Expr, at: Point) -> AbstractValue:
        """An item of a loop over the expression."""
        source = self.infer(node, at)
        with self._findings.reporting(node, at, source):
            rules.require(types.ITERABLES, source.type, "A loop")
        return source.item

    def visit_Conditional(
        self, node: tree.Conditional, at: Point, may_write: bool = False
    ) -> AbstractValue:
        condition, holds = self.infer(node.condition, at).tested, self.decided(node.condition, at)
        then, otherwise = (
            self.visit_Conditional(arm, here, may_write)
            if isinstance(arm, tree.Conditional)
            else self.infer(arm, here, may_write)
            for arm, here in [
                (node.then, at.under(condition, holds is not False)),
                (node.otherwise, at.under(condition, holds is not True)),
            ]
        )
        return then.join(otherwise).under(condition)

    def index(
        self, node: tree.Node, source: AbstractValue, key: tree.Expr, at: Point, by: AbstractValue
    ) -> AbstractValue:
        with self._findings.reporting(node, at, source):
            type_ = rules.index_type(source.type, constant_of(key))
            return AbstractValue(type_, source.influence | by.read)
        return _imprecise(source, by)

    def binary(
        self, node: tree.Node, left: AbstractValue, symbol: str, right: AbstractValue, at: Point
    ) -> AbstractValue:
        with self._findings.reporting(node, at, left, right):
            type_ = rules.binary_type(left.type, symbol, right.type)
            repeats = symbol in "*-" and type_.kinds <= {"list", "tuple", "set"}
            influence = left.read | right.read if repeats else influence_of([left, right])
            return AbstractValue(type_, influence)
        return _imprecise(left, right)

    def visit_Constant(self, node: tree.Constant, at: Point) -> AbstractValue:
        return AbstractValue(types.type_of(node.value))

    def visit_Spread(self, node: tree.Spread, at: Point) -> AbstractValue:
        return self.items(node.source, at)

    def visit_ListLiteral(self, node: tree.ListLiteral, at: Point) -> AbstractValue:
        items = [self.infer(item, at) for item in node.items]
        item_types = [item.type for item in items]
        if node.kind == "tuple" and not any(isinstance(item, tree.Spread) for item in node.items):
            return AbstractValue(types.tuple_of(*item_types), influence_of(items))
        return _collection(node.kind, AbstractValue(union(item_types), influence_of(items)))

    def visit_FString(self, node: tree.FString | tree.Formatted, at: Point) -> AbstractValue:
        pieces = (child for child in node.children if isinstance(child, tree.Expr))
        return _scalar_from("str", *(self.infer(piece, at) for piece in pieces))

    visit_Formatted = visit_FString

    def visit_Index(self, node: tree.Index, at: Point) -> AbstractValue:
        source = self.infer(node.source, at)
        return self.index(node, source, node.key, at, self.infer(node.key, at))

    def visit_Binary(self, node: tree.Binary, at: Point) -> AbstractValue:
        left, right = self.infer(node.left, at), self.infer(node.right, at)
        return self.binary(node, left, node.operator, right, at)

    def visit_Name(self, node: tree.Name, at: Point) -> AbstractValue:
        inferred = at.names.get(node.name)
        if inferred and inferred.unset_at != at.branches:
            return inferred.varying
        if not self._findings.is_full:
            self._fuel.spend(len(at.names))
            hint = None if inferred else suggest(node.name, at.names)
            if any(tool.startswith(f"{node.name}.") for tool in self._findings.tools):
                hint = f"{node.name} is an agent: call {node.name}.tool(name=value)."
            message = f"{node.name} has no value here."
            self._findings.report("unknown_name", message, node.line, hint or "Assign it first.")
        return AbstractValue(ANY)

    def visit_DictLiteral(self, node: tree.DictLiteral, at: Point) -> AbstractValue:
        fields: dict[str | int, Type] = {}
        keys, rest, influence = NOTHING, NOTHING, NO_INFLUENCE
        for key, part in node.pairs:
            by = self.infer(key, at) if key else AbstractValue(NOTHING)
            inferred = self.infer(part, at)
            influence |= by.read | inferred.influence
            if isinstance(name := constant_of(key), str):
                fields[name] = inferred.type
            elif key:
                keys, rest = keys | by.type, rest | inferred.type
            else:
                with self._findings.reporting(part, at, inferred):
                    rules.require(rules.DICT, inferred.type, "**")
                keys, rest = keys | inferred.type.item, rest | inferred.type.any_part
        return AbstractValue(types.dict_of(fields, keys, rest), influence)

    def visit_Comprehension(self, node: tree.Comprehension, at: Point) -> AbstractValue:
        influence = NO_INFLUENCE
        for clause in node.clauses:
            item = self.items(clause.source, at)
            influence |= item.influence
            at = self._within(at, unpack(clause.target, item), item.influence)
            for test in clause.conditions:
                condition = self.infer(test, at).tested
                at, influence = at.under(condition), influence | condition
        return _collection(node.kind, self.infer(node.element, at).under(influence))

    def _within(self, at: Point, names: Mapping[str, AbstractValue], source: Influence) -> Point:
        self._fuel.spend(len(at.names) // 8)
        return Point({**at.names, **names}, at.when | source, at.branches, True, at.live)

    def visit_Slice(self, node: tree.Slice, at: Point) -> AbstractValue:
        source = self.infer(node.source, at)
        for bound in node.bounds:
            source = source.under(self.infer(bound, at).read)
        with self._findings.reporting(node, at, source):
            rules.require(rules.SEQUENCES, source.type, "Slicing")
        if any(isinstance(position, int) for position in source.type.fields):
            return AbstractValue(collection_of(source.type.item, "tuple") | ANY, source.influence)
        return source

    def visit_Unary(self, node: tree.Unary, at: Point) -> AbstractValue:
        operand = self.infer(node.operand, at)
        if node.operator == "not":
            return AbstractValue(scalar("bool", operand.type.untrusted_shape), operand.influence)
        with self._findings.reporting(node, at, operand):
            rules.require(types.SIGNED, operand.type, node.operator)
        return AbstractValue(types.signed(operand.type), operand.influence)

    def visit_Compare(self, node: tree.Compare, at: Point) -> AbstractValue:
        left = self.infer(node.left, at)
        result = _scalar_from("bool")
        for symbol, operand in node.links:
            right = self.infer(operand, at)
            with self._findings.reporting(node, at, left, right):
                rules.require_comparable(left.type, symbol, right.type)
            if symbol in ("is", "is not"):
                result = result.under(left.influence)
            else:
                result = _scalar_from("bool", result, left, right)
            left, at = right, at.under(result.tested)
        return result

    def visit_BoolOp(self, node: tree.BoolOp, at: Point) -> AbstractValue:
        result = AbstractValue(NOTHING)
        for operand in node.operands[:-1]:
            inferred = self.infer(operand, at)
            at = at.under(inferred.tested, self.decided(operand, at) != (node.operator == "or"))
            result = result.join(inferred).under(inferred.tested)
        return result.join(self.infer(node.operands[-1], at))

    def _arguments(
        self, node: tree.BuiltinCall | tree.MethodCall, at: Point
    ) -> tuple[list[AbstractValue], dict[str, AbstractValue]]:
        positional = [self.infer(arg, at) for arg in node.args]
        named = {k.name or f"**{i}": self.infer(k.value, at) for i, k in enumerate(node.keywords)}
        return positional, named

    def visit_BuiltinCall(self, node: tree.BuiltinCall, at: Point) -> AbstractValue:
        args, named = self._arguments(node, at)
        everything = _imprecise(*args, *named.values())
        spread = any(isinstance(arg, tree.Spread) for arg in node.args)
        sort_key = None
        if node.key:
            item = args[0].type.item if len(args) == 1 else union(arg.type for arg in args)
            parameter = everything if spread else AbstractValue(item, influence_of(args))
            names = {node.key.parameter: parameter}
            sort_key = self.infer(node.key.body, self._within(at, names, everything.influence))
        if node.name not in BUILTINS and self._names_a_tool(node):
            return everything
        with self._findings.reporting(node, at):
            builtin = builtin_of(node)
            rules.require_form(node)
            if spread:
                order = sort_key.read if sort_key else NO_INFLUENCE
                return everything.under(everything.read | order)
            with self._findings.reporting(node, at, *args):
                return rules.builtin_result(node.name, builtin, args, named, sort_key)
        return everything

    def _names_a_tool(self, node: tree.BuiltinCall) -> bool:
        for tool in self._findings.tools:
            if tool.endswith(f".{node.name}"):
                message = f"{node.name} is called without its agent."
                self._findings.report("unknown_tool", message, node.line, f"Did you mean {tool}?")
                return True
        return False

    def visit_MethodCall(self, node: tree.MethodCall, at: Point) -> AbstractValue:
        agent = _meant_as_agent(node, at)
        source = AbstractValue(ANY) if agent else self.infer(node.source, at)
        args, named = self._arguments(node, at)
        args += named.values()
        if agent:
            self._findings.unknown_agent(agent, node.name, node.line)
            return _imprecise(*args)
        with self._findings.reporting(node, at):
            method, key = method_of(node), constant_of(node.args[0] if node.args else None)
            with self._findings.reporting(node, at, source):
                return rules.method_result(node.name, method, source, args, key)
        return _imprecise(source, *args)


def _meant_as_agent(node: tree.MethodCall, at: Point) -> str | None:
    """The name before the dot, if this method call only makes sense as a tool call."""
    if not isinstance(node.source, tree.Name):
        return None
    name, method = node.source.name, METHODS.get(node.name)
    if name in at.names and (node.args or name not in _AGENT_LIKE_NAMES):
        return None
    by_keyword = node.keywords and not node.args
    return name if method is None or (by_keyword and not method.keywords) else None


def _collection(kind: str, item: AbstractValue) -> AbstractValue:
    if kind == "dict":
        key, part = (item.type.fields.get(position, item.type.item) for position in (0, 1))
        influence = AbstractValue(key, item.influence).read
        return AbstractValue(types.dict_of({}, key, part), influence)
    type_ = collection_of(item.type, "list" if kind == "generator" else kind)
    return AbstractValue(type_, item.read if kind == "set" else item.influence)
