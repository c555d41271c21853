"""Evaluates expressions. An expression that depends on an unknown value is itself unknown."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sayso.language.builtins import operators as op
from sayso.language.builtins.calls import builtin_of, method_of, require_count
from sayso.language.builtins.formatting import concatenated, formatted
from sayso.language.builtins.methods import call_method
from sayso.language.diagnostics import suggest
from sayso.language.eval.results import ToolCall
from sayso.language.eval.scheduling import CallError, Halt, ReadSchedule, ResultLost, result_of
from sayso.language.limits import CALL_COST, NODE_COST, EvaluationError, Fuel, TooLarge
from sayso.language.syntax import tree
from sayso.language.values import (
    UNKNOWN,
    Origin,
    Value,
    text_of,
    truthy,
    waiting_for,
    with_times_as_text,
)


@dataclass(slots=True)
class Env:
    """The names bound by enclosing comprehensions and lambdas, and the loop indexes (`[1][0]`)."""

    names: Mapping[str, Value]
    indexes: str


class Gap(NamedTuple):
    """A run of items in a collection under construction, whose length is not known yet."""

    until: Value


def bind(fuel: Fuel, target: tree.Target, value: Value) -> dict[str, Value]:
    """The bindings that assigning the value to the target would make."""
    if isinstance(target.shape, str):
        return {target.shape: value}
    fuel.spend(NODE_COST + 3 * len(target.shape))
    if value.data is UNKNOWN:
        fuel.spend(len(target.names))
        return dict.fromkeys(target.names, waiting_for(value))
    items, count = op.items_of(fuel, value), len(target.shape)
    star = next((i for i, part in enumerate(target.shape) if part.starred), None)
    if star is not None and len(items) >= count - 1:
        end = len(items) - (count - star - 1)
        items = [*items[:star], op.collection(fuel, "list", items[star:end]), *items[end:]]
    if len(items) != count:
        raise EvaluationError("There are not as many items as names.", hint="Index it instead.")
    pairs = zip(target.shape, items, strict=True)
    return {name: part for pair in pairs for name, part in bind(fuel, *pair).items()}


class Interpreter:
    def __init__(self, scope: Mapping[str, Value], calls: ReadSchedule, fuel: Fuel) -> None:
        self._scope = scope
        self._calls = calls
        self._fuel = fuel
        self._unresolved: list[str] = []
        self._attempts = 0

    def value(self, node: tree.Expr, env: Env) -> Value:
        try:
            self._fuel.spend(NODE_COST)
            if type(node) is tree.Constant:
                return node.value
            value: Value = getattr(self, node.visitor)(node, env)
            self._fuel.left -= len(value.origin.steps) >> 3  # Every operation merges origins.
        except EvaluationError as error:
            error.line = error.line or node.line
            raise
        return value

    def skip(self, nodes: Iterable[tree.Node], until: Value, env: Env) -> Value:
        """Skip code that may or may not run. Defer its calls, and return an unknown value."""
        steps = []
        for node in nodes:
            self._fuel.spend(1 + 2 * len(node.calls))
            steps += [call.step + env.indexes for call in node.calls]
        if steps:
            self._calls.defer(steps, until)
            self._unresolved += steps
        return waiting_for(until, result_of(*steps))

    def visit_Name(self, node: tree.Name, env: Env) -> Value:
        value = env.names.get(node.name) or self._scope.get(node.name)
        if value is None:
            hint = suggest(node.name, [*env.names, *self._scope]) or "Assign it on every path."
            raise EvaluationError(f"{node.name} has no value here.", "unknown_name", hint)
        return value

    def _items(self, nodes: Sequence[tree.Expr], env: Env) -> list[Value] | Gap:
        items: list[Value] = []
        has_gap = False
        for node in nodes:
            if not isinstance(node, tree.Spread):
                items.append(self.value(node, env))
            elif (source := self.value(node.source, env)).data is UNKNOWN:
                items.append(source)
                has_gap = True
            else:
                spread = op.items_of(self._fuel, source)
                self._fuel.spend(len(spread))
                items += spread
        return Gap(waiting_for(*items)) if has_gap else items

    def visit_ListLiteral(self, node: tree.ListLiteral, env: Env) -> Value:
        items = self._items(node.items, env)
        self._fuel.spend(NODE_COST)
        if isinstance(items, Gap):
            return items.until
        return op.collection(self._fuel, node.kind, items)

    def visit_DictLiteral(self, node: tree.DictLiteral, env: Env) -> Value:
        pairs: list[tuple[Value, Value]] = []
        for key, part in node.pairs:
            if key:
                pairs.append((self.value(key, env), self.value(part, env)))
            elif (source := self.value(part, env)).data is UNKNOWN:
                pairs.append((source, source))
            else:
                pairs += op.pairs_of(self._fuel, source)
        self._fuel.spend(NODE_COST)
        return op.mapping(self._fuel, pairs)

    def visit_Index(self, node: tree.Index, env: Env) -> Value:
        source, key = self.value(node.source, env), self.value(node.key, env)
        try:
            return op.index(self._fuel, source, key)
        except EvaluationError as error:
            of_memory = isinstance(node.source, tree.Name) and node.source.name == tree.MEMORY
            if of_memory and isinstance(source.data, dict) and error.code == "unknown_field":
                error.hint = 'Use memory.get("name"), which is None until it is remembered.'
            raise

    def visit_Slice(self, node: tree.Slice, env: Env) -> Value:
        source = self.value(node.source, env)
        return op.sliced(self._fuel, source, [self.value(bound, env) for bound in node.bounds])

    def visit_Unary(self, node: tree.Unary, env: Env) -> Value:
        return op.unary(node.operator, self.value(node.operand, env))

    def visit_Binary(self, node: tree.Binary, env: Env) -> Value:
        left, right = self.value(node.left, env), self.value(node.right, env)
        return op.binary(self._fuel, left, node.operator, right)

    def visit_Compare(self, node: tree.Compare, env: Env) -> Value:
        left, origin = self.value(node.left, env), Origin()
        for position, (symbol, operand) in enumerate(node.links, 1):
            right = self.value(operand, env)
            holds = op.compare(self._fuel, left, symbol, right)
            if len(node.links) == 1:
                return holds
            if holds.data is UNKNOWN:
                return self.skip((rest for _, rest in node.links[position:]), holds, env)
            left, origin = right, origin | holds.origin
            if not holds.data:
                return Value(False, origin)
        return Value(True, origin)

    def visit_BoolOp(self, node: tree.BoolOp, env: Env) -> Value:
        for position in range(len(node.operands) - 1):
            value = self.value(node.operands[position], env)
            if value.data is UNKNOWN:
                return self.skip(node.operands[position + 1 :], value, env)
            if truthy(value) == (node.operator == "or"):
                return value
        return self.value(node.operands[-1], env)

    def visit_Conditional(self, node: tree.Conditional, env: Env) -> Value:
        condition = self.value(node.condition, env)
        if condition.data is UNKNOWN:
            return self.skip((node.then, node.otherwise), condition, env)
        return self.value(node.then if truthy(condition) else node.otherwise, env)

    def visit_FString(self, node: tree.FString, env: Env) -> Value:
        return concatenated(self._fuel, [self.value(piece, env) for piece in node.pieces])

    def visit_Formatted(self, node: tree.Formatted, env: Env) -> Value:
        value = self.value(node.source, env)
        spec = self.value(node.spec, env) if node.spec else Value("")
        return formatted(self._fuel, value, spec, node.as_literal)

    def _elements(self, node: tree.Comprehension, env: Env, depth: int) -> Iterator[Value | Gap]:
        if depth == len(node.clauses):
            yield self.value(node.element, env)
            return
        clause, inner = node.clauses[depth], (*node.clauses[depth + 1 :], node.element)
        source = self.value(clause.source, env)
        if source.data is UNKNOWN:
            yield Gap(self.skip((*clause.conditions, *inner), source, env))
            return
        for position, item in enumerate(op.items_of(self._fuel, source)):
            here = self._within(env, bind(self._fuel, clause.target, item), position)
            for done, test in enumerate(clause.conditions, 1):
                condition = self.value(test, here)
                if condition.data is UNKNOWN:
                    yield Gap(self.skip((*clause.conditions[done:], *inner), condition, here))
                if not truthy(condition):
                    break
            else:
                yield from self._elements(node, here, depth + 1)

    def _within(self, env: Env, names: Mapping[str, Value], position: int) -> Env:
        self._fuel.spend(NODE_COST + len(env.names) // 8)
        return Env({**env.names, **names}, f"{env.indexes}[{position}]")

    def visit_Comprehension(self, node: tree.Comprehension, env: Env) -> Value:
        elements = list(self._elements(node, env, 0))
        items = [item.until if isinstance(item, Gap) else item for item in elements]
        if any(isinstance(item, Gap) for item in elements):
            return waiting_for(*items)
        if node.kind == "dict":
            pairs = (op.items_of(self._fuel, item) for item in items)
            return op.mapping(self._fuel, [(key, value) for key, value in pairs])
        return op.collection(self._fuel, "set" if node.kind == "set" else "list", items)

    def _take_until(
        self, stops_at: Callable[[Value], bool], node: tree.Comprehension, env: Env
    ) -> Value:
        """Evaluate only as much of a generator as Python would consume."""
        items = []
        for item in self._elements(node, env, 0):
            if isinstance(item, Gap) or item.data is UNKNOWN:
                until = item.until if isinstance(item, Gap) else item
                return self.skip((node.element, *node.clauses), until, env)
            items.append(item)
            if stops_at(item):
                break
        return op.collection(self._fuel, "list", items)

    def _named(self, keywords: Sequence[tree.Keyword], env: Env) -> dict[Value, Value] | Gap:
        named: dict[Value, Value] = {}
        gaps = []
        for keyword in keywords:
            name, value = keyword.name, self.value(keyword.value, env)
            if name is None and value.data is UNKNOWN:
                gaps.append(value)
                continue
            pairs = [(Value(name), value)] if name else op.pairs_of(self._fuel, value)
            for key, part in pairs:
                if not isinstance(key.data, str) or key in named:
                    message = "** gives an argument twice, or one whose name is not text."
                    raise EvaluationError(message, "bad_arguments", "Name each argument once.")
                named[key] = part
        return Gap(waiting_for(*gaps, *named.values())) if gaps else named

    def _with_plain_names(self, named: Mapping[Value, Value]) -> dict[str, Value]:
        """Turn argument names into plain strings. A name's marks move to its value."""
        return {text_of(key): op.marked_like(self._fuel, part, key) for key, part in named.items()}

    def _arguments(self, node: tree.ToolCallExpr, env: Env) -> dict[str, Value] | Gap:
        if not node.spreads:  # The parser has already rejected duplicate names.
            return {k.name: self.value(k.value, env) for k in node.keywords if k.name}
        named = self._named(node.keywords, env)
        return named if isinstance(named, Gap) else self._with_plain_names(named)

    def visit_BuiltinCall(self, node: tree.BuiltinCall, env: Env) -> Value:
        self._fuel.spend(2 * NODE_COST)
        builtin = builtin_of(node)
        if builtin.run is None:
            return self._attempt(node.args[0], env)
        match node.args:
            case [tree.Comprehension(kind="generator") as generator, *rest] if builtin.stops_at:
                head = self._take_until(builtin.stops_at, generator, env)
                args = self._items(rest, env)
                args = args if isinstance(args, Gap) else [head, *args]
            case _:
                args = self._items(node.args, env)
        named = self._named(node.keywords, env)
        key = (node.key,) if node.key else ()
        if isinstance(args, Gap):
            return self.skip(key, args.until, env)
        if isinstance(named, Gap):
            return self.skip(key, named.until, env)
        options = self._with_plain_names(named)
        require_count(node.name, args, options)
        given = [*args, *named.values()]
        if any(value.data is UNKNOWN for value in given):
            return self.skip(key, waiting_for(*given), env)
        if builtin.keywords is None:  # Any name is allowed, so names are data and keep their marks.
            return builtin.run(self._fuel, *args, fields=named)
        if node.key:
            return builtin.run(self._fuel, *args, **options, key=self._key(node.key, env))
        return builtin.run(self._fuel, *args, **options)

    def _key(self, key: tree.Lambda, env: Env) -> Callable[[int, Value], Value]:
        return lambda position, item: self.value(
            key.body, self._within(env, {key.parameter: item}, position)
        )

    def _attempt(self, call: tree.Expr, env: Env) -> Value:
        # A call without a result may still fail, so nothing evaluated after it is certain.
        before = len(self._unresolved)
        self._attempts += 1
        try:
            value = self.value(call, env)
        except CallError as failed:
            if not failed.end.failure.answered:
                raise
            value = Value(None, Origin(frozenset({failed.end.call.step})))
        except EvaluationError as error:
            if isinstance(error, (TooLarge, ResultLost)) or len(self._unresolved) == before:
                raise
        finally:
            self._attempts -= 1
        return result_of(*self._unresolved[before:]) if len(self._unresolved) > before else value

    def visit_MethodCall(self, node: tree.MethodCall, env: Env) -> Value:
        self._fuel.spend(2 * NODE_COST)
        method_of(node)
        source = self.value(node.source, env)
        args = [self.value(arg, env) for arg in node.args]
        named = {str(keyword.name): self.value(keyword.value, env) for keyword in node.keywords}
        return call_method(self._fuel, source, node.name, args, named)

    def visit_ToolCallExpr(self, node: tree.ToolCallExpr, env: Env) -> Value:
        step, args = node.step + env.indexes, self._arguments(node, env)
        self._fuel.spend(CALL_COST)
        if isinstance(args, Gap):
            self._calls.defer([step], args.until)
            if self._calls.is_write(node.tool):
                raise Halt  # A preview could not even show the names of its arguments.
        else:
            self._fuel.spend(sum([value.weight for value in args.values()]))
            args = {name: with_times_as_text(value) for name, value in args.items()}
            call = ToolCall(step, node.tool, args, node.line, attempted=self._attempts > 0)
            if result := self._calls.make(call):
                return result
        self._unresolved.append(step)
        return result_of(step)
