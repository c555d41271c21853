"""The order of calls: which may be made now, and how far to look beyond those that are not."""

from collections.abc import Callable, Collection

from sayso.language.eval.results import CallFailed, CallFailure, Results, ToolCall
from sayso.language.limits import EvaluationError
from sayso.language.syntax.tree import READERS, UNDO
from sayso.language.values import UNKNOWN, Origin, Value, waiting_for


class Halt(Exception):
    """Nothing further can be said until more is known."""


class Failed(Exception):
    def __init__(self, end: CallFailed) -> None:
        self.end = end


class Lost(EvaluationError):
    def __init__(self) -> None:
        hint = "Read the state again instead of using the write's result."
        super().__init__("The plan needs a result that was lost.", "result_lost", hint)


def result_of(*steps: str) -> Value:
    return Value(UNKNOWN, Origin(frozenset(steps)))


class ReadSchedule:
    """Every call whose arguments are known is asked for at once. Enough for one expression."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self.pending: list[ToolCall] = []

    def make(self, call: ToolCall) -> Value | None:
        """The call's result, or None if it has none yet."""
        if missing := [value for value in call.args.values() if not value.known]:
            self.defer([call.step], waiting_for(*missing))
            return None
        result = self._results(call)
        if isinstance(result, CallFailure):
            raise Failed(CallFailed(call, result))
        if result is None:
            self.pending.append(call)
        return result

    def defer(self, steps: Collection[str], until: Value) -> None:
        """Note calls that cannot be made, or ruled out, until a value is known."""

    def is_write(self, tool: str) -> bool:
        return tool == UNDO


class Schedule(ReadSchedule):
    """Reads run side by side; a write runs alone, after everything before it."""

    def __init__(self, results: Results, is_write: Callable[[str], bool]) -> None:
        super().__init__(results)
        self._is_write = is_write
        self._blocked: set[str] = set()

    def is_write(self, tool: str) -> bool:
        return tool == UNDO or (tool not in READERS and self._is_write(tool))

    def make(self, call: ToolCall) -> Value | None:
        write = self.is_write(call.tool)
        if write and self.pending:
            raise Halt
        result = super().make(call)
        if write and result is None:
            raise Halt
        return result

    def defer(self, steps: Collection[str], until: Value) -> None:
        if not self.pending:
            raise Lost
        # Following a chain to its end after each result would take quadratic time.
        if not self._blocked.isdisjoint(until.origin.steps):
            raise Halt
        self._blocked.update(steps)


class Forecast(Schedule):
    """Lists the writes to come. A write may change any later read, so those stay unknown."""

    def __init__(self, results: Results, is_write: Callable[[str], bool]) -> None:
        super().__init__(results, is_write)
        self.writes: list[ToolCall] = []

    def make(self, call: ToolCall) -> Value | None:
        write = self.is_write(call.tool)
        result = None
        if not self.writes and not (write and self.pending):
            result = ReadSchedule.make(self, call)
        if write and result is None:
            self.writes.append(call)
            self.pending.append(call)
        return result

    def defer(self, steps: Collection[str], until: Value) -> None:
        if not self.pending:
            raise Lost
