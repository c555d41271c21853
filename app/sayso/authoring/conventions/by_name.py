"""Finds the tools whose names relate them to a write."""

from collections import defaultdict
from collections.abc import Iterable

from sayso.authoring.conventions.by_path import Found
from sayso.authoring.conventions.candidate import Relation
from sayso.authoring.conventions.operation import ToolProfile
from sayso.authoring.conventions.vocabulary import opposite_words

MAX_ALIKE = 24
"""How many tools one look-up gives. It keeps the work for a write from growing with the server."""


class NameIndex:
    def __init__(self, operations: Iterable[ToolProfile]) -> None:
        self._reads: list[ToolProfile] = []
        self._reads_with: dict[str, list[ToolProfile]] = defaultdict(list)
        self._about: dict[frozenset[str], list[ToolProfile]] = defaultdict(list)
        self._named: dict[tuple[str, ...], ToolProfile] = {}
        for each in sorted(operations, key=lambda each: len(each.nouns)):
            self._about[each.nouns].append(each)
            if each.tool.is_write:
                self._named[tuple(each.words)] = each
            else:
                self._reads.append(each)
                for term in (*each.nouns, *each.required):
                    self._reads_with[term].append(each)

    def reads(self, write: ToolProfile) -> Found:
        """Those that share the most nouns first, then those that the write's arguments fit."""
        groups = [self._about[write.nouns]]
        groups += (self._reads_with.get(t, []) for t in (*sorted(write.nouns), *write.required))
        if not write.route:
            groups.append(self._reads)  # A small server may have one read for everything.
        alike = (each for group in groups for each in group[:MAX_ALIKE] if not each.tool.is_write)

        def likeness(read: ToolProfile) -> tuple[int, ...]:
            taken = write.tool.parameters.keys() & read.required
            shared, others = len(read.nouns & write.nouns), len(read.nouns - write.nouns)
            return shared, -others, _relation(read, write) == "record", len(taken)

        for read in sorted(dict.fromkeys(alike), key=likeness, reverse=True):
            if not write.route:
                yield read, _relation(read, write)
            elif read.nouns & write.nouns:
                yield read, "related"

    def opposites(self, write: ToolProfile) -> Found:
        for index, word in enumerate(write.words):
            for opposite in opposite_words(word):
                name = (*write.words[:index], opposite, *write.words[index + 1 :])
                if other := self._named.get(name):
                    yield other, "reverse"
        if write.route:
            return
        if write.action == "edit":
            yield write, "restore"
        for other in self._about[write.nouns][:MAX_ALIKE]:
            if other.tool.is_write and (write.action, other.action) == ("create", "delete"):
                yield other, "delete"
            elif other.tool.is_write and (write.action, other.action) == ("delete", "create"):
                yield other, "recreate"


def _relation(read: ToolProfile, write: ToolProfile) -> Relation:
    if read.nouns != write.nouns:
        return "related"
    is_list = read.items_at is not None or not read.required or {"list", "search"} & {*read.words}
    return "list" if is_list else "record"
