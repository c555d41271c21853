"""Orders the example calls: creates before what needs them, then edits, then deletes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from sayso.authoring.conventions.operation import VARIABLE, ToolProfile
from sayso.authoring.conventions.vocabulary import word_set
from sayso.authoring.propose.arguments import VERSIONS, ArgumentChooser
from sayso.authoring.propose.hazards import Unsuitable, hazard_of
from sayso.authoring.propose.makers import Makers
from sayso.authoring.propose.records import ExampleCall, Reference
from sayso.authoring.propose.values import KEYS, Values, last_word
from sayso.contracts.tool import Tool
from sayso.language.syntax.parser import identifier

MAX_CHAIN = 12
"""How many records may depend on one another in a row."""

_DISPLACING = word_set("rename move transfer archive")
_REVERSING = word_set("close disable deactivate stop pause reject revoke")

ModelExamples = Mapping[str, Mapping[str, Any]]  # By tool, then by field.


class Examples:
    """For one agent. `names` counts the variables of the whole plan."""

    def __init__(
        self, tools: Iterable[Tool], values: Values, examples: ModelExamples, names: Counter[str]
    ) -> None:
        operations = [ToolProfile(tool) for tool in tools if tool.definition and not tool.changed]
        self._writes = [each for each in operations if each.tool.is_write]
        self._makers, self._values, self._examples = Makers(operations), values, examples
        self._names = names
        self._calls: list[ExampleCall] = []  # All but the deletes, in order.
        self._first: dict[ToolProfile, ExampleCall] = {}
        self._making: list[ToolProfile] = []
        self._deletes: list[ExampleCall] = []
        self._removed: set[ExampleCall] = set()

    def calls(self, wanted: Sequence[Tool]) -> list[ExampleCall]:
        """Examples of these writes, with the creates that they need and deletes to tidy up."""
        names = {tool.name for tool in wanted}
        writes = sorted((w for w in self._writes if w.tool.name in names), key=self._stage)
        for write in writes:
            if write not in self._first:
                self._example(write)
        self._tidy()
        # A record goes before the one that it was made in, and after what was done to it.
        position = {call: index for index, call in enumerate(self._calls)}
        self._deletes.sort(key=lambda c: (-max(map(position.__getitem__, c.uses)), self._ends(c)))
        return [*self._calls, *self._deletes, *(c for c in self._first.values() if c.left_out)]

    def _stage(self, write: ToolProfile) -> tuple[bool, bool, bool]:
        is_reversal = any(word.startswith("un") or word in _REVERSING for word in write.words)
        return write.action == "delete", write not in self._makers, is_reversal

    def _record(self, maker: ToolProfile, is_new: bool) -> ExampleCall:
        if maker in self._making or len(self._making) > MAX_CHAIN:
            raise Unsuitable("it needs a record that needs it")
        first = self._first.get(maker)
        call = self._example(maker) if first is None or (is_new and not first.left_out) else first
        if call.left_out:
            raise Unsuitable(call.left_out)
        return call

    def _example(self, write: ToolProfile) -> ExampleCall:
        # A record that has moved, or has a newer version, is of no use to later calls.
        uses_it_up = not _DISPLACING.isdisjoint(write.words) or (
            write.action == "edit" and any(last_word(n) in VERSIONS for n in write.required)
        )
        call = self._filled(write, on_new_record=uses_it_up and write not in self._makers)
        if not call.left_out and self._ends(call) and call.uses[-1] in self._removed:
            call = self._filled(write, on_new_record=True)
        self._first.setdefault(write, call)
        if call.left_out:
            return call
        if write.action == "delete":
            self._deletes.append(call)
            if self._ends(call):
                self._removed.add(call.uses[-1])
            else:
                self._give_it_something_to_delete(write)
            return call
        if write in self._makers:
            subject = identifier(write.subject or "record")
            self._names[subject] += 1
            call.variable = f"{subject}_{self._names[subject]}"
        elif "rename" in write.words:
            named = [value for n, value in call.args.items() if last_word(n).endswith("name")]
            call.uses[-1].new_name = next(reversed(named), None)
        self._calls.append(call)
        return call

    def _filled(self, write: ToolProfile, *, on_new_record: bool) -> ExampleCall:
        call = ExampleCall(write, left_out=hazard_of(write))
        # What a hazardous write would need is not made for it.
        record = _no_record if call.left_out else self._record
        examples = self._examples.get(write.tool.name, {})
        arguments = ArgumentChooser(
            call, self._makers, record, self._values, examples, on_new_record
        )
        if write.method == "DELETE":
            twins = (c for c in self._calls if c.write.shape == write.shape and c.write.route)
            arguments.twin = next(twins, None)
        self._making.append(write)
        count = len(self._calls)
        try:
            arguments.fill()
        except Unsuitable as reason:
            call.left_out = call.left_out or str(reason)
        finally:
            self._making.pop()
        if not (call.left_out or self._is_aimed(call)):
            call.left_out = "it cannot be aimed at this plan's own records"
        if call.left_out:  # Nothing needs a record that was made for this call alone.
            self._calls[count:] = [c for c in self._calls[count:] if self._first[c.write] is c]
        return call

    def _is_aimed(self, call: ExampleCall) -> bool:
        """Whether it adds a record, or names one by a key that only this plan's can have."""
        write = call.write
        is_maker = write in self._makers
        if is_maker and not write.variables and (write.route or write.action == "create"):
            return True
        names = write.variables or [n for n in call.args if is_maker and last_word(n) in KEYS]
        keys = ExampleCall(write, {n: call.args[n] for n in names or call.args}).given.values()
        is_own = any(isinstance(key, Reference) or key in self._values.unique for key in keys)
        taken = {each for record in call.uses for each in record.given.values()}
        is_linked = write.variables or any(isinstance(k, Reference) or k in taken for k in keys)
        return is_own and (is_maker or bool(call.uses and is_linked))

    def _give_it_something_to_delete(self, delete: ToolProfile) -> None:
        """For a write that empties a list inside one of the plan's records."""
        item = (*delete.shape, VARIABLE)
        has_items = any(w.shape == item and w.method == "DELETE" for w in self._writes)
        for maker in self._makers.at(delete.shape)[:1] if has_items else ():
            with suppress(Unsuitable):
                self._removed.add(self._record(maker, True))

    def _tidy(self) -> None:
        """Deletes each record that would be left, unless it goes with the one that it is in."""
        deletes = [w for w in self._writes if w.action == "delete" and not hazard_of(w)]
        for record in [call for call in self._calls if call.variable]:
            parents = record.uses if record.write.variables else []
            is_inside = any(parent in self._removed for parent in parents)
            is_top_level = bool(record.write.variables) and any(
                not other.variables for other in self._makers.of(record.write.subject, record.write)
            )
            if record in self._removed:
                continue
            alike = (w for w in deletes if w.subject == record.write.subject)
            found = (self._delete_of(record, write) for write in alike)
            if (is_top_level or not is_inside) and (call := next(filter(None, found), None)):
                self._deletes.append(call)
                self._removed.add(record)
            elif is_inside:
                self._removed.add(record)

    def _delete_of(self, record: ExampleCall, delete: ToolProfile) -> ExampleCall | None:
        def existing(maker: ToolProfile, _: bool) -> ExampleCall:
            is_it = maker is record.write or (
                maker.record_fields and maker.record_fields == record.write.record_fields
            )
            found = record if is_it else self._first.get(maker)
            return found if found and not found.left_out else _no_record(maker, False)

        call = ExampleCall(delete)
        with suppress(Unsuitable):
            ArgumentChooser(call, self._makers, existing, self._values, {}).fill()
            if call.uses[-1:] == [record] and self._is_aimed(call) and self._ends(call):
                return call
        return None

    def _ends(self, call: ExampleCall) -> bool:
        """Whether it deletes its last record, and not just a part of it or a link to it."""
        write = call.write
        if write.action != "delete" or not write.variables:
            return write.action == "delete"
        links = (w for w in self._writes if w.method == "PUT" and w.shape == write.shape)
        is_link = any(w.takes_only_keys and w not in self._makers for w in links)
        return write.ends_in_variable and not is_link


def _no_record(maker: ToolProfile, _: bool) -> ExampleCall:
    raise Unsuitable(f"it needs {maker.tool.name}")
