"""The typed tree of a plan. Anything that has no node here cannot be said in one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, dataclass_transform

from sayso.language.values import Value

UNDO = "undo"
EXTRACT = "extract"
DELEGATE = "delegate"
READERS = (EXTRACT, DELEGATE)
"""The steps that a model carries out. They are ordered like reads."""
EXITS = frozenset({"answer", "ask", "refuse", "explain", "replan"})
MODEL_USES = frozenset({*READERS, "explain", "replan"})
MEMORY = "memory"


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
class _Immutable:
    """Frozen by the type checker. Freezing at run time makes nodes slow to build."""

    def __init_subclass__(cls) -> None:
        dataclass(eq=False)(cls)


class Node(_Immutable):
    line: int

    @cached_property
    def children(self) -> tuple[Node, ...]:
        return tuple(_nodes([getattr(self, name) for name in self.__match_args__]))

    @cached_property
    def calls(self) -> tuple[ToolCall, ...]:
        """The tool calls in here, in source order."""
        inner = [call for child in self.children for call in child.calls]
        return (self, *inner) if isinstance(self, ToolCall) else tuple(inner)

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()


def _nodes(items: Iterable[object]) -> list[Node]:
    nodes = []
    for item in items:
        if isinstance(item, Node):
            nodes.append(item)
        elif isinstance(item, tuple):
            nodes += _nodes(item)
    return nodes


class Target(Node):
    """A name to bind, or a row of targets of which one may be starred."""

    shape: str | tuple[Target, ...]
    starred: bool = False

    names: frozenset[str] = field(init=False)

    def __post_init__(self) -> None:
        shape = self.shape
        names = [shape] if isinstance(shape, str) else [n for part in shape for n in part.names]
        object.__setattr__(self, "names", frozenset(names))


class Expr(Node):
    pass


class Constant(Expr):
    value: Value


class Name(Expr):
    name: str


class Spread(Expr):
    """`*items` among the items of a row or the arguments of a function."""

    source: Expr


class ListLiteral(Expr):
    kind: Literal["list", "tuple", "set"]
    items: tuple[Expr, ...]


class DictLiteral(Expr):
    pairs: tuple[tuple[Expr | None, Expr], ...]
    """A key of None stands for `**`."""


class Index(Expr):
    """`x[key]`, and `x.field` too."""

    source: Expr
    key: Expr


class Slice(Expr):
    source: Expr
    bounds: tuple[Expr, Expr, Expr]


class Unary(Expr):
    operator: str
    operand: Expr


class Binary(Expr):
    left: Expr
    operator: str
    right: Expr


class Compare(Expr):
    left: Expr
    links: tuple[tuple[str, Expr], ...]


class Logic(Expr):
    operator: Literal["and", "or"]
    operands: tuple[Expr, ...]


class Conditional(Expr):
    then: Expr
    condition: Expr
    otherwise: Expr


class Text(Expr):
    """An f-string."""

    pieces: tuple[Expr, ...]


class Formatted(Expr):
    source: Expr
    as_literal: bool
    spec: Expr | None


class Clause(Node):
    target: Target
    source: Expr
    conditions: tuple[Expr, ...]


class Comprehension(Expr):
    """The element of a dict comprehension is a (key, value) tuple."""

    kind: Literal["list", "set", "dict", "generator"]
    element: Expr
    clauses: tuple[Clause, ...]


class Lambda(Node):
    parameter: str
    body: Expr


class Keyword(Node):
    name: str | None
    """None stands for `**`."""
    value: Expr
    text: str


class Apply(Expr):
    """A call of a built-in."""

    name: str
    args: tuple[Expr, ...]
    keywords: tuple[Keyword, ...] = ()
    key: Lambda | None = None


class MethodCall(Expr):
    source: Expr
    name: str
    args: tuple[Expr, ...]
    keywords: tuple[Keyword, ...] = ()


class ToolCall(Expr):
    step: str
    tool: str
    keywords: tuple[Keyword, ...]
    spreads: bool = False
    """Whether a `**` is among them."""


class Statement(Node):
    @cached_property
    def assigns(self) -> frozenset[str]:
        """The names that running it may bind."""
        if isinstance(self, Remember):
            return frozenset({MEMORY})
        return frozenset().union(
            *(child.names for child in self.children if isinstance(child, Target)),
            *(child.assigns for child in self.children if isinstance(child, Statement)),
        )

    @cached_property
    def remembers(self) -> bool:
        inner = (child for child in self.children if isinstance(child, Statement))
        return isinstance(self, Remember) or any(child.remembers for child in inner)

    @cached_property
    def leaves(self) -> frozenset[str]:
        """The ways in which control may leave it early: check, exit, break and continue."""
        match self:
            case Check():
                return frozenset({"check"})
            case Exit():
                return frozenset({"exit"})
            case Jump():
                return frozenset({self.kind})
        inner = frozenset().union(*(c.leaves for c in self.children if isinstance(c, Statement)))
        return inner - {"break", "continue"} if isinstance(self, For) else inner


class Assign(Statement):
    target: Target
    value: Expr


class Update(Statement):
    """Rebinds `target` to a changed copy of the value that it names.

    `operator` is append, extend, `=`, or the arithmetic of `+=` and its kin. With a `key`, the
    change is to that item.
    """

    target: Target
    source: Name
    key: Expr | None
    operator: str
    value: Expr


class Do(Statement):
    value: Expr


class Check(Statement):
    call: Apply
    message: str
    """As the plan's text has it, so it holds no data."""


class Exit(Statement):
    call: Apply


class Remember(Statement):
    values: tuple[tuple[str, Expr], ...]


class Jump(Statement):
    kind: Literal["break", "continue"]


class If(Statement):
    condition: Expr
    then: tuple[Statement, ...]
    otherwise: tuple[Statement, ...]

    @cached_property
    def branches(self) -> tuple[Statement, ...]:
        return self.then + self.otherwise


class For(Statement):
    target: Target
    source: Expr
    body: tuple[Statement, ...]


def free_names(node: Node) -> frozenset[str]:
    """The variables that an expression reads from outside itself."""
    match node:
        case Name():
            return frozenset({node.name})
        case Constant():
            return frozenset()
        case Index():
            return free_names(node.source) | free_names(node.key)
        case Lambda():
            return free_names(node.body) - {node.parameter}
        case Comprehension():
            names = free_names(node.element)
            for clause in reversed(node.clauses):
                names = names.union(*map(free_names, clause.conditions)) - clause.target.names
                names |= free_names(clause.source)
            return names
    return frozenset().union(*map(free_names, node.children))
