"""The calls of an example plan, and the records that they make."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sayso.authoring.conventions.arguments import field_of, key_field
from sayso.authoring.conventions.operation import ToolProfile
from sayso.authoring.conventions.vocabulary import plain, singular
from sayso.authoring.propose.values import KEYS, last_word
from sayso.contracts.tool import WRAPPERS

_CONTAINERS = frozenset({"object", "array"})


@dataclass(frozen=True)
class Reference:
    """A field of an earlier call's result."""

    source: str
    call: "ExampleCall"
    is_number: bool = False


@dataclass(eq=False)
class ExampleCall:
    """A call that creates something also stands for that record."""

    write: ToolProfile
    args: dict[str, Any] = field(default_factory=dict)
    uses: list["ExampleCall"] = field(
        default_factory=list
    )  # The records that it names. Its target is last.
    left_out: str | None = None  # Why it is only a comment.
    variable: str = ""
    new_name: Any = None  # After a rename.

    @property
    def given(self) -> dict[str, Any]:
        """Each scalar that it sends, by its field's plain name."""
        return dict(_scalars("", self.args))

    def key(self, parameter: str, *, is_whole: bool = True) -> Any:
        """The value by which another call's parameter names this record, or None.

        `is_whole` is false for the first part of a key such as `{owner}/{repo}`.
        """
        if is_whole and self.new_name and last_word(parameter) != "id":
            return self.new_name
        # The ids in its own path and arguments are its parents', so they come last.
        given, fields = self.given, self._fields
        own = {name: each for name, each in given.items() if not isinstance(each, Reference)}
        known = own | fields
        if not is_whole:
            known = given | {n: each for n, each in known.items() if n.startswith(plain(parameter))}
            if login := known.get(f"{plain(parameter)}login"):  # Its `name` is for display.
                return login
        names = {name: name for name in known}
        found = key_field(singular(parameter), self.write.subject, names)
        if found is None and (word := last_word(parameter)) in KEYS:
            found = next((name for name in own if name.endswith(word)), None)
        return known.get(found or "")

    def shown(self, name: str) -> Reference | None:
        """The result's field of this name, at the top or one level down."""
        fields, wanted = self._fields, plain(name)
        nested = (each for each in fields.values() if each.source.endswith(f".{name}"))
        return fields.get(wanted) or next(nested, None)

    @cached_property
    def _fields(self) -> dict[str, Reference]:
        """`owner.login` is `ownerlogin`, and `data.id` is `id`."""
        output, found = self.write.tool.output, dict[str, Reference]()

        def add(name: str, *path: str) -> None:
            if not (types := output.types_at(path)) & _CONTAINERS:
                source = self.variable
                for step in path:
                    source = field_of(source, step)
                found.setdefault(name, Reference(source, self, "integer" in types))

        top = sorted(output.fields_at(()))
        for name in top:
            add(plain(name), name)
        for name in top:
            for inner in sorted(output.fields_at((name,))):
                add(plain(inner if name in WRAPPERS else name + inner), name, inner)
        # Without a schema, a new record's id is usually called just that.
        if not any(last_word(name) == "id" for name in self.args if name not in self._parents):
            if not (top or output.is_array or self.write.ends_in_variable):
                add("id", "id")
            for name in WRAPPERS.intersection(top):
                if "object" in output.types_at((name,)):
                    add("id", name, "id")
        return found

    @property
    def _parents(self) -> set[str]:
        return {name for name, each in self.args.items() if isinstance(each, Reference)}


def references_in(args: Mapping[str, Any]) -> Iterator[Reference]:
    return (each for _, each in _scalars("", args) if isinstance(each, Reference))


def _scalars(name: str, data: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(data, dict):
        for key, item in data.items():
            yield from _scalars(key, item)
    elif isinstance(data, list):
        for item in data:
            yield from _scalars(name, item)
    else:
        yield singular(plain(name)), data
