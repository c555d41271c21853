"""What the checker knows of a value before it exists: its kinds, its parts, and who wrote it.

A type errs on the side of "may be", so whatever it rules out is certainly wrong.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, reduce
from typing import Any
from urllib.parse import unquote

from sayso.language.values import UNKNOWN, Path, Value, kind_of, parts_of

Untrusted = Callable[[Path], bool]

NUMBERS = frozenset({"bool", "int", "float"})
ROWS = frozenset({"list", "tuple", "set"})
ITERABLES = ROWS | {"str", "dict"}
_KINDS = NUMBERS | ITERABLES | {"None"}
_NONE = frozenset({"None"})
_MOST_PARTS = 2_000
_DEEPEST = 24


def never(path: Path) -> bool:
    return False


def _always(path: Path) -> bool:
    return True


@dataclass(frozen=True)
class Type:
    kinds: frozenset[str] = frozenset()
    untrusted: bool = False
    """Whether it, or anything in it, may be built from a third party's text."""
    fields: Mapping[str | int, Type] = field(default_factory=dict, hash=False)
    """A dict's parts by name, and a tuple's by position."""
    rest: Type | None = None
    """Every other part."""
    unseen: frozenset[tuple[Untrusted, Path]] = frozenset()
    """Where parts that nothing describes would lie, to ask whether they are untrusted."""
    open: bool = False
    """Whether it may have fields that are not listed."""
    untrusted_outside: bool = False
    """Whether even its truth or length may be untrusted, which a container's are not."""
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
        is_text = "str" in self.kinds and (self.untrusted_outside or not self.unseen)
        letters = [scalar("str", self.untrusted)] if is_text else []
        hidden = [self.part(0) if self.open else self.rest or NOTHING]
        return union([*self.fields.values(), *hidden, *letters])

    @cached_property
    def item(self) -> Type:
        """The type of what a `for` over it goes through."""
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
            {key: self._offers(key) | other._offers(key) for key in keys},
            self.rest | other.rest if self.rest and other.rest else self.rest or other.rest,
            self.unseen | other.unseen,
            self.open or other.open,
            self.untrusted_outside or other.untrusted_outside,
        )
        return _bounded(merged)

    def _offers(self, key: str | int) -> Type:
        return self.part(key) if key in self.fields or self.open or self.rest else NOTHING

    def cannot_be(self, kinds: frozenset[str]) -> bool:
        """Whether it is certainly none of these. None is let through: plans test for it."""
        mine = self.kinds - _NONE
        return mine.isdisjoint(kinds) and bool(mine)

    def __str__(self) -> str:
        return "anything" if self.kinds == _KINDS else " or ".join(sorted(self.kinds))


@dataclass(frozen=True)
class Signature:
    """A tool as a plan sees it."""

    parameters: Mapping[str, Type]
    required: frozenset[str]
    returns: Type
    write: bool
    returns_for_untrusted: Type | None = None
    """What it returns if an argument is untrusted, since the result may repeat that."""


def _anything_at(untrusted: Untrusted, path: Path) -> Type:
    path = () if untrusted in (never, _always) else path
    marked, unseen = untrusted(path), frozenset({(untrusted, path)})
    return Type(_KINDS, marked, unseen=unseen, open=True, untrusted_outside=marked)


NOTHING = Type()
ANY = _anything_at(never, ())


def anything(untrusted: bool) -> Type:
    return _anything_at(_always, ()) if untrusted else ANY


@cache
def scalar(kinds: str, untrusted: bool = False) -> Type:
    return Type(frozenset(kinds.split()), untrusted, untrusted_outside=untrusted)


def row_of(item: Type, kind: str = "list") -> Type:
    return _bounded(Type(frozenset({kind}), item.untrusted, rest=item))


def tuple_of(*parts: Type) -> Type:
    untrusted = any(part.untrusted for part in parts)
    return _bounded(Type(frozenset({"tuple"}), untrusted, dict(enumerate(parts))))


def dict_of(fields: Mapping[str | int, Type], keys: Type = NOTHING, rest: Type = NOTHING) -> Type:
    untrusted = any(part.untrusted for part in (keys, rest, *fields.values()))
    fields = {name: part | rest for name, part in fields.items()}
    return _bounded(Type(frozenset({"dict"}), untrusted, fields, rest, open=True))


def union(types: Iterable[Type]) -> Type:
    return reduce(Type.__or__, types, NOTHING)


def _bounded(type_: Type) -> Type:
    """Forget the detail of a type that has outgrown its use."""
    if type_.size <= _MOST_PARTS and type_.depth <= _DEEPEST:
        return type_
    return _vague(type_)


def _vague(type_: Type) -> Type:
    return replace(type_, fields={}, rest=None, unseen=anything(type_.untrusted).unseen, open=True)


def type_of(value: Value) -> Type:
    data, kind, untrusted = value.data, kind_of(value), value.origin.untrusted
    if data is UNKNOWN:
        return anything(untrusted)
    if not value.depth:
        return scalar(kind, untrusted)
    if value.parts > _MOST_PARTS:
        return _vague(Type(frozenset({kind}), untrusted))
    if isinstance(data, dict):
        fields: dict[str | int, Type] = {
            key.data: type_of(part) for key, part in data.items() if isinstance(key.data, str)
        }
        rest = union(type_of(part) for key, part in data.items() if not isinstance(key.data, str))
        return replace(dict_of(fields, rest=rest), untrusted=untrusted)
    return row_of(union(map(type_of, parts_of(data))), kind)


def from_schema(schema: Any, untrusted: Untrusted = never) -> Type:
    """The type that a JSON Schema describes. What it leaves open, or we cannot read, is any.

    `untrusted(path)` says whether text at that path is; the items of a list are at 0.
    """
    return _SchemaReader(schema, untrusted).read(schema, (), ())


_SCALARS = {"null": "None", "boolean": "bool", "integer": "int", "number": "int float"}


class _SchemaReader:
    def __init__(self, root: Any, untrusted: Untrusted) -> None:
        self._root = root
        self._untrusted = untrusted
        self._left = _MOST_PARTS
        self._names: dict[str, None] = {}

    def read(self, schema: Any, path: Path, around: tuple[int, ...]) -> Type:
        self._left -= 1
        if not isinstance(schema, Mapping):
            return _anything_at(self._untrusted, path)
        if id(schema) in around or len(around) > _DEEPEST or self._left < 0:
            return self._cut_short(path)
        around = (*around, id(schema))
        options = [
            self.read(option, path, around)
            for combiner in ("anyOf", "oneOf", "allOf")
            for option in _as_list(schema.get(combiner))
        ]
        if isinstance(reference := schema.get("$ref"), str):
            options.append(self.read(self._resolve(reference), path, around))
        if not options or "properties" in schema:
            options.append(self._own(schema, path, around))
        return union([*options, scalar("None") if schema.get("nullable") is True else NOTHING])

    def _cut_short(self, path: Path) -> Type:
        """Any of the fields met so far may lie deeper in a schema that refers to itself."""
        deeper = any(self._untrusted((*path, name)) for name in self._names)
        return anything(True) if deeper else _anything_at(self._untrusted, path)

    def _resolve(self, reference: str) -> Any:
        if reference != "#" and not reference.startswith("#/"):
            return None
        target = self._root
        for token in unquote(reference).split("/")[1:]:
            if isinstance(target, list):
                target = {str(position): item for position, item in enumerate(target)}
            if not isinstance(target, Mapping):
                return None
            target = target.get(token.replace("~1", "/").replace("~0", "~"))
        return target

    def _own(self, schema: Mapping[str, Any], path: Path, around: tuple[int, ...]) -> Type:
        members = [schema["const"]] if "const" in schema else _as_list(schema.get("enum"))
        if members and all(isinstance(member, str) or member is None for member in members):
            return union(scalar("None" if member is None else "str") for member in members)
        names = _as_list(schema.get("type")) or ["object" if "properties" in schema else "any"]
        return union(self._named(str(name), schema, path, around) for name in names)

    def _named(
        self, name: str, schema: Mapping[str, Any], path: Path, around: tuple[int, ...]
    ) -> Type:
        if name in _SCALARS:
            return scalar(_SCALARS[name], False)  # the very object that a literal has
        if name == "string":
            return scalar("str", self._untrusted(path))
        if name == "array":
            items = [*_as_list(schema.get("prefixItems")), *_as_list(schema.get("items"))]
            return row_of(union(self.read(item, (*path, 0), around) for item in items or [None]))
        if name == "object":
            return self._object(schema, path, around)
        return _anything_at(self._untrusted, path)

    def _object(self, schema: Mapping[str, Any], path: Path, around: tuple[int, ...]) -> Type:
        listed = schema.get("properties")
        listed = listed if isinstance(listed, Mapping) else {}
        self._names |= dict.fromkeys(listed)
        fields = {name: self.read(part, (*path, name), around) for name, part in listed.items()}
        others = schema.get("additionalProperties", False)
        is_open = not listed or others is not False or "patternProperties" in schema
        untrusted = any(part.untrusted for part in fields.values()) or (
            is_open and (self._untrusted(path) or self.read(others, (*path, "*"), around).untrusted)
        )
        unseen = _anything_at(self._untrusted, path).unseen
        return _bounded(Type(frozenset({"dict"}), untrusted, fields, None, unseen, is_open))


def _as_list(item: Any) -> list[Any]:
    return item if isinstance(item, list) else [] if item is None else [item]
