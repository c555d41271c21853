"""Which expressions give a fresh list or dict, and which let another name refer to one.

Changing a value rebinds its name. That is what Python's change in place means only while
nothing else refers to the value, so only then is it allowed.
"""

from collections.abc import Iterable
from typing import NamedTuple

from sayso.language.syntax import tree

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
    """The names that an assignment gives a value which nothing else refers to."""
    if isinstance(target.shape, str):
        return target.names if _is_fresh(value) else frozenset()
    others = (part.names for part in target.shape if not part.starred)
    starred = (part.names for part in target.shape if part.starred and isinstance(part.shape, str))
    return next(starred, frozenset()).difference(*others)


def _is_fresh(node: tree.Expr) -> bool:
    match node:
        case tree.Conditional():
            return _is_fresh(node.then) and _is_fresh(node.otherwise)
        case tree.Logic():
            return all(map(_is_fresh, node.operands))
        case tree.Apply(name="attempt", args=[read]):
            return _is_fresh(read)
        case tree.Apply() | tree.MethodCall():
            return node.name in _COPYING
    return not isinstance(node, (tree.Name, tree.Index))


def aliases(node: tree.Node) -> Aliases:
    match node:
        case tree.ToolCall() | tree.Constant():
            return _NONE
        case tree.Name():
            return Aliases(frozenset({node.name}))
        case tree.Conditional():
            return _either(map(aliases, (node.then, node.otherwise)))
        case tree.Logic():
            return _either(map(aliases, node.operands))
        case tree.ListLiteral():
            return Aliases(inside=_either(map(aliases, node.items)).names)
        case tree.DictLiteral():
            parts = (aliases(part) if key else _part_of(part) for key, part in node.pairs)
            return Aliases(inside=_either(parts).names)
        case tree.Index() | tree.Spread():
            return _part_of(node.source)
        case tree.Slice() | tree.Binary():
            return Aliases(inside=_either(map(aliases, node.children)).inside)
        case tree.Comprehension():
            own = frozenset().union(*(clause.target.names for clause in node.clauses))
            sources = _either(aliases(clause.source) for clause in node.clauses)
            return Aliases(inside=(aliases(node.element).names - own) | sources.inside)
        case tree.Apply() | tree.MethodCall():
            return _of_call(node)
    return _NONE


def _of_call(call: tree.Apply | tree.MethodCall) -> Aliases:
    args = [call.source, *call.args] if isinstance(call, tree.MethodCall) else list(call.args)
    named = _either(aliases(keyword.value) for keyword in call.keywords)
    if call.name in _VIEWS:
        return _either(map(aliases, args))
    if call.name in _PICKING and args:
        itself = call.name == "attempt" or (call.name in ("min", "max") and len(args) > 1)
        first = aliases(args[0]) if itself else _part_of(args[0])
        return _either([first, named, *map(aliases, args[1:])])
    if call.name in _COPYING or call.name == "tuple":
        return Aliases(inside=_either(map(aliases, args)).inside | named.names)
    return _NONE


def _part_of(node: tree.Expr) -> Aliases:
    inside = aliases(node).inside
    return Aliases(inside, inside)


def _either(options: Iterable[Aliases]) -> Aliases:
    same, inside = set[str](), set[str]()
    for option in options:
        same |= option.same
        inside |= option.inside
    return Aliases(frozenset(same), frozenset(inside))
