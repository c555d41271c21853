"""Decides which calls may be made now, and how far evaluation continues past pending ones."""

from collections.abc import Callable, Collection

from sayso.language.eval.results import CallFailed, CallFailure, Results, ToolCall
from sayso.language.limits import EvaluationError
from sayso.language.syntax.tree import MODEL_STEPS, UNDO
from sayso.language.values import SOME_TIME, UNKNOWN, Now, Origin, Value, waiting_for

TimeAfter = Callable[[ToolCall], Now | None]
"""Gives the time at which a write was settled, or None to leave `now` as it is."""


class Halt(Exception):
    """Evaluation cannot continue until more results arrive."""


class CallError(Exception):
    def __init__(self, end: CallFailed) -> None:
        self.end = end


class ResultLost(EvaluationError):
    def __init__(self) -> None:
        hint = "Read the state again instead of using the write's result."
        super().__init__("The plan needs a result that was lost.", "result_lost", hint)


def result_of(*steps: str) -> Value:
    return Value(UNKNOWN, Origin(frozenset(steps)))


class ReadSchedule:
    """Requests every call as soon as its arguments are known. Used for a single expression."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self.pending: list[ToolCall] = []
        self.now: Now | None = None
        """The plan's new `now`, once evaluation has passed a write."""

    def make(self, call: ToolCall) -> Value | None:
        """The call's result, or None if it has none yet."""
        if missing := [value for value in call.args.values() if not value.known]:
            self.defer([call.step], waiting_for(*missing))
            return None
        result = self._results(call)
        if isinstance(result, CallFailure):
            raise CallError(CallFailed(call, result))
        if result is None:
            self.pending.append(call)
        return result

    def defer(self, steps: Collection[str], until: Value) -> None:
        """Record calls that can be neither made nor ruled out until a value is known."""

    def is_write(self, tool: str) -> bool:
        return tool == UNDO


class Schedule(ReadSchedule):
    """Reads run concurrently. A write runs alone, after everything before it has finished."""

    def __init__(
        self, results: Results, is_write: Callable[[str], bool], time_after: TimeAfter
    ) -> None:
        super().__init__(results)
        self._is_write, self._time_after = is_write, time_after
        self._blocked: set[str] = set()

    def is_write(self, tool: str) -> bool:
        return tool == UNDO or (tool not in MODEL_STEPS and self._is_write(tool))

    def make(self, call: ToolCall) -> Value | None:
        write = self.is_write(call.tool)
        if write and self.pending:
            raise Halt
        result = super().make(call)
        if write and result is None:
            raise Halt
        if write:
            self.now = self._time_after(call)
        return result

    def defer(self, steps: Collection[str], until: Value) -> None:
        if not self.pending:
            raise ResultLost
        # Stop at a call that waits for another waiting call. This keeps a long chain of calls
        # linear: walking all of it after each result would be quadratic.
        if not self._blocked.isdisjoint(until.origin.steps):
            raise Halt
        self._blocked.update(steps)


class WriteCollector(Schedule):
    """Collects the upcoming writes. A write may change any later read, so those stay unknown."""

    def __init__(
        self, results: Results, is_write: Callable[[str], bool], time_after: TimeAfter
    ) -> None:
        super().__init__(results, is_write, time_after)
        self.writes: list[ToolCall] = []

    def make(self, call: ToolCall) -> Value | None:
        write = self.is_write(call.tool)
        result = None
        if not self.writes and not (write and self.pending):
            result = ReadSchedule.make(self, call)
        if write and result is None:
            self.writes.append(call)
            self.pending.append(call)
        if write:
            self.now = SOME_TIME if result is None else self._time_after(call)
        return result

    def defer(self, steps: Collection[str], until: Value) -> None:
        if not self.pending:
            raise ResultLost


class NoCalls(ReadSchedule):
    """Leaves every result unknown. The checker evaluates with this."""

    def __init__(self) -> None:
        super().__init__(lambda call: None)
        self.count = 0

    def make(self, call: ToolCall) -> None:
        self.count += 1

    def is_write(self, tool: str) -> bool:
        return False
