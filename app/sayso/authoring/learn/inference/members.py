"""Matches the elements `e` of a list argument with the members `x` of a list in a record."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sayso.authoring.conventions.operation import ToolProfile
from sayso.authoring.learn import data
from sayso.authoring.learn.data import Keys
from sayso.authoring.learn.inference.comparisons import equalities, fields_showing

MAX_MEMBERS = 500
_SAME = "x == e"


@dataclass(frozen=True)
class Members:
    argument: Keys
    at: Keys
    records: Sequence[Any]  # Examples, which tell whether the list may be missing.
    tests: dict[Keys, str]  # A part of an element -> the condition that a member shows it.
    is_copy: bool = False  # Each element is a member, as a whole.
    shown_as: Keys = ()  # For scalar elements, the field of a member that holds one.

    @property
    def covers(self) -> frozenset[Keys]:
        return frozenset((*self.argument, *keys) for keys in [()] * self.is_copy or self.tests)

    @property
    def elements(self) -> str:
        return data.field("args", self.argument)

    def within(self, record: str) -> str:
        return data.items(record, self.at, self.records)

    def all_in(self, record: str, *, paged: bool = False) -> str:
        test = _SAME if self.is_copy else " and ".join(self.tests.values())
        listed = self.within(record)
        if paged:  # What is not on this page may be on another, so then it has no value.
            found = f"{listed} and next(True for x in {listed} if {test})"
        else:
            found = f"e in {listed}" if test == _SAME else f"any({test} for x in {listed})"
        return f"all({found} for e in {self.elements})"

    def any_in(self, record: str, parts: Collection[Keys] | None = None) -> str:
        """Whether any element, or anything in its lists, is there. `parts` alone identify one."""
        return f"any({self._loose(parts)} {self._loops(record)})"

    def no_others(self, record: str) -> str:
        return f"len({self.within(record)}) <= len({self.elements})"

    def removed(self, record: str, *, paged: bool) -> str:
        gone = f"{self.any_in('before')} and not {self.any_in(record)}"
        if not paged:
            return gone
        shorter = f"len({self.within(record)}) < len({self.within('before')})"
        return f"({gone} and {shorter}) or next(False {self._loops(record)} if {self._loose()})"

    def were_lost(self, before: Any, after: Any) -> bool:
        """Whether the write removed members, and so replaces the list."""
        old, new = (data.get(each, self.at) or [] for each in (before, after))
        if not (isinstance(old, list) and isinstance(new, list)) or self.tests.keys() != {()}:
            return False
        kept = [data.get(member, self.shown_as) for member in new]
        return any(data.get(member, self.shown_as) not in kept for member in old)

    def _loops(self, record: str) -> str:
        return f"for e in {self.elements} for x in {self.within(record)}"

    def _loose(self, parts: Collection[Keys] | None = None) -> str:
        tests = [test for keys, test in self.tests.items() if parts is None or keys in parts]
        return " and ".join(
            "any" + test.removeprefix("all") if test.startswith("all(c in") else test
            for test in tests or self.tests.values()
        )


def members_of(
    write: ToolProfile, argument: Keys, args: dict[str, Any], record: Any, records: Sequence[Any]
) -> Iterator[Members]:
    """A match for each list in the record that has a member like the argument's first element."""
    elements = data.get(args, argument)
    places = sorted(data.lists(record), key=lambda each: -data.likeness(argument[-1], each[0]))
    for at, members in places if elements else ():
        element, members = elements[0], members[:MAX_MEMBERS]
        if isinstance(element, dict):
            found = (_object_tests(write, argument, element, member, at) for member in members)
            for tests in sorted(filter(None, found), key=len, reverse=True)[:1]:
                yield from (Members(argument, at, records, *each) for each in _forms(tests))
        else:
            for member in members:
                for keys, test in _scalar_tests(write, argument, element, member, at):
                    yield Members(argument, at, records, {(): test}, shown_as=keys)


def _forms(tests: dict[Keys, str]) -> Iterator[tuple[dict[Keys, str], bool]]:
    """All the tests, and then all but one, in case the server normalises that part."""
    parts = {keys: test for keys, test in tests.items() if keys}
    if whole := tests.get(()):
        yield (parts, True) if whole == _SAME and parts else ({(): whole}, False)
    yield from [(parts, False)] if parts else ()
    for left_out in parts if len(parts) > 1 else ():
        yield {keys: test for keys, test in parts.items() if keys != left_out}, False


def _element_path(write: ToolProfile, argument: Keys) -> tuple[str | int, ...]:
    return (write.tool.server_name(argument[0]), *argument[1:], 0)


def _scalar_tests(
    write: ToolProfile, argument: Keys, element: Any, member: Any, at: Keys
) -> Iterator[tuple[Keys, str]]:
    path = _element_path(write, argument)
    is_untyped = len(write.tool.input.types_at(path)) != 1
    for keys in fields_showing(argument[-1], element, member, at, is_key=not at)[:2]:
        if is_untyped and keys in (("id",), ("name",)) and {"id", "name"} <= member.keys():
            yield keys, "e in [x.id, x.name]"  # The schema allows either.
        found = data.get(member, keys)
        for test in equalities(argument[-1], element, found, data.field("x", keys), "e"):
            yield keys, test


def _object_tests(
    write: ToolProfile, argument: Keys, element: dict[str, Any], member: Any, at: Keys
) -> dict[Keys, str]:
    schema, path = write.tool.input, _element_path(write, argument)
    required, tests = schema.required_at(path), dict[Keys, str]()
    if not isinstance(member, dict):
        return tests
    if schema.is_open_at(path) and all(member.get(k) == v for k, v in element.items()):
        tests[()] = "all(x.get(k) == v for k, v in e.items())"
    elif member == element and required == schema.fields_at(path):
        tests[()] = _SAME
    for name, value in element.items():
        if test := _part_test(name, value, member, at):
            optional = f"(e.get({data.quoted(name)}) is None or {test})"
            tests[name,] = test if name in required else optional
    return tests


def _part_test(name: str, value: Any, member: dict[str, Any], at: Keys) -> str | None:
    source = data.field("e", (name,))
    if isinstance(value, list):
        holders = (k for k, part in data.lists(member) if value and all(c in part for c in value))
        return next((f"all(c in {data.field('x', k)} for c in {source})" for k in holders), None)
    if isinstance(value, dict):
        return f"{data.field('x', (name,))} == {source}" if member.get(name) == value else None
    for keys in fields_showing(name, value, member, at)[:1]:
        found = data.get(member, keys)
        return next(equalities(name, value, found, data.field("x", keys), source), None)
    return None
