"""Fills in a call's arguments: keys of the plan's own records, and made-up values for the rest."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from sayso.authoring.conventions.operation import VARIABLE, ToolProfile
from sayso.authoring.conventions.vocabulary import PROSE, plain, singular, word_set
from sayso.authoring.propose.hazards import PEOPLE, Unsuitable, hazard_in, is_drastic
from sayso.authoring.propose.makers import Makers, named_by
from sayso.authoring.propose.records import ExampleCall, Reference
from sayso.authoring.propose.values import (
    KEYS,
    Node,
    Values,
    examples_of,
    flattened,
    is_base64,
    last_word,
    type_of,
)
from sayso.contracts.tool import WRAPPERS
from sayso.planning.prompts.type_signatures import words

MAX_DEPTH, MAX_VALUES, MAX_ITEMS = 6, 200, 10
FEW_FIELDS = 6
"""An object with no more optional fields gets them all. A larger one gets the plainly safe ones."""

_IDS = word_set("id uid uuid")
VERSIONS = word_set("sha etag version revision rev")
_LINKS = PEOPLE | VERSIONS | word_set("base from head old parent ref source target to")
_CHOICES = word_set("event kind mode reason role state status type")  # Often undeclared enums.

Record = Callable[[ToolProfile, bool], ExampleCall]
"""The record that a maker has made, or with True a new one. Raises `Unsuitable`."""


@dataclass
class ArgumentChooser:
    """Its methods raise `Unsuitable`, and leave in `call` what they had found by then."""

    call: ExampleCall
    makers: Makers
    record: Record
    values: Values
    examples: Mapping[str, Any]  # A model's, by field.
    wants_new_record: bool = False
    twin: ExampleCall | None = None  # The call whose effect this one removes.
    _size: int = 0

    def fill(self) -> None:
        write = self.call.write
        self._fill_path()
        if not write.route and write.action == "delete":
            with suppress(Unsuitable):
                self.twin = self._first(self.makers.of(write.subject, write), is_target=True)
        root = flattened(write.tool.input.source, write.tool.input.source)
        places = write.route.arguments if write.route else {}
        skipped = {write.tool.server_name(name) for name in (*write.variables, *write.tool.bound)}
        skipped |= {n for n, at in places.items() if at.location not in ("field", "body")} - {
            write.tool.server_name(name) for name in write.required
        }
        fields = {n: each for n, each in root["properties"].items() if n not in skipped}
        root |= {
            "properties": fields,
            "required": [n for n in root["required"] if n not in skipped],
        }
        for name, value in self._object(root, 0).items():
            self.call.args[write.tool.plan_name(name)] = value

    def _fill_path(self) -> None:
        write, parts = self.call.write, list[str]()
        last = len(write.variables) - 1
        for index, (name, place) in enumerate(write.variables.items()):
            parts.append(name)
            node = self._node(write.tool.server_name(name))
            is_own = index == last and write.ends_in_variable and write in self.makers
            if write.shape[len(place) :][:1] == (VARIABLE,) and not self.makers.at(place[:-1]):
                continue  # It is the first part of a key such as {owner}/{repo}.
            if is_own and len(parts) == 1:
                self.call.args[name] = self._scalar(name, node)
            elif self.call.uses and (node.get("enum") or last_word(name) == "position"):
                self.call.args[name] = self._scalar(
                    name, node if node.get("enum") else {"const": 1}
                )
            else:
                makers = self.makers.for_variable(write, name)
                self.call.args |= self._keys(parts, makers, is_target=index == last)
            parts = []

    def _keys(
        self, names: list[str], makers: list[ToolProfile], *, is_target: bool
    ) -> dict[str, Any]:
        server_name = self.call.write.tool.server_name
        for maker in makers:
            with suppress(Unsuitable):
                record = self.record(maker, False)
                if all(record.key(server_name(n), is_whole=n == names[-1]) for n in names):
                    record = self._first([maker], is_target=is_target)
                    keys = {n: record.key(server_name(n), is_whole=n == names[-1]) for n in names}
                    return {n: _as(self._node(server_name(n)), key) for n, key in keys.items()}
        raise Unsuitable(f"`{names[-1]}` must name a record that this plan cannot make")

    def _first(self, makers: Iterable[ToolProfile], *, is_target: bool = False) -> ExampleCall:
        """The record of the first maker that has an example. A call uses no record twice."""
        for maker in makers:
            with suppress(Unsuitable):
                record = self.record(maker, is_target and self.wants_new_record)
                if record in self.call.uses:
                    record = self.record(maker, True)
                self.call.uses.append(record)
                return record
        raise Unsuitable("it needs a record that this plan cannot make")

    def _node(self, name: str) -> Node:
        root = self.call.write.tool.input.source
        return flattened(root, flattened(root, root)["properties"].get(name))

    def _object(self, node: Node, depth: int) -> dict[str, Any]:
        root, found = self.call.write.tool.input.source, {}
        required = [name for name in node["required"] if isinstance(name, str)]
        fields = {name: {} for name in required} | node["properties"]
        is_small = len(fields) - len(required) <= FEW_FIELDS
        for name, raw in fields.items():
            field = flattened(root, raw)
            if depth == 0 and self.twin and name in self.twin.args and self.twin.write.route:
                found[name] = self.twin.args[name]
                if not self.call.uses:  # As when DELETE /emails names what POST /emails added.
                    self.call.uses.append(self.twin)
            elif name in required and not field.get("readOnly"):
                found[name] = self._value(name, field, depth + 1)
            elif self._is_wanted(name, field, is_small=is_small, is_alone=len(fields) == 1):
                with suppress(Unsuitable):
                    found[name] = self._value(name, field, depth + 1)
        if depth and "note" not in fields and node.get("additionalProperties", not fields):
            other = flattened(root, node.get("additionalProperties"))
            found["note"] = self._value("note", other, depth + 1)
        return found

    def _is_wanted(self, name: str, node: Node, *, is_small: bool, is_alone: bool) -> bool:
        """Whether to give an optional field. One that may name something else is left out."""
        write, word, kind = self.call.write, last_word(name), type_of(node)
        if node.get("readOnly") or node.get("deprecated") or write.action == "delete":
            return False
        if kind == "boolean":
            return not is_drastic(name) and (is_small or "init" in words(name))
        if kind == "object":
            return name in WRAPPERS
        if word in PROSE or is_base64(name, node) or node.get("enum"):
            return word != "title" or write.action != "edit" or self._is_not_key(name)
        thing = named_by(name)
        if word in KEYS and (thing in ("", write.subject) or not self.makers.of(thing, write)):
            is_name = word == "name" and _LINKS.isdisjoint(words(name))
            is_new = write in self.makers or self.wants_new_record or self._is_not_key(name)
            return is_name and is_new
        said = {singular(each) for each in words(name)}
        if said & _LINKS or any(self.makers.of(each, write) for each in said - {write.subject}):
            return is_small and word in _IDS
        has_example = name in self.examples or (examples_of(node) and kind != "array")
        return bool(has_example or ((is_small or is_alone) and word not in _CHOICES))

    def _is_not_key(self, name: str) -> bool:
        """Whether the record keeps its address when this field changes."""
        keys = [self.call.args[each] for each in list(self.call.write.variables)[-1:]]
        ends = (f".{name}", f".{name})", ".name", ".login", ".slug")
        return all(isinstance(k, Reference) and not k.source.endswith(ends) for k in keys)

    def _value(self, name: str, node: Node, depth: int) -> Any:
        self._size += 1
        if depth > MAX_DEPTH or self._size > MAX_VALUES:
            raise Unsuitable("its arguments are too large or too deeply nested")
        if hazard := hazard_in(name, node):
            raise Unsuitable(hazard)
        if type_of(node) == "object":
            return self._object({"properties": {}, "required": []} | node, depth)
        if type_of(node) == "array":
            item, least = flattened(self.call.write.tool.input.source, node.get("items")), 1
            if isinstance(node.get("minItems"), int):
                least = min(max(node["minItems"], 1), MAX_ITEMS)
            return [self._value(name, item, depth + 1) for _ in range(least)]
        if (key := self._reference(name, node)) is not None:
            return _as(node, key)
        return self._scalar(name, node)

    def _reference(self, name: str, node: Node) -> Any:
        """The value of an argument that names a record. None if it names none."""
        write, word, thing = self.call.write, last_word(name), named_by(name)
        if node.get("enum") or type_of(node) == "boolean" or "new" in words(name)[:1]:
            if thing in PEOPLE:
                raise Unsuitable(f"`{name}` names a person")
            return None
        if self.twin and not write.route:
            given = self.twin.given
            found = given.get(singular(plain(name)))
            if found is None and word in KEYS:
                found = self.twin.key(name)
            texts = (each for each in reversed(given.values()) if isinstance(each, str))
            return next(texts, None) if found is None and type_of(node) == "string" else found
        if word in VERSIONS and self.call.uses:
            return self.call.uses[-1].shown(name)
        target = self.call.uses[-1] if write.variables and self.call.uses else None
        is_own_key = word in KEYS and thing in ("", write.subject)
        if is_own_key and write in self.makers:
            return None
        if is_own_key and target:  # An edit must not move its record, unless that is its job.
            stays = word in _IDS or not (self.wants_new_record or self._is_not_key(name))
            return target.key(name) if stays else None
        # The `tags` of a new record are its content, where a `tag` or `tag_ids` would be links.
        is_content = (
            word in PROSE
            or is_base64(name, node)
            or (write in self.makers and not write.route and word == thing != words(name)[-1])
        )
        for maker in () if is_content else self.makers.of(thing or write.subject, write):
            with suppress(Unsuitable):
                record = self._first([maker], is_target=is_own_key)
                self.call.uses.pop()
                if (key := record.key("id" if type_of(node) == "integer" else name)) is not None:
                    self.call.uses.insert(len(self.call.uses) if is_own_key else 0, record)
                    return key
        is_field = write in self.makers or (target and name in target.write.tool.parameters)
        if word in _IDS or (word in PEOPLE and not is_field):
            raise Unsuitable(f"`{name}` must name a record that this plan cannot make")
        return None

    def _scalar(self, name: str, node: Node) -> Any:
        write = self.call.write
        if name in self.examples:
            node = node | {"examples": [self.examples[name], *examples_of(node)]}
        value = self.values.scalar(name, node, is_edit=write not in self.makers)
        if value is None:
            raise Unsuitable(f"no value was found for `{name}`")
        return value


def _as(node: Node, key: Any) -> Any:
    if isinstance(key, Reference) and key.is_number and node.get("type") == "string":
        return replace(key, source=f"str({key.source})", is_number=False)
    return key
