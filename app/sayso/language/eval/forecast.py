"""Guesses the writes of the loops ahead, so that a person can be asked about them all at once.

Unlike `look_ahead`, it makes a loop's later reads early, and supposes that each write goes well.
So it proves nothing: the plan may come to make other writes, or these with other arguments.
"""

from collections.abc import Callable, Collection

from sayso.language.eval.expressions import Env
from sayso.language.eval.results import CallFailed, CallFailure, Results, ToolCall
from sayso.language.eval.scheduling import CallError, TimeAfter, WriteCollector
from sayso.language.eval.statements import Block, Cursor, StatementRunner, rest_of_iteration
from sayso.language.syntax import tree
from sayso.language.values import Value, origin_of

MAX_SOURCES = 4
"""A read that is built from more early reads than this is not made. A chain costs a walk a link."""


def forecast(
    cursor: Cursor,
    results: Results,
    read_early: Results,
    is_write: Callable[[str], bool],
    time_after: TimeAfter,
) -> list[ToolCall]:
    """List the writes that have no result yet. `read_early` answers the reads between them."""
    schedule = _EarlyReads(results, read_early, is_write, time_after)
    _Forecaster(cursor, schedule).run()
    return schedule.writes


class _EarlyReads(WriteCollector):
    def __init__(
        self,
        results: Results,
        read_early: Results,
        is_write: Callable[[str], bool],
        time_after: TimeAfter,
    ) -> None:
        super().__init__(results, is_write, time_after)
        self._read_early = read_early
        self._early: set[str] = set()
        self.written: set[str] = set()

    def make(self, call: ToolCall) -> Value | None:
        if self.is_write(call.tool):
            self.written.add(call.step)
        elif self.writes and call.in_loop and self._may_read(call):
            self._early.add(call.step)
            result = self._read_early(call)
            if isinstance(result, CallFailure) and result.answered and call.attempted:
                raise CallError(CallFailed(call, result))
            return result if isinstance(result, Value) else None
        return super().make(call)

    def _may_read(self, call: ToolCall) -> bool:
        args = call.args.values()
        is_ready = call.tool not in tree.MODEL_STEPS and all(value.known for value in args)
        return is_ready and len(self._early & origin_of(args).steps) <= MAX_SOURCES


class _Forecaster(StatementRunner):
    _calls: _EarlyReads

    def _skip_undecided(
        self, statement: tree.If | tree.For, on: Value, after: Block, env: Env
    ) -> None:
        """Past a test of a write's result, takes the way that writes. Otherwise takes neither."""
        if not env.indexes:
            return super()._skip_undecided(statement, on, after, env)
        is_about_a_write = not self._calls.written.isdisjoint(on.origin.steps)
        if is_about_a_write and isinstance(statement, tree.If):
            ways = [way for way in (statement.then, statement.otherwise) if self._writes(way)]
            if len(ways) == 1 and not any(each.early_exits for each in ways[0]):
                self._frame = Block(ways[0], 0, env.indexes, after)
                return None
        if statement.early_exits and not is_about_a_write:
            self._frame = rest_of_iteration(after)[1]
        forgotten = self._interpreter.skip(statement.statements, on, env)
        return self._assign(dict.fromkeys(statement.assigns, forgotten))

    def _undecided(self, on: Value, may_exit: bool = False) -> None:
        """A `check` in a loop is taken to pass."""
        if not (isinstance(self._frame, Block) and self._frame.indexes):
            super()._undecided(on, may_exit)

    def _writes(self, statements: Collection[tree.Statement]) -> bool:
        return any(self._calls.is_write(call.tool) for each in statements for call in each.calls)
