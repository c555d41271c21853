"""Evaluates expressions. What depends on an unknown value is unknown, and is not an error."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sayso.language.builtins import operators as op
from sayso.language.builtins.formatting import as_text, formatted
from sayso.language.builtins.methods import call_method
from sayso.language.builtins.table import builtin_of, method_of, require_count
from sayso.language.diagnostics import suggest
from sayso.language.eval.results import ToolCall
from sayso.language.eval.scheduling import Failed, Halt, Lost, ReadSchedule, result_of
from sayso.language.limits import CALL_COST, NODE_COST, EvaluationError, Fuel, TooLarge
from sayso.language.syntax import tree
from sayso.language.values import (
    UNKNOWN,
    Origin,
    Value,
    origin_of,
    text_of,
    truthy,
    waiting_for,
)


@dataclass(slots=True)
class Place:
    """Where an expression stands: the names bound just around it, and its loop indexes."""

    names: Mapping[str, Value]
    indexes: str


class Gap(NamedTuple):
    """In a row that is being built: a stretch of which not even the length is known."""

    until: Value


def bind(fuel: Fuel, target: tree.Target, value: Value) -> dict[str, Value]:
    """The names that assigning to the target would set."""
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
        items = [*items[:star], op.row(fuel, "list", items[star:end]), *items[end:]]
    if len(items) != count:
        raise EvaluationError("There are not as many items as names.", hint="Index it instead.")
    pairs = zip(target.shape, items, strict=True)
    return {name: part for pair in pairs for name, part in bind(fuel, *pair).items()}


class Interpreter:
    def __init__(self, scope: Mapping[str, Value], calls: ReadSchedule, fuel: Fuel) -> None:
        self._scope = scope
        self._calls = calls
        self._fuel = fuel
        self._unsettled: list[str] = []

    def value(self, node: tree.Expr, at: Place) -> Value:
        try:
            self._fuel.spend(NODE_COST)
            if type(node) is tree.Constant:
                return node.value
            value = _RULES[type(node)](self, node, at)
            self._fuel.left -= len(value.origin.steps) >> 3  # origins are merged at every turn
        except EvaluationError as error:
            error.line = error.line or node.line
            raise
        return value

    def skip(self, nodes: Iterable[tree.Node], until: Value, at: Place) -> Value:
        """Pass over code that may or may not run, and return what stands for its outcome."""
        steps = []
        for node in nodes:
            self._fuel.spend(1 + 2 * len(node.calls))
            steps += [call.step + at.indexes for call in node.calls]
        if steps:
            self._calls.defer(steps, until)
            self._unsettled += steps
        return waiting_for(until, result_of(*steps))

    def _name(self, node: tree.Name, at: Place) -> Value:
        value = at.names.get(node.name) or self._scope.get(node.name)
        if value is None:
            hint = suggest(node.name, [*at.names, *self._scope]) or "Assign it on every path."
            raise EvaluationError(f"{node.name} has no value here.", "unknown_name", hint)
        return value

    def _items(self, nodes: Sequence[tree.Expr], at: Place) -> list[Value] | Gap:
        items: list[Value] = []
        has_gap = False
        for node in nodes:
            if not isinstance(node, tree.Spread):
                items.append(self.value(node, at))
            elif (source := self.value(node.source, at)).data is UNKNOWN:
                items.append(source)
                has_gap = True
            else:
                spread = op.items_of(self._fuel, source)
                self._fuel.spend(len(spread))
                items += spread
        return Gap(waiting_for(*items)) if has_gap else items

    def _row(self, node: tree.ListLiteral, at: Place) -> Value:
        items = self._items(node.items, at)
        self._fuel.spend(NODE_COST)
        return items.until if isinstance(items, Gap) else op.row(self._fuel, node.kind, items)

    def _dict(self, node: tree.DictLiteral, at: Place) -> Value:
        pairs: list[tuple[Value, Value]] = []
        for key, part in node.pairs:
            if key:
                pairs.append((self.value(key, at), self.value(part, at)))
            elif (source := self.value(part, at)).data is UNKNOWN:
                pairs.append((source, source))
            else:
                pairs += op.pairs_of(self._fuel, source)
        self._fuel.spend(NODE_COST)
        return op.mapping(self._fuel, pairs)

    def _index(self, node: tree.Index, at: Place) -> Value:
        source, key = self.value(node.source, at), self.value(node.key, at)
        try:
            return op.index(self._fuel, source, key)
        except EvaluationError as error:
            of_memory = isinstance(node.source, tree.Name) and node.source.name == tree.MEMORY
            if of_memory and isinstance(source.data, dict) and error.code == "unknown_field":
                error.hint = 'Use memory.get("name"), which is None until it is remembered.'
            raise

    def _slice(self, node: tree.Slice, at: Place) -> Value:
        source = self.value(node.source, at)
        return op.sliced(self._fuel, source, [self.value(bound, at) for bound in node.bounds])

    def _unary(self, node: tree.Unary, at: Place) -> Value:
        return op.unary(node.operator, self.value(node.operand, at))

    def _binary(self, node: tree.Binary, at: Place) -> Value:
        left, right = self.value(node.left, at), self.value(node.right, at)
        return op.binary(self._fuel, left, node.operator, right)

    def _compare(self, node: tree.Compare, at: Place) -> Value:
        left, origin = self.value(node.left, at), Origin()
        for position, (symbol, operand) in enumerate(node.links, 1):
            right = self.value(operand, at)
            holds = op.compare(self._fuel, left, symbol, right)
            if len(node.links) == 1:
                return holds
            if holds.data is UNKNOWN:
                return self.skip((rest for _, rest in node.links[position:]), holds, at)
            left, origin = right, origin | holds.origin
            if not holds.data:
                return Value(False, origin)
        return Value(True, origin)

    def _logic(self, node: tree.Logic, at: Place) -> Value:
        for position in range(len(node.operands) - 1):
            value = self.value(node.operands[position], at)
            if value.data is UNKNOWN:
                return self.skip(node.operands[position + 1 :], value, at)
            if truthy(value) == (node.operator == "or"):
                return value
        return self.value(node.operands[-1], at)

    def _choice(self, node: tree.Conditional, at: Place) -> Value:
        condition = self.value(node.condition, at)
        if condition.data is UNKNOWN:
            return self.skip((node.then, node.otherwise), condition, at)
        return self.value(node.then if truthy(condition) else node.otherwise, at)

    def _text(self, node: tree.Text, at: Place) -> Value:
        pieces = [self.value(piece, at) for piece in node.pieces]
        if not all(piece.known for piece in pieces):
            return op.built_from(*pieces)
        self._fuel.write(sum(piece.size for piece in pieces))
        return Value("".join(map(text_of, pieces)), origin_of(pieces))

    def _formatted(self, node: tree.Formatted, at: Place) -> Value:
        value = self.value(node.source, at)
        spec = self.value(node.spec, at) if node.spec else Value("")
        if not (value.known and spec.known):
            return op.built_from(value, spec)
        value = as_text(self._fuel, value, as_literal=True) if node.as_literal else value
        return formatted(self._fuel, value, spec)

    def _elements(self, node: tree.Comprehension, at: Place, depth: int) -> Iterator[Value | Gap]:
        if depth == len(node.clauses):
            yield self.value(node.element, at)
            return
        clause, inner = node.clauses[depth], (*node.clauses[depth + 1 :], node.element)
        source = self.value(clause.source, at)
        if source.data is UNKNOWN:
            yield Gap(self.skip((*clause.conditions, *inner), source, at))
            return
        for position, item in enumerate(op.items_of(self._fuel, source)):
            here = self._within(at, bind(self._fuel, clause.target, item), position)
            for done, test in enumerate(clause.conditions, 1):
                condition = self.value(test, here)
                if condition.data is UNKNOWN:
                    yield Gap(self.skip((*clause.conditions[done:], *inner), condition, here))
                if not truthy(condition):
                    break
            else:
                yield from self._elements(node, here, depth + 1)

    def _within(self, at: Place, names: Mapping[str, Value], position: int) -> Place:
        self._fuel.spend(NODE_COST + len(at.names) // 8)
        return Place({**at.names, **names}, f"{at.indexes}[{position}]")

    def _comprehension(self, node: tree.Comprehension, at: Place) -> Value:
        elements = list(self._elements(node, at, 0))
        items = [item.until if isinstance(item, Gap) else item for item in elements]
        if any(isinstance(item, Gap) for item in elements):
            return waiting_for(*items)
        if node.kind == "dict":
            pairs = (op.items_of(self._fuel, item) for item in items)
            return op.mapping(self._fuel, [(key, value) for key, value in pairs])
        return op.row(self._fuel, "set" if node.kind == "set" else "list", items)

    def _up_to(self, enough: Callable[[Value], bool], node: tree.Comprehension, at: Place) -> Value:
        """As much of a generator as Python would read."""
        items = []
        for item in self._elements(node, at, 0):
            if isinstance(item, Gap) or item.data is UNKNOWN:
                until = item.until if isinstance(item, Gap) else item
                return self.skip((node.element, *node.clauses), until, at)
            items.append(item)
            if enough(item):
                break
        return op.row(self._fuel, "list", items)

    def _named(self, keywords: Sequence[tree.Keyword], at: Place) -> dict[Value, Value] | Gap:
        named: dict[Value, Value] = {}
        gaps = []
        for keyword in keywords:
            value = self.value(keyword.value, at)
            if keyword.name is None and value.data is UNKNOWN:
                gaps.append(value)
                continue
            pairs = (
                [(Value(keyword.name), value)] if keyword.name else op.pairs_of(self._fuel, value)
            )
            for key, part in pairs:
                if not isinstance(key.data, str) or key in named:
                    message = "** gives an argument twice, or one whose name is not text."
                    raise EvaluationError(message, "bad_arguments", "Name each argument once.")
                named[key] = part
        return Gap(waiting_for(*gaps, *named.values())) if gaps else named

    def _by_text(self, named: Mapping[Value, Value]) -> dict[str, Value]:
        """An argument's name is plain text from here on, so its marks go to the value."""
        return {text_of(key): op.marked_like(self._fuel, part, key) for key, part in named.items()}

    def _arguments(self, node: tree.ToolCall, at: Place) -> dict[str, Value] | Gap:
        if not node.spreads:  # The parser has seen that the names differ.
            return {k.name: self.value(k.value, at) for k in node.keywords if k.name}
        named = self._named(node.keywords, at)
        return named if isinstance(named, Gap) else self._by_text(named)

    def _apply(self, node: tree.Apply, at: Place) -> Value:
        self._fuel.spend(2 * NODE_COST)
        builtin = builtin_of(node)
        if builtin.run is None:
            return self._attempt(node.args[0], at)
        match node.args:
            case [tree.Comprehension(kind="generator") as generator, *rest] if builtin.enough:
                head, args = self._up_to(builtin.enough, generator, at), self._items(rest, at)
                args = args if isinstance(args, Gap) else [head, *args]
            case _:
                args = self._items(node.args, at)
        named = self._named(node.keywords, at)
        key = (node.key,) if node.key else ()
        if isinstance(args, Gap):
            return self.skip(key, args.until, at)
        if isinstance(named, Gap):
            return self.skip(key, named.until, at)
        options = self._by_text(named)
        require_count(node.name, args, options)
        given = [*args, *named.values()]
        if any(value.data is UNKNOWN for value in given):
            return self.skip(key, waiting_for(*given), at)
        if builtin.keywords is None:  # any names may come, so they are data and keep their marks
            return builtin.run(self._fuel, *args, fields=named)
        if node.key:
            return builtin.run(self._fuel, *args, **options, key=self._key(node.key, at))
        return builtin.run(self._fuel, *args, **options)

    def _key(self, key: tree.Lambda, at: Place) -> Callable[[int, Value], Value]:
        return lambda position, item: self.value(
            key.body, self._within(at, {key.parameter: item}, position)
        )

    def _attempt(self, read: tree.Expr, at: Place) -> Value:
        # While a call in here has no result, it may yet fail, so nothing after it is certain.
        before = len(self._unsettled)
        try:
            value = self.value(read, at)
        except Failed as failed:
            if not failed.end.failure.answered:
                raise
            value = Value(None, Origin(frozenset({failed.end.call.step})))
        except EvaluationError as error:
            if isinstance(error, (TooLarge, Lost)) or len(self._unsettled) == before:
                raise
        return result_of(*self._unsettled[before:]) if len(self._unsettled) > before else value

    def _method(self, node: tree.MethodCall, at: Place) -> Value:
        self._fuel.spend(2 * NODE_COST)
        method_of(node)
        source = self.value(node.source, at)
        args = [self.value(arg, at) for arg in node.args]
        named = {str(keyword.name): self.value(keyword.value, at) for keyword in node.keywords}
        return call_method(self._fuel, source, node.name, args, named)

    def _tool_call(self, node: tree.ToolCall, at: Place) -> Value:
        step, args = node.step + at.indexes, self._arguments(node, at)
        self._fuel.spend(CALL_COST)
        if isinstance(args, Gap):
            self._calls.defer([step], args.until)
            if self._calls.is_write(node.tool):
                raise Halt  # not even the names of its arguments could be shown
        else:
            self._fuel.spend(sum([value.weight for value in args.values()]))
            if result := self._calls.make(ToolCall(step, node.tool, args, node.line)):
                return result
        self._unsettled.append(step)
        return result_of(step)


_RULES: Mapping[type[tree.Expr], Callable[[Interpreter, Any, Place], Value]] = {
    tree.Name: Interpreter._name,
    tree.ListLiteral: Interpreter._row,
    tree.DictLiteral: Interpreter._dict,
    tree.Index: Interpreter._index,
    tree.Slice: Interpreter._slice,
    tree.Unary: Interpreter._unary,
    tree.Binary: Interpreter._binary,
    tree.Compare: Interpreter._compare,
    tree.Logic: Interpreter._logic,
    tree.Conditional: Interpreter._choice,
    tree.Text: Interpreter._text,
    tree.Formatted: Interpreter._formatted,
    tree.Comprehension: Interpreter._comprehension,
    tree.Apply: Interpreter._apply,
    tree.MethodCall: Interpreter._method,
    tree.ToolCall: Interpreter._tool_call,
}
