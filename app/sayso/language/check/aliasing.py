"""Alias analysis: which expressions create a new list or dict, and which share an existing one.

In a plan, mutating a value rebinds its name to a changed copy. That matches Python's in-place
mutation only while nothing else refers to the value, so the checker allows it only then.
"""

from collections.abc import Iterable
from typing import NamedTuple

from sayso.language.syntax import tree

# The built-ins and methods whose result may contain, or be, one of their arguments' containers.
_COPYING = frozenset({"list", "dict", "set", "sorted", "copy", "split", "rsplit", "splitlines"})
_VIEWS = frozenset({"reversed", "enumerate", "zip", "keys", "values", "items"})
_PICKING = frozenset({"min", "max", "next", "sum", "get", "attempt"})


class Aliases(NamedTuple):
    same: frozenset[str] = frozenset()
    """Names whose value the result may be, or be a live view of."""
    inside: frozenset[str] = frozenset()
    """Names whose value the result may hold."""

    @property
    def names(self) -> frozenset[str]:
        return self.same | self.inside


_NONE = Aliases()


def fresh_names(target: tree.Target, value: tree.Expr) -> frozenset[str]:
    """The names to which an assignment gives an unaliased value."""
    if isinstance(target.shape, str):
        return target.names if _is_fresh(value) else frozenset()
    others = (part.names for part in target.shape if not part.starred)
    starred = (part.names for part in target.shape if part.starred and isinstance(part.shape, str))
    return next(starred, frozenset()).difference(*others)


def _is_fresh(node: tree.Expr) -> bool:
    match node:
        case tree.Conditional():
            return _is_fresh(node.then) and _is_fresh(node.otherwise)
        case tree.BoolOp():
            return all(map(_is_fresh, node.operands))
        case tree.BuiltinCall(name="attempt", args=[read]):
            return _is_fresh(read)
        case tree.BuiltinCall() | tree.MethodCall():
            return node.name in _COPYING
    return not isinstance(node, (tree.Name, tree.Index))


def aliases(node: tree.Node) -> Aliases:
    match node:
        case tree.ToolCallExpr() | tree.Constant():
            return _NONE
        case tree.Name():
            return Aliases(frozenset({node.name}))
        case tree.Conditional():
            return _join(map(aliases, (node.then, node.otherwise)))
        case tree.BoolOp():
            return _join(map(aliases, node.operands))
        case tree.ListLiteral():
            return Aliases(inside=_join(map(aliases, node.items)).names)
        case tree.DictLiteral():
            parts = (aliases(part) if key else _part_of(part) for key, part in node.pairs)
            return Aliases(inside=_join(parts).names)
        case tree.Index() | tree.Spread():
            return _part_of(node.source)
        case tree.Slice() | tree.Binary():
            return Aliases(inside=_join(map(aliases, node.children)).inside)
        case tree.Comprehension():
            own = frozenset().union(*(clause.target.names for clause in node.clauses))
            sources = _join(aliases(clause.source) for clause in node.clauses)
            return Aliases(inside=(aliases(node.element).names - own) | sources.inside)
        case tree.BuiltinCall() | tree.MethodCall():
            return _of_call(node)
    return _NONE


def _of_call(call: tree.BuiltinCall | tree.MethodCall) -> Aliases:
    args = [call.source, *call.args] if isinstance(call, tree.MethodCall) else list(call.args)
    named = _join(aliases(keyword.value) for keyword in call.keywords)
    if call.name in _VIEWS:
        return _join(map(aliases, args))
    if call.name in _PICKING and args:
        itself = call.name == "attempt" or (call.name in ("min", "max") and len(args) > 1)
        first = aliases(args[0]) if itself else _part_of(args[0])
        return _join([first, named, *map(aliases, args[1:])])
    if call.name in _COPYING or call.name == "tuple":
        return Aliases(inside=_join(map(aliases, args)).inside | named.names)
    return _NONE


def _part_of(node: tree.Expr) -> Aliases:
    inside = aliases(node).inside
    return Aliases(inside, inside)


def _join(options: Iterable[Aliases]) -> Aliases:
    same, inside = set[str](), set[str]()
    for option in options:
        same |= option.same
        inside |= option.inside
    return Aliases(frozenset(same), frozenset(inside))
