"""A tool as conventions see it: its verb, what it is about, and its place among the paths."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

from sayso.authoring.conventions.vocabulary import (
    CREATING,
    DELETING,
    EDITING,
    WRITE_VERBS,
    nouns,
    singular,
    stem,
)
from sayso.contracts.route import READ_METHODS, Route
from sayso.contracts.schemas import Schema
from sayso.contracts.tool import WRAPPERS, Tool
from sayso.planning.prompts.type_signatures import words

Shape = tuple[str, ...]
"""A path's segments without the names of their variables, as in `("orders", "{}")`."""
Action = Literal["create", "edit", "delete", "other"]

VARIABLE = "{}"
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_VERBS = WRITE_VERBS | CREATING
_PAGING = frozenset({"total", "count", "next", "cursor", "offset"})
_LIST_FIELDS = WRAPPERS | {"items", "results", "records", "entries", "values"}


@dataclass(frozen=True, eq=False)
class ToolProfile:
    tool: Tool

    @cached_property
    def route(self) -> Route | None:
        return self.tool.definition.route if self.tool.definition else None

    @cached_property
    def method(self) -> str:
        return self.route.method if self.route else ""

    @cached_property
    def _segments(self) -> list[str]:
        return [part for part in self.route.path.split("/") if part] if self.route else []

    @cached_property
    def shape(self) -> Shape:
        return tuple(_PLACEHOLDER.sub(VARIABLE, part) for part in self._segments)

    @cached_property
    def variables(self) -> dict[str, Shape]:
        """Each argument in the path, with the shape of the path up to and including it."""
        placed = self.route.arguments.items() if self.route else ()
        arguments = {each.name: name for name, each in placed if each.location == "path"}
        return {
            self.tool.plan_name(arguments.get(name, name)): self.shape[: index + 1]
            for index, part in enumerate(self._segments)
            for name in _PLACEHOLDER.findall(part)
        }

    def location_of(self, argument: str) -> str | None:
        """Where a REST call puts it, such as `query` or `header`."""
        placed = self.route and self.route.arguments.get(self.tool.server_name(argument))
        return placed.location if placed else None

    @cached_property
    def ends_in_variable(self) -> bool:
        return self.shape[-1:] == (VARIABLE,)

    @cached_property
    def words(self) -> list[str]:
        return words(self.tool.remote_name)

    @cached_property
    def nouns(self) -> frozenset[str]:
        return nouns(self.tool.remote_name)

    @cached_property
    def subject(self) -> str:
        """What it acts on: the last fixed word of its path, or else the last of its name."""
        if self.route:
            return subject_of(self.shape)
        return next((singular(w) for w in reversed(self.words) if stem(w) in self.nouns), "")

    @cached_property
    def action(self) -> Action:
        if self.method in ("DELETE", "PATCH"):
            return "delete" if self.method == "DELETE" else "edit"
        if self.method in READ_METHODS:
            return "other"
        named: dict[Action, frozenset[str]] = {
            "create": CREATING,
            "delete": DELETING,
            "edit": EDITING,
        }
        spoken = [w for w in self.words if w != self.subject or not self.route]  # Not PUT /books.
        said = (action for word in spoken for action, verbs in named.items() if word in verbs)
        return next(said, "edit" if self.method == "PUT" else "other")

    @cached_property
    def items_at(self) -> tuple[str, ...] | None:
        """The fields that lead to the list in its result, or None if it returns no list."""
        output = self.tool.output
        if output.is_array:
            return ()
        if self.ends_in_variable:
            return None
        fields = sorted(output.fields_at(()))
        lists = [name for name in fields if "array" in output.types_at((name,))]
        named = [n for n in lists if n in _LIST_FIELDS or stem(self.subject) in nouns(n)]
        if not named and not _PAGING.isdisjoint(fields):
            named = [name for name in lists if output.fields_at((name, 0))]
        return (named[0],) if named else None

    @cached_property
    def takes_only_keys(self) -> bool:
        return not self.values

    @cached_property
    def values(self) -> list[str]:
        """The arguments that say what to write: not those in the path, headers or cookies."""
        placed = self.route.arguments.items() if self.route else ()
        aside = {name for name, each in placed if each.location in ("header", "cookie")}
        return [
            name
            for name, remote in self.tool.parameters.items()
            if not (name in self.variables or name in self.tool.bound or remote in aside)
        ]

    @cached_property
    def record_fields(self) -> frozenset[str]:
        """The fields of the record that it returns, alone or in a list."""
        at: tuple[str | int, ...] = () if self.items_at is None else (*self.items_at, 0)
        return frozenset(self.tool.output.fields_at(at))

    @cached_property
    def types(self) -> dict[str, frozenset[str]]:
        """The JSON types of each argument."""
        names = self.tool.parameters.items()
        return {name: self.tool.input.types_at((remote,)) for name, remote in names}

    @cached_property
    def required(self) -> list[str]:
        tool = self.tool
        needed = {tool.plan_name(str(name)) for name in _required(tool.input)}
        return [name for name in tool.parameters if name in needed and name not in tool.bound]


@lru_cache(maxsize=4096)
def subject_of(shape: Shape) -> str:
    fixed = [word for part in shape for word in words(part)]
    named = [word for word in fixed if word not in _VERBS]
    return singular((named or fixed or [""])[-1])


def _required(schema: Schema) -> list[object]:
    required = schema.source.get("required")
    return required if isinstance(required, list) else []
