"""Reading a long text in overlapping parts."""

from collections.abc import Iterator
from typing import NamedTuple


class Window(NamedTuple):
    start: int
    end: int
    own: range
    """This window reports the matches that start in this range. The rest of it is context."""


def windows(length: int, size: int, margin: int) -> Iterator[Window]:
    for start in range(0, length, size):
        yield Window(max(0, start - margin), start + size + margin, range(start, start + size))
