"""A journal as stretches of work: each begins with one event and ends with another, or the same."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from sayso.core import events as e
from sayso.core.state import RunState


@dataclass(slots=True)
class Interval:
    opened: e.LoggedEvent
    closed: e.LoggedEvent
    began: float
    within: int | None
    """Where the stretch around it opened. None for the run itself."""

    @property
    def seconds(self) -> float:
        return self.closed.at - self.began


def ended_by(run: RunState, events: Sequence[e.LoggedEvent]) -> list[Interval]:
    """The stretches that these events end, whichever process saw them begin."""
    if not isinstance(timeline := run.memo.timeline, _Timeline):
        timeline = run.memo.timeline = _Timeline()
    for earlier in run.journal[timeline.seq : events[0].seq - 1]:
        timeline.follow(earlier)
    return [stretch for logged in events for stretch in timeline.follow(logged)]


class _Timeline:
    def __init__(self) -> None:
        self.seq = 0
        self._at = 0.0
        self._open: dict[str, Interval] = {}
        self._flying: dict[str, Interval] = {}
        self._plan: int | None = None
        self._looking_since: float | None = None

    def follow(self, logged: e.LoggedEvent) -> list[Interval]:
        ended = self._ended(logged)
        self.seq, self._at = logged.seq, logged.at
        return ended

    def _ended(self, logged: e.LoggedEvent) -> list[Interval]:
        match event := logged.event:
            case e.Called() | e.Prompted():
                self._flying[event.id] = self._stretch(logged)
                looks = getattr(event, "purpose", "") == "after"
                self._looking_since = self._looking_since or (logged.at if looks else None)
            case e.Answered() | e.Replied():
                return _close(self._flying, logged, event.id)
            case e.Started():
                self._open["run"] = self._stretch(logged)
            case e.Planned():
                self._plan = logged.seq
                return [self._stretch(logged, since=self._at)]
            case e.Verified():
                return [Interval(logged, logged, logged.at, self._plan)]
            case e.Intended():
                self._open["write"], self._looking_since = self._stretch(logged), None
            case e.ReadBack():
                since, self._looking_since = self._looking_since, None
                return [self._stretch(logged, since)]
            case e.Waiting():
                ended = _close(self._open, logged, "wait")
                self._open["wait"] = self._stretch(logged)
                return ended
            case e.Decided():
                return _close(self._open, logged, "wait")
            case e.Settled() | e.Withdrawn():
                return _close(self._open, logged, "wait", "write")
            case e.Resumed(interrupted=True):
                self._looking_since = None
                return [*_close(self._flying, logged, *self._flying), self._stretch(logged)]
            case e.Completed():
                cut_off = _close(self._flying, logged, *self._flying)
                return cut_off + _close(self._open, logged, "wait", "write", "run")
            case e.Recovered() | e.Critiqued() | e.Checked(status="FAIL" | "UNKNOWN"):
                gives_up = getattr(event, "action", "") in ("stop", "undo")
                ended = _close(self._open, logged, "wait") if gives_up else []
                return [*ended, self._stretch(logged)]
        return []

    def _stretch(self, logged: e.LoggedEvent, since: float | None = None) -> Interval:
        around = self._open.get("write") or self._open.get("run")
        return Interval(logged, logged, since or logged.at, around.opened.seq if around else None)


def _close(stretches: dict[str, Interval], closed: e.LoggedEvent, *names: str) -> list[Interval]:
    ended = [stretches.pop(name) for name in names if name in stretches]
    for stretch in ended:
        stretch.closed = closed
    return ended


def ending(wait: Interval) -> str:
    """A person's decision, `settled` by a late read-back, or the class of failure that ended it."""
    match event := wait.closed.event:
        case e.Decided():
            return event.action
        case e.Recovered():
            return event.failure_class.value
    return "settled" if isinstance(event, e.Settled) else "superseded"


def verdict_of(write: Interval) -> str | None:
    """None for a write that was withdrawn. One that its run left in doubt is unknown."""
    if isinstance(event := write.closed.event, e.Settled):
        return event.verdict
    return None if isinstance(event, e.Withdrawn) else "UNKNOWN"


def handoffs(run: RunState) -> int:
    """How often the work went from one role to another. The coordinator only passes it on."""
    roles = [role for logged in run.journal if (role := logged.event.role) != e.Event.role]
    return sum(one != other for one, other in pairwise(roles))
