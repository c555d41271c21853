"""Runs statements from a cursor, exactly while all is known, and then as far as it can see."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sayso.language.builtins import operators as op
from sayso.language.builtins.formatting import as_text
from sayso.language.builtins.memory import EMPTY, remembering
from sayso.language.builtins.table import builtin_of
from sayso.language.eval.expressions import Interpreter, Place, bind
from sayso.language.eval.results import (
    Answer,
    Ask,
    CheckFailed,
    End,
    EvaluationFailed,
    Explain,
    Refuse,
    Replan,
)
from sayso.language.eval.scheduling import Failed, Halt, Lost, ReadSchedule
from sayso.language.limits import FUEL, NODE_COST, EvaluationError, Fuel, TooLarge
from sayso.language.syntax import tree
from sayso.language.values import UNKNOWN, Value, truthy, waiting_for


class Block(NamedTuple):
    """The statements that are left of a block, and what comes after them."""

    statements: tuple[tree.Statement, ...]
    position: int = 0
    indexes: str = ""
    outer: Frame | None = None


class Loop(NamedTuple):
    """The turns that are left of a loop, and what comes after them."""

    statement: tree.For
    items: Sequence[Value]
    position: int
    outer: Block


Frame = Block | Loop
_ENDS: Mapping[str, Callable[[Value], End]] = {"ask": Ask, "refuse": Refuse, "replan": Replan}


class Cursor(NamedTuple):
    """A point in a plan before which every call has settled. A cache: never stored."""

    frame: Frame | None
    scope: Mapping[str, Value]
    fuel: int = FUEL
    held: tuple[str, ...] = ()
    remembered: Mapping[str, Value] = {}
    hides_memory: bool = False
    """Whether the plan has made `memory` a variable of its own, which `remember` leaves alone."""


class StatementRunner:
    def __init__(self, cursor: Cursor, calls: ReadSchedule) -> None:
        self._calls = calls
        self._frame = cursor.frame
        self._scope = dict(cursor.scope)
        self._fuel = Fuel(cursor.fuel)
        self._held = list(cursor.held)
        self._remembered = dict(cursor.remembered)
        self._hides_memory = cursor.hides_memory
        self._interpreter = Interpreter(self._scope, calls, self._fuel)
        self._line = 1
        # The start of the last statement that began with nothing pending.
        self._mark = (cursor.frame, cursor.fuel, cursor.hides_memory)
        self._marked_scope = self._scope

    @property
    def cursor(self) -> Cursor:
        frame, fuel, hides_memory = self._mark
        held, remembered = tuple(self._held), dict(self._remembered)
        return Cursor(frame, self._marked_scope, fuel, held, remembered, hides_memory)

    def run(self) -> End | None:
        """The end that the plan comes to, unless a pending call fails; None if out of sight."""
        try:
            while True:
                if not self._calls.pending:
                    self._mark = (self._frame, self._fuel.left, self._hides_memory)
                if self._frame is None:
                    return Answer(None, None)
                if end := self._step(self._frame):
                    return end
        except Halt:
            return None
        except Failed as failed:
            return failed.end
        except EvaluationError as error:
            return EvaluationFailed(error.code, error.message, error.line or self._line, error.hint)

    def _step(self, frame: Frame) -> End | None:
        self._fuel.spend(NODE_COST)
        if isinstance(frame, Loop):
            self._turn(frame)
            return None
        statements, position, indexes, outer = frame
        if position == len(statements):
            self._frame = outer
            return None
        self._frame = after = Block(statements, position + 1, indexes, outer)
        self._line = statements[position].line
        return self._execute(statements[position], after, Place({}, indexes))

    def _turn(self, loop: Loop) -> None:
        statement, items, position, outer = loop
        if position == len(items):
            self._frame = outer
            return
        self._line = statement.line
        self._bind(statement.target, items[position])
        rest = Loop(statement, items, position + 1, outer)
        self._frame = Block(statement.body, 0, f"{outer.indexes}[{position}]", rest)

    def _bind(self, target: tree.Target, value: Value) -> None:
        self._assign(bind(self._fuel, target, value))
        self._hides_memory |= tree.MEMORY in target.names

    def _assign(self, names: Mapping[str, Value]) -> None:
        """Every statement assigns last, so until now the scope is as it was at the mark."""
        if self._calls.pending and self._marked_scope is self._scope:
            self._marked_scope = dict(self._scope)
        self._scope.update(names)

    def _execute(self, statement: tree.Statement, after: Block, at: Place) -> End | None:
        value = self._interpreter.value
        match statement:
            case tree.Assign():
                self._bind(statement.target, value(statement.value, at))
            case tree.Update():
                self._assign({statement.source.name: self._updated(statement, at)})
            case tree.Do():
                value(statement.value, at)
            case tree.If():
                if (condition := value(statement.condition, at)).data is UNKNOWN:
                    self._look_past(statement, condition, after, at)
                else:
                    branch = statement.then if truthy(condition) else statement.otherwise
                    self._frame = Block(branch, 0, at.indexes, after)
            case tree.For():
                if (source := value(statement.source, at)).data is UNKNOWN:
                    self._look_past(statement, source, after, at)
                else:
                    self._frame = Loop(statement, op.items_of(self._fuel, source), 0, after)
            case tree.Jump():
                loop = _rest_of_turn(after)[1]
                self._frame = loop if statement.kind == "continue" else loop.outer
            case tree.Remember():
                self._remember({name: value(node, at) for name, node in statement.values})
            case tree.Check():
                return self._check(statement, at)
            case tree.Exit():
                return self._exit(statement.call, at)
        return None

    def _updated(self, update: tree.Update, at: Place) -> Value:
        value, fuel = self._interpreter.value, self._fuel
        source = value(update.source, at)
        if update.key is None:
            return op.updated(fuel, source, update.operator, value(update.value, at))
        if update.operator == "=":  # As in Python, the right side comes first.
            item, key = value(update.value, at), value(update.key, at)
        else:
            key = value(update.key, at)
            current = op.index(fuel, source, key)
            item = op.updated(fuel, current, update.operator, value(update.value, at))
        return op.with_item(fuel, source, key, item)

    def _remember(self, changes: Mapping[str, Value]) -> None:
        if not all(value.known for value in changes.values()):
            self._calls.defer((), waiting_for(*changes.values()))
        if not self._hides_memory:
            memory = self._scope.get(tree.MEMORY, EMPTY)
            self._assign({tree.MEMORY: remembering(self._fuel, memory, changes)})
        if not self._calls.pending:
            self._remembered.update(changes)

    def _look_past(self, statement: tree.If | tree.For, on: Value, after: Block, at: Place) -> None:
        """Forget what an undecided statement assigns and go on, if it cannot write or exit."""
        inside = statement.body if isinstance(statement, tree.For) else statement.branches
        skipped: list[tree.Statement] = [statement]
        if statement.leaves & {"break", "continue"}:
            blocks, loop = _rest_of_turn(after)
            rest = [s for block in blocks for s in block.statements[block.position :]]
            skipped, inside, self._frame = [statement, *rest], (*inside, *rest), loop
            if any("break" in s.leaves for s in skipped):
                skipped, self._frame = [statement, loop.statement], loop.outer
        self._fuel.spend(sum(NODE_COST + len(s.assigns) + len(s.calls) for s in skipped))
        leaves = frozenset().union(*(s.leaves for s in skipped)) - {"continue"}
        if leaves or any(self._calls.is_write(call.tool) for s in skipped for call in s.calls):
            self._undecided(on, may_exit="exit" in leaves)
        elif any(s.remembers for s in skipped):
            self._calls.defer((), on)
        forgotten = self._interpreter.skip(inside, on, at)
        self._assign({name: forgotten for s in skipped for name in s.assigns})

    def _undecided(self, on: Value, may_exit: bool = False) -> None:
        """What the plan does next depends on this value, so the walk ends here."""
        self._calls.defer((), on)
        raise Halt

    def _check(self, check: tree.Check, at: Place) -> CheckFailed | None:
        test, *messages = _arguments(check.call)
        try:
            condition = self._interpreter.value(test, at)
        except (TooLarge, Lost):
            raise
        except EvaluationError as error:
            return CheckFailed(self._message(check, messages, at), check.line, error.message)
        if condition.data is UNKNOWN:
            self._undecided(condition)
        elif not truthy(condition):
            return CheckFailed(self._message(check, messages, at), check.line)
        elif not self._calls.pending:
            self._held.append(check.message)
        return None

    def _message(self, check: tree.Check, messages: Sequence[tree.Expr], at: Place) -> Value:
        """Evaluated only for a check that failed, which it may well do for the same reason."""
        try:
            if messages and (message := self._interpreter.value(messages[0], at)).known:
                return as_text(self._fuel, message)
        except EvaluationError:
            pass
        return Value(check.message)

    def _exit(self, call: tree.Apply, at: Place) -> End:
        try:
            values = [self._interpreter.value(arg, at) for arg in _arguments(call)]
            if not all(value.known for value in values):
                self._calls.defer((), waiting_for(*values))
                return Replan(values[0]) if call.name == "replan" else Answer(None, None)
        except Lost:
            if call.name not in ("answer", "explain"):
                raise
            return Answer(None, None)
        if call.name == "explain":
            return Explain(values[0], as_text(self._fuel, values[1]))
        text, shown = as_text(self._fuel, values[0]), values[1:]
        if call.name == "answer":
            return Answer(text, shown[0] if shown and shown[0].data is not None else None)
        return _ENDS[call.name](text)


def _arguments(call: tree.Apply) -> list[tree.Expr]:
    builtin_of(call, as_statement=True)
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def _rest_of_turn(frame: Frame | None) -> tuple[list[Block], Loop]:
    """The blocks that are open inside the innermost loop, and that loop."""
    blocks = []
    while isinstance(frame, Block):
        blocks.append(frame)
        frame = frame.outer
    assert frame is not None, "the parser admits break and continue only in a loop"
    return blocks, frame
