"""What streams and long polls have loaded, kept between their steps within one memory budget."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from sayso.core.events import LoggedEvent
from sayso.core.fold import apply, fold
from sayso.core.state import RunState
from sayso.runtime.streams.loader import LoadedJournal
from sayso.views.viewer import Viewer

BUDGET = 24 * 1024 * 1024
"""Bytes of journal, as stored."""


@dataclass(slots=True, repr=False)
class StreamPosition:
    """A journal, and how far one reader has folded it."""

    loaded: LoadedJournal
    reader: Viewer
    run: RunState | None = None

    def advance(self, after: int) -> Iterator[tuple[RunState, LoggedEvent]]:
        """Each event past `after`, with the run as it is just after that event."""
        events = self.loaded.events
        if self.run is None:
            self.run = fold(events[:1])
            if after < 1:
                yield self.run, events[0]
        for logged in events[self.run.seq :]:
            apply(self.run, logged)
            if logged.seq > after:
                yield self.run, logged

    def at_the_end(self) -> RunState:
        for _ in self.advance(0):
            pass
        assert self.run
        return self.run


class StreamCache:
    """Past the budget, the longest unused are dropped. Their readers load the journal again."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, StreamPosition] = {}
        self._size = 0

    def __contains__(self, key: Hashable) -> bool:
        return key in self._kept

    def pop(self, key: Hashable) -> StreamPosition | None:
        if position := self._kept.pop(key, None):
            self._size -= position.loaded.size
        return position

    def keep(self, key: Hashable, position: StreamPosition) -> None:
        while self._kept and self._size + position.loaded.size > BUDGET:
            self.pop(next(iter(self._kept)))
        self._kept[key] = position
        self._size += position.loaded.size
