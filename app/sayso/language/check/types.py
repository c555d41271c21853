"""The checker's types: a value's possible kinds, its parts, and whether it may be untrusted.

A type over-approximates, so whatever it rules out is certainly an error.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, reduce
from typing import Any
from urllib.parse import unquote

from sayso.language.values import SOME_TIME, UNKNOWN, Path, Value, kind_of, parts_of

Untrusted = Callable[[Path], bool]

NUMBERS = frozenset({"bool", "int", "float"})
COLLECTIONS = frozenset({"list", "tuple", "set"})
ITERABLES = COLLECTIONS | {"str", "dict"}
TIMES = frozenset({"instant", "duration"})
SIGNED = NUMBERS | {"duration"}
_KINDS = NUMBERS | ITERABLES | TIMES | {"None"}
_NONE = frozenset({"None"})
_MAX_TYPE_PARTS = 2_000
_MAX_TYPE_DEPTH = 24


def never(path: Path) -> bool:
    return False


def _always(path: Path) -> bool:
    return True


@dataclass(frozen=True)
class Type:
    kinds: frozenset[str] = frozenset()
    untrusted: bool = False
    """Whether the value, or anything in it, may be built from untrusted text."""
    fields: Mapping[str | int, Type] = field(default_factory=dict, hash=False)
    """A dict's parts by name, and a tuple's by position."""
    rest: Type | None = None
    """The type of every part that is not in `fields`."""
    unseen: frozenset[tuple[Untrusted, Path]] = frozenset()
    """For parts that no schema describes: a path, and the test of whether a path is untrusted."""
    open: bool = False
    """Whether it may have fields that are not listed."""
    untrusted_shape: bool = False
    """Whether its truth or length may be untrusted. A container's never are."""
    exact: bool = True
    """If not, it comes from a schema that real data breaks, and rules nothing out."""
    size: int = field(init=False, compare=False)
    depth: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        size, depth = 1 + len(self.unseen), 0
        for part in (*self.fields.values(), self.rest) if self.rest else self.fields.values():
            size, depth = size + part.size, max(depth, part.depth)
        vars(self).update(size=size, depth=depth + 1)

    def part(self, key: str | int) -> Type:
        """The type of `x[key]`."""
        if key in self.fields:
            return self.fields[key]
        step = key if isinstance(key, str) else 0
        unseen = (_anything_at(ask, (*path, step)) for ask, path in self.unseen)
        return union([self.rest or NOTHING, *unseen])

    @cached_property
    def any_part(self) -> Type:
        """The type of `x[key]` for a key that is not known."""
        is_text = "str" in self.kinds and (self.untrusted_shape or not self.unseen)
        letters = [scalar("str", self.untrusted)] if is_text else []
        hidden = [self.part(0) if self.open else self.rest or NOTHING]
        return union([*self.fields.values(), *hidden, *letters])

    @cached_property
    def item(self) -> Type:
        """The type of an item of a loop over it."""
        if self.kinds & ITERABLES == {"dict"}:
            return anything(self.untrusted) if self.open else scalar("str")
        with_keys = "dict" in self.kinds and self.kinds != _KINDS
        return self.any_part | anything(self.untrusted) if with_keys else self.any_part

    def __or__(self, other: Type) -> Type:
        if other is self or not other.kinds:
            return self
        if not self.kinds:
            return other
        keys = {**self.fields, **other.fields}
        merged = Type(
            self.kinds | other.kinds,
            self.untrusted or other.untrusted,
            {key: self._part_if_any(key) | other._part_if_any(key) for key in keys},
            self.rest | other.rest if self.rest and other.rest else self.rest or other.rest,
            self.unseen | other.unseen,
            self.open or other.open,
            self.untrusted_shape or other.untrusted_shape,
            self.exact and other.exact,
        )
        return _bounded(merged)

    def _part_if_any(self, key: str | int) -> Type:
        return self.part(key) if key in self.fields or self.open or self.rest else NOTHING

    def cannot_be(self, kinds: frozenset[str]) -> bool:
        """Whether it is certainly none of these kinds. None is ignored, as plans test for it."""
        mine = self.kinds - _NONE
        return self.exact and mine.isdisjoint(kinds) and bool(mine)

    def __str__(self) -> str:
        return "anything" if self.kinds == _KINDS else " or ".join(sorted(self.kinds))


@dataclass(frozen=True)
class Signature:
    """A tool's parameter types and result type."""

    parameters: Mapping[str, Type]
    required: frozenset[str]
    returns: Type
    write: bool
    returns_for_untrusted: Type | None = None
    """The result type if an argument is untrusted, since the result may echo that argument."""


def _anything_at(untrusted: Untrusted, path: Path) -> Type:
    path = () if untrusted in (never, _always) else path
    marked, unseen = untrusted(path), frozenset({(untrusted, path)})
    return Type(_KINDS, marked, unseen=unseen, open=True, untrusted_shape=marked)


NOTHING = Type()
ANY = _anything_at(never, ())


def anything(untrusted: bool) -> Type:
    return _anything_at(_always, ()) if untrusted else ANY


@cache
def scalar(kinds: str, untrusted: bool = False) -> Type:
    return Type(frozenset(kinds.split()), untrusted, untrusted_shape=untrusted)


def signed(operand: Type) -> Type:
    """The type of `-x` and `abs(x)`."""
    if operand.kinds == {"duration"}:
        return operand
    kinds = "int float duration" if "duration" in operand.kinds else "int float"
    return scalar(kinds, operand.untrusted)


def collection_of(item: Type, kind: str = "list") -> Type:
    return _bounded(Type(frozenset({kind}), item.untrusted, rest=item))


def tuple_of(*parts: Type) -> Type:
    return _bounded(Type(frozenset({"tuple"}), any_untrusted(parts), dict(enumerate(parts))))


def dict_of(fields: Mapping[str | int, Type], keys: Type = NOTHING, rest: Type = NOTHING) -> Type:
    untrusted = any_untrusted((keys, rest, *fields.values()))
    fields = {name: part | rest for name, part in fields.items()}
    return _bounded(Type(frozenset({"dict"}), untrusted, fields, rest, open=True))


def any_untrusted(types: Iterable[Type]) -> bool:
    return any(type_.untrusted for type_ in types)


def union(types: Iterable[Type]) -> Type:
    return reduce(Type.__or__, types, NOTHING)


def _bounded(type_: Type) -> Type:
    """Drop the detail of a type that has grown too large or too deep."""
    is_small = type_.size <= _MAX_TYPE_PARTS and type_.depth <= _MAX_TYPE_DEPTH
    return type_ if is_small else _imprecise(type_)


def _imprecise(type_: Type) -> Type:
    return replace(type_, fields={}, rest=None, unseen=anything(type_.untrusted).unseen, open=True)


def type_of(value: Value) -> Type:
    data, kind, untrusted = value.data, kind_of(value), value.origin.untrusted
    if data is UNKNOWN:
        return scalar("instant") if value is SOME_TIME else anything(untrusted)
    if not value.depth:
        return scalar(kind, untrusted)
    if value.parts > _MAX_TYPE_PARTS:
        return _imprecise(Type(frozenset({kind}), untrusted))
    if isinstance(data, dict):
        fields: dict[str | int, Type] = {
            key.data: type_of(part) for key, part in data.items() if isinstance(key.data, str)
        }
        rest = union(type_of(part) for key, part in data.items() if not isinstance(key.data, str))
        return replace(dict_of(fields, rest=rest), untrusted=untrusted)
    return collection_of(union(map(type_of, parts_of(data))), kind)


def from_schema(schema: Any, untrusted: Untrusted = never, *, exact: bool = True) -> Type:
    """The type that a JSON Schema describes. An unspecified or unreadable part may be anything.

    `untrusted(path)` says whether text at that path is untrusted. A list's items have index 0.
    """
    return _SchemaReader(schema, untrusted, exact=exact).read(schema, (), ())


def resolve_reference(root: Any, reference: object) -> Any:
    """The part of a schema that a `$ref` names. None if it is missing or in another document."""
    if not (isinstance(reference, str) and reference.partition("/")[0] == "#"):
        return None
    for token in unquote(reference).split("/")[1:]:
        if isinstance(root, list):
            root = {str(position): item for position, item in enumerate(root)}
        name = token.replace("~1", "/").replace("~0", "~")
        root = root.get(name) if isinstance(root, Mapping) else None
    return root


_SCALARS = {"null": "None", "boolean": "bool", "integer": "int", "number": "int float"}


class _SchemaReader:
    def __init__(self, root: Any, untrusted: Untrusted, *, exact: bool) -> None:
        self._root, self._exact = root, exact
        self._untrusted = untrusted
        self._left = _MAX_TYPE_PARTS
        self._names: dict[str, None] = {}

    def read(self, schema: Any, path: Path, ancestors: tuple[int, ...]) -> Type:
        self._left -= 1
        if not isinstance(schema, Mapping):
            return _anything_at(self._untrusted, path)
        if id(schema) in ancestors or len(ancestors) > _MAX_TYPE_DEPTH or self._left < 0:
            return self._truncated(path)
        ancestors = (*ancestors, id(schema))
        options = [
            self.read(option, path, ancestors)
            for combiner in ("anyOf", "oneOf", "allOf")
            for option in as_list(schema.get(combiner))
        ]
        if isinstance(reference := schema.get("$ref"), str):
            options.append(self.read(resolve_reference(self._root, reference), path, ancestors))
        if not options or "properties" in schema:
            options.append(self._own(schema, path, ancestors))
        found = union([*options, scalar("None") if schema.get("nullable") is True else NOTHING])
        return found if self._exact else replace(found, exact=False)

    def _truncated(self, path: Path) -> Type:
        """In a recursive schema, any field seen so far may also occur below this path."""
        deeper = any(self._untrusted((*path, name)) for name in self._names)
        return anything(True) if deeper else _anything_at(self._untrusted, path)

    def _own(self, schema: Mapping[str, Any], path: Path, ancestors: tuple[int, ...]) -> Type:
        members = [schema["const"]] if "const" in schema else as_list(schema.get("enum"))
        if members and all(isinstance(member, str) or member is None for member in members):
            return union(scalar("None" if member is None else "str") for member in members)
        names = as_list(schema.get("type")) or ["object" if "properties" in schema else "any"]
        return union(self._named(str(name), schema, path, ancestors) for name in names)

    def _named(
        self, name: str, schema: Mapping[str, Any], path: Path, ancestors: tuple[int, ...]
    ) -> Type:
        if name in _SCALARS:
            return scalar(_SCALARS[name], False)  # The same cached object as a literal's type.
        if name == "string":
            return scalar("str", self._untrusted(path))
        if name == "array":
            items = [*as_list(schema.get("prefixItems")), *as_list(schema.get("items"))]
            options = (self.read(item, (*path, 0), ancestors) for item in items or [None])
            return collection_of(union(options))
        if name == "object":
            return self._object(schema, path, ancestors)
        return _anything_at(self._untrusted, path)

    def _object(self, schema: Mapping[str, Any], path: Path, ancestors: tuple[int, ...]) -> Type:
        listed = schema.get("properties")
        listed = listed if isinstance(listed, Mapping) else {}
        self._names |= dict.fromkeys(listed)
        fields = {name: self.read(part, (*path, name), ancestors) for name, part in listed.items()}
        others = schema.get("additionalProperties", False)
        is_closed = listed and others is False and "patternProperties" not in schema
        is_open = not (is_closed and self._exact)
        untrusted = any_untrusted(fields.values()) or (
            is_open
            and (self._untrusted(path) or self.read(others, (*path, "*"), ancestors).untrusted)
        )
        unseen = _anything_at(self._untrusted, path).unseen
        return _bounded(Type(frozenset({"dict"}), untrusted, fields, None, unseen, is_open))


def as_list(item: Any) -> list[Any]:
    return item if isinstance(item, list) else [] if item is None else [item]
