"""Ranks the calls that may read a write back, and those that may reverse it."""

from collections.abc import Iterable
from itertools import chain

from sayso.authoring.conventions.arguments import Sources
from sayso.authoring.conventions.by_name import NameIndex
from sayso.authoring.conventions.by_path import Found, PathIndex
from sayso.authoring.conventions.candidate import Candidate, Relation
from sayso.authoring.conventions.operation import ToolProfile
from sayso.contracts.tool import Tool

MAX_CANDIDATES = 12


class Conventions:
    """For the tools of one agent."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        self._operations = {tool.name: ToolProfile(tool) for tool in tools}
        self._paths = PathIndex(each for each in self._operations.values() if each.route)
        self._names = NameIndex(self._operations.values())
        self._reads: dict[str, list[Candidate]] = {}

    def operation(self, tool: Tool) -> ToolProfile:
        return self._operations[tool.name]

    def reads(self, tool: Tool) -> list[Candidate]:
        """The reads that may show this write, best first. Incomplete calls come last."""
        if tool.name not in self._reads:
            write = self.operation(tool)
            by_path = self._paths.reads(write) if write.route else ()
            sources = Sources(write)
            found = _distinct(chain(by_path, self._names.reads(write)))
            self._reads[tool.name] = _ranked(
                Candidate(read, relation, sources.for_call(read)) for read, relation in found
            )
        return self._reads[tool.name]

    def opposites(self, tool: Tool) -> list[Candidate]:
        """The writes that may reverse this one, best first. Only a trial can show that one does."""
        write, reads = self.operation(tool), self.reads(tool)
        records = [r.operation for r in reads if r.relation == "record" and r.is_complete]
        by_path = self._paths.opposites(write, records) if write.route else ()
        has_before = reads and reads[0].operation in records and not reads[0].uses("result")
        earlier = Sources(write, reads[0].operation if has_before else None)
        return _ranked(
            _opposite(write, other, relation, earlier, reads)
            for other, relation in _distinct(chain(by_path, self._names.opposites(write)))
        )


def _opposite(
    write: ToolProfile,
    other: ToolProfile,
    relation: Relation,
    earlier: Sources,
    reads: list[Candidate],
) -> Candidate:
    sources = earlier if relation in ("restore", "recreate") else Sources(write)
    arguments = sources.for_call(other)
    if relation != "restore" and other.route and other.shape == write.shape:
        # The very argument that says what to remove may be marked as optional.
        both = (name for name in other.values if name in write.values)
        arguments |= {name: (sources.own(name),) for name in both if name not in arguments}
    if relation in ("delete", "reverse"):
        return Candidate(other, relation, arguments)
    keys = set(other.variables if other.route else reads[0].arguments if reads else ())
    values = [name for name in other.values if name not in keys]
    for name in values:
        if (found := earlier.earlier(other, name)) or (other is write and name in arguments):
            arguments[name] = found
    if arguments.keys() <= keys:  # It would bring no value back.
        arguments |= dict.fromkeys(values, ())
    return Candidate(other, relation, arguments)


def _distinct(found: Iterable[tuple[ToolProfile, Relation]]) -> Found:
    seen = set()
    for operation, relation in found:
        if operation not in seen:
            seen.add(operation)
            yield operation, relation


def _ranked(candidates: Iterable[Candidate]) -> list[Candidate]:
    complete, incomplete = list[Candidate](), list[Candidate]()
    for each in candidates:
        (complete if each.is_complete else incomplete).append(each)
        if len(complete) == MAX_CANDIDATES:
            break
    return (complete + incomplete)[:MAX_CANDIDATES]
