"""Guesses where another tool's arguments come from: a write's arguments, its result or `before`."""

import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from sayso.authoring.conventions.operation import VARIABLE, ToolProfile, subject_of
from sayso.authoring.conventions.vocabulary import plain, singular
from sayso.contracts.schemas import Schema
from sayso.contracts.tool import WRAPPERS
from sayso.language.syntax.parser import identifier
from sayso.language.values import Path
from sayso.planning.prompts.type_signatures import words

MAX_SOURCES = 4

_MAX_DEPTH = 3
_NAMES = ("name", "login", "username", "slug", "key", "title")
_KEYS = ("id", "uid", "uuid", "number", "index", "path", "sha", *_NAMES)
_SYNONYMS = {"index": ("number",), "number": ("index",), "username": ("login",), "name": ("title",)}
_METHODS = frozenset({"copy", "get", "items", "keys", "values"})


class Field(NamedTuple):
    source: str  # An expression.
    types: frozenset[str]
    is_certain: bool = True  # False for an optional argument, or a field that no schema lists.
    path: tuple[str, ...] = ()  # In the result that holds it.


def field_of(source: str, name: str) -> str:
    """The expression for a field, whatever its name holds."""
    if identifier(name) == name and name not in _METHODS:
        return f"{source}.{name}"
    return f"{source}[{json.dumps(name)}]"


def key_field(parameter: str, subject: str, fields: Mapping[str, str]) -> str | None:
    """The field of a record, among those given by plain name, that its path's last variable is."""
    return next((fields[n] for n in _names(parameter, subject, True, True) if n in fields), None)


class Sources:
    """The values that one write's contract can pass to another tool."""

    def __init__(self, write: ToolProfile, before: ToolProfile | None = None) -> None:
        self._write, self._before = write, before

    def for_call(self, other: ToolProfile) -> dict[str, tuple[str, ...]]:
        """The likely sources of each argument that `other` requires, best first."""
        places = {place: name for name, place in self._write.variables.items()}
        shared = {name: places[at] for name, at in other.variables.items() if at in places}
        used = {field_of("args", name) for name in shared.values()}
        found = {}
        for name in dict.fromkeys((*other.variables, *other.required)):
            if name in shared:  # After a rename or a copy, the record is under another key.
                is_alike = other.record_fields and other.record_fields == self._write.record_fields
                moves = is_alike or (
                    self._write.action == "edit" and other.variables[name] == other.shape
                )
                own = Field(field_of("args", shared[name]), _types(self._write, shared[name]))
                likely = (
                    _as_text(own, _types(other, name)).source,
                    *(self._likely(other, name, used) if moves else ()),
                )
            else:
                likely = self._likely(other, name, used)
            found[name] = likely[:MAX_SOURCES]
        return found

    def own(self, name: str) -> str:
        """The expression for one of the write's arguments, which is None if it was left out."""
        is_there = name in self._write.required or name in self._write.tool.defaults
        return field_of("args", name) if is_there else f"args.get({json.dumps(name)})"

    def earlier(self, other: ToolProfile, name: str) -> tuple[str, ...]:
        """Where `before` holds the value that this argument of `other` had."""
        remote = other.tool.server_name(name)
        found = self._earlier.get(plain(remote))
        if not (found and self._before and _fits(found, _types(other, name))):
            return ()
        held, wanted = self._before.tool.output, other.tool.input
        if _agree(held, found.path, wanted, (remote,)):
            return (found.source,)
        # A list of records is often written as a list of their names or ids.
        item: Path = (*found.path, 0)
        types = wanted.types_at((remote, 0))
        keys = (key for key in (*_NAMES, "id") if types & held.types_at((*item, key)))
        return tuple(f"[x.{key} for x in {found.source} or []]" for key in keys)[:MAX_SOURCES]

    def _likely(self, other: ToolProfile, name: str, used: set[str]) -> tuple[str, ...]:
        place = other.variables.get(name)
        subject = subject_of(place) if place else other.subject
        # In /repos/{owner}/{repo}, only the last variable is the record's own key.
        is_key = not place or VARIABLE not in other.shape[len(place) :]
        names = list(_names(other.tool.server_name(name), subject, is_key, bool(place)))
        wanted, write = _types(other, name), self._write
        # The `id` in /posts/{id}/comments is a post's, so it is not the `id` of a comment.
        used = used | {
            field_of("args", own)
            for own, at in write.variables.items()
            if plain(own) in _KEYS[:5] and subject_of(at) != subject
        }
        tables = (self._arguments, self._earlier, self._result)
        found = [table[each] for each in names for table in tables if each in table]
        if place and is_key and names[0] in _NAMES:  # As `rule_name` is for /rules/{name}.
            ending = (f for table in tables[::-1] for n, f in table.items() if n.endswith(names[0]))
            found += (each._replace(is_certain=False) for each in ending)
        if place:  # An object cannot be a part of a path.
            found = [each for each in found if each.types.isdisjoint({"object", "array"})]
        found = [_as_text(each, wanted) for each in found if each.source not in used]
        found = [each for each in found if _fits(each, wanted)]
        found.sort(key=lambda each: not each.is_certain)
        if is_key and write.action in ("create", "other") and (place or "id" in names):
            found += self._undeclared_ids
        return tuple(dict.fromkeys(each.source for each in found))

    @cached_property
    def _arguments(self) -> dict[str, Field]:
        write = self._write
        return {
            plain(remote): Field(self.own(name), _types(write, name), name in write.required)
            for name, remote in write.tool.parameters.items()
        }

    @cached_property
    def _result(self) -> dict[str, Field]:
        is_gone = self._write.action == "delete"
        return {} if is_gone else _fields("result", self._write.tool.output)

    @cached_property
    def _earlier(self) -> dict[str, Field]:
        return _fields("before", self._before.tool.output) if self._before else {}

    @cached_property
    def _undeclared_ids(self) -> list[Field]:
        """Where the id of a new record usually is, if the schema does not describe the record."""
        output = self._write.tool.output
        if not (fields := output.fields_at(())):
            is_silent = self._write.action == "create" and not output.is_array
            return [Field("result.id", frozenset(), False)] if is_silent else []
        return [
            Field(f"result.{name}.id", frozenset(), False)
            for name in sorted(fields & WRAPPERS)
            if "object" in output.types_at((name,)) and "id" not in output.fields_at((name,))
        ]


def _names(parameter: str, subject: str, is_key: bool, in_path: bool) -> Iterator[str]:
    """The plain names of the fields that may hold a parameter's value, best first."""
    name = plain(parameter)
    endings = (*words(parameter)[-1:], *sorted(_KEYS, key=len, reverse=True))
    key = next((key for key in endings if key in _KEYS and name.endswith(key)), "")
    yield name
    yield from _SYNONYMS.get(name, ())
    if not key:  # It is named after the thing, as in /tags/{tag}.
        for owner in dict.fromkeys((name, subject) if is_key else (name,)):
            yield from (prefix + owner + each for each in _NAMES for prefix in ("", "new"))
        yield from (*_NAMES, "id") if is_key and in_path else ()
    elif name == key:
        yield subject + key
    elif is_key and (in_path or singular("".join(words(parameter)[:-1])) == subject):
        yield from (key, *_SYNONYMS.get(key, ()))


def _fields(source: str, schema: Schema) -> dict[str, Field]:
    """A result's fields by plain name. `owner.login` is `ownerlogin`, and `data.id` is `id`."""
    found, nested = {}, dict[str, Field]()
    for name in sorted(schema.fields_at(())):
        found[plain(name)] = outer = Field(
            field_of(source, name), schema.types_at((name,)), path=(name,)
        )
        if "object" in outer.types:
            prefix = "" if name in WRAPPERS else plain(name)
            for inner in sorted(schema.fields_at((name,))):
                if not prefix or plain(inner) in _KEYS:
                    field = Field(
                        field_of(outer.source, inner),
                        schema.types_at((name, inner)),
                        path=(name, inner),
                    )
                    nested[prefix + plain(inner)] = field
    return nested | found


def _types(operation: ToolProfile, name: str) -> frozenset[str]:
    return operation.types.get(name, frozenset())


def _as_text(field: Field, wanted: frozenset[str]) -> Field:
    if field.types == {"integer"} and wanted == {"string"}:
        return Field(f"str({field.source})", wanted, field.is_certain)
    return field


def _agree(held: Schema, at: Path, wanted: Schema, place: Path) -> bool:
    """Whether a value that is read can be written back as it is, as far as the types tell."""
    types = held.types_at(at)
    if not _fits(Field("", types), wanted.types_at(place)):
        return False
    parts: set[str | int] = {*(held.fields_at(at) & wanted.fields_at(place))}
    parts |= {0} if "array" in types else set()
    return len(at) > _MAX_DEPTH or all(_agree(held, (*at, p), wanted, (*place, p)) for p in parts)


def _fits(field: Field, wanted: frozenset[str]) -> bool:
    given = field.types - {"null"}
    if "integer" in given:
        given |= {"number"}
    return not (given and wanted) or not given.isdisjoint(wanted)
