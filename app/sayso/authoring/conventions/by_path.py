"""Finds the operations that REST paths relate to a write."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from sayso.authoring.conventions.candidate import Relation
from sayso.authoring.conventions.operation import VARIABLE, Shape, ToolProfile
from sayso.authoring.conventions.vocabulary import opposite_words, stem

MAX_ALIKE = 8
"""How many operations one look-up gives. It keeps a write's cost from growing with the API."""
MAX_SEGMENTS = 16
_MIN_FIELDS = 3  # Fewer do not tell one kind of record from another.

Found = Iterator[tuple[ToolProfile, Relation]]


class PathIndex:
    def __init__(self, operations: Iterable[ToolProfile]) -> None:
        self._at: dict[Shape, list[ToolProfile]] = defaultdict(list)
        self._below: dict[Shape, list[ToolProfile]] = defaultdict(list)
        self._alike: dict[tuple[Shape, Hashable], list[ToolProfile]] = defaultdict(list)
        for each in sorted(operations, key=lambda each: len(each.shape)):
            self._at[each.shape].append(each)
            if not each.tool.is_write:
                fixed = each.shape[:-1] if each.ends_in_variable else each.shape
                self._below[fixed[:-1]].append(each)
                for prefix in _prefixes(each.shape):
                    for trait in _traits(each):
                        self._alike[prefix, (trait, each.ends_in_variable)].append(each)

    def reads(self, write: ToolProfile) -> Found:
        """Nearest first. A read by key comes before a list, which may have pages."""
        shape, subject = write.shape, stem(write.subject)
        if write.method == "POST" and write.action != "edit" and not write.ends_in_variable:
            yield from ((read, "record") for read in self._reads_at((*shape, VARIABLE)))
        here = self._reads_at(shape)
        yield from ((read, "record") for read in here if read.items_at is None)
        for read in self._nearest(write, write.record_fields, by_key=True):
            if read.items_at is None and not _contains(read, write):
                yield read, "record"
        yield from ((read, "list") for read in here)
        for read in self._nearest(write, subject, by_key=True):
            # The same record under another prefix, as /users/{name} is to /admin/users/{name}.
            if read.shape[-2:] == shape[-2:] and read.variables.keys() == write.variables.keys():
                yield read, "record" if read.items_at is None else "list"
        for cut in (1, 2):
            for read in self._reads_at(shape[:-cut]) if len(shape) > cut else ():
                yield read, "parent" if read.items_at is None else "list"
        others = [
            *self._below.get(shape, ())[:MAX_ALIKE],
            *self._nearest(write, subject, by_key=True),
            *self._nearest(write, write.record_fields, by_key=True),
            *self._nearest(write, write.record_fields, by_key=False),
            *self._nearest(write, subject, by_key=False),
        ]
        yield from ((read, "related") for read in others)

    def opposites(self, write: ToolProfile, records: Iterable[ToolProfile]) -> Found:
        """`records` are the reads of the very thing that is written."""
        shape = write.shape
        for word in opposite_words(shape[-1]) if shape else ():
            yield from ((other, "reverse") for other in self._writes_at((*shape[:-1], word)))
        if write.method == "DELETE":
            yield from ((other, "recreate") for other in self._makers(write))
            return
        if write.action == "edit" and not write.takes_only_keys:
            yield write, "restore"
        if write.method != "PATCH":
            yield from ((other, "delete") for other in self._removers(write, records))

    def _makers(self, delete: ToolProfile) -> Iterator[ToolProfile]:
        shape = delete.shape
        if delete.ends_in_variable:
            yield from self._writes_at(shape, "POST")
            yield from self._writes_at(shape, "PUT")
            yield from self._writes_at(shape[:-1], "POST")
        else:
            makers = self._writes_at(shape, "POST", "PUT")
            yield from (each for each in makers if self._mirrors(delete, each))

    def _removers(
        self, write: ToolProfile, records: Iterable[ToolProfile]
    ) -> Iterator[ToolProfile]:
        shape = write.shape
        if write.action != "edit" and not write.ends_in_variable:
            yield from self._writes_at((*shape, VARIABLE), "DELETE")
        if "rename" not in write.words:
            here = self._writes_at(shape, "DELETE")
            yield from (
                each for each in here if write.ends_in_variable or self._mirrors(each, write)
            )
        for read in records if write.action == "create" else ():
            if read.ends_in_variable:
                yield from self._writes_at(read.shape, "DELETE")

    def _mirrors(self, delete: ToolProfile, write: ToolProfile) -> bool:
        """Whether a DELETE on the write's own path removes what it made, and not a whole list."""
        if self._at.get((*delete.shape, VARIABLE)):
            return False
        if not any(read.items_at is not None for read in self._reads_at(delete.shape)):
            return True
        names_them = set(delete.values) <= set(write.values)
        return names_them and not delete.takes_only_keys and write.action != "edit"

    def _reads_at(self, shape: Shape) -> list[ToolProfile]:
        return [each for each in self._at.get(shape, ())[:MAX_ALIKE] if not each.tool.is_write]

    def _writes_at(self, shape: Shape, *methods: str) -> list[ToolProfile]:
        writes = (each for each in self._at.get(shape, ())[:MAX_ALIKE] if each.tool.is_write)
        return [each for each in writes if each.method in (methods or (each.method,))]

    def _nearest(self, write: ToolProfile, trait: Hashable, *, by_key: bool) -> list[ToolProfile]:
        """The reads with this trait that share the longest start with the write's path."""
        found: dict[ToolProfile, None] = {}
        for prefix in _prefixes(write.shape):
            found |= dict.fromkeys(self._alike.get((prefix, (trait, by_key)), ())[:MAX_ALIKE])
        return list(found)[:MAX_ALIKE]


def _contains(read: ToolProfile, write: ToolProfile) -> bool:
    return write.shape[: len(read.shape)] == read.shape


def _prefixes(shape: Shape) -> Iterator[Shape]:
    return (shape[:length] for length in range(min(len(shape), MAX_SEGMENTS), -1, -1))


def _traits(read: ToolProfile) -> Iterator[Hashable]:
    yield stem(read.subject)
    if len(read.record_fields) >= _MIN_FIELDS:
        yield read.record_fields
