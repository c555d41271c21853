"""A driver in virtual time. It commits as seldom as `runtime.driver` may, and can die anywhere."""

from dataclasses import replace
from functools import partial

from sayso.core import events as e
from sayso.core.commands import AcquireLock, CallTool, FindUndo, ProposePlan, Record, Sleep
from sayso.core.decide import decide
from sayso.core.fold import apply
from sayso.core.memo import Memo
from sayso.core.plan import adopt
from sayso.core.steps import tool_replies
from sayso.core.writes.index_entries import index_entries
from tests.simulation.editions import RULEBOOKS
from tests.simulation.oracle import Broken

LONGEST_PAUSE = 60
"""No poll or retry takes this long, so a run with nothing sooner to wait for has stalled."""
MOST_EVENTS = 3000


class Worker:
    def __init__(self, host, run):
        self._host, self._clock, self.run = host, host.clock, run
        self.unwritten, self._marks = [], []
        self._calls = 0
        self._alarm = None
        self.alive = True

    def begin(self, *, interrupted):
        interrupted |= self.run.interruptible
        today = self._host.edition.rulebook.digest
        if interrupted or today != self.run.rulebook:
            self._record(e.Resumed(rulebook=today, interrupted=interrupted))
        if interrupted:
            self._commit()
        self.take_in([])

    def take_in(self, events):
        """Records what has happened, and drives the run until there is nothing to do but wait."""
        run, host = self.run, self._host
        self._record(*events)
        if run.id in host.storage.cancelled and not run.cancelled:
            self._record(e.CancelAsked())
        while not (run.end or host.strikes(self)):
            seq, commands = run.seq, self._decide()
            for command in commands:
                self._perform(command)
                if not self.alive:
                    return
            if not any(isinstance(command, AcquireLock) for command in commands):
                host.turns.withdraw(self)
            if run.seq == seq:
                alarms = (each.until for each in commands if isinstance(each, Sleep))
                self._idle(min(alarms, default=None))
                return
        if self.alive:
            self._leave(None)

    def claimed(self, claim, claimed):
        self.take_in([self._host.completed(self.run, claim, claimed)])

    def _decide(self):
        run, now = self.run, self._clock.now
        commands = decide(run, RULEBOOKS, now)
        if self._host.checks_memo:
            afresh = decide(replace(run, memo=Memo()), RULEBOOKS, now)
            if commands != afresh:
                raise Broken("memo", f"{run.id} at #{run.seq}: {commands}, but without {afresh}")
        return commands

    def _idle(self, until):
        run, host = self.run, self._host
        busy = self._calls or host.turns.is_waiting(self)
        soon = until is not None and until < self._clock.now + LONGEST_PAUSE
        if not (busy or soon):
            raise Broken("stuck", f"{run.id} is {run.status}, and nothing is coming to move it")
        if run.waiting and not busy:
            self._leave(until)
            return
        if (host.turns.holds(self) and not run.claim) or host.rng.random() < 0.5:
            self._commit()
        if soon and until != self._alarm:
            self._clock.at(until, self._ring, until)
        self._alarm = until

    def _ring(self, alarm):
        if self.alive and alarm == self._alarm:
            self._alarm = None
            self.take_in([])

    def _leave(self, wake_at):
        self._commit()
        self._host.dismiss(self, wake_at)

    def _perform(self, command):
        run, host = self.run, self._host
        match command:
            case Record(event):
                self._record(event)
            case CallTool(called, tool):
                self._record(called)
                if tool.is_write:
                    self._commit()
                    if host.strikes(self):
                        return
                self._calls += 1
                host.call(run.id, command, partial(self._answered, command))
            case AcquireLock() if not host.turns.is_waiting(self):
                if host.turns.holds(self):
                    self._commit()
                    host.turns.release(self)
                host.turns.take(self, command)
            case ProposePlan():
                proposal = adopt.dictated(run)
                self._record(*adopt.adopt(run, RULEBOOKS[run.rulebook], proposal, ()))
            case FindUndo():
                self._record(host.find_undo(run))
            case AcquireLock() | Sleep():
                pass
            case _:
                raise NotImplementedError(f"The simulation cannot perform {command}")

    def _answered(self, send, reply):
        if self.alive:
            self._calls -= 1
            self.take_in(tool_replies.receive(send, reply, 1.0))

    def _record(self, *events):
        run = self.run
        for event in events:
            logged = e.LoggedEvent(run.seq + 1, self._clock.now, event)
            self._marks += index_entries(run, event)
            self.unwritten.append(logged)
            apply(run, logged)
        if run.seq > MOST_EVENTS:
            raise Broken("stuck", f"{run.id} goes round in circles")

    def _commit(self):
        if self.unwritten:
            written, self.unwritten = self.unwritten, []
            self._host.commit(self.run.id, written, self._marks)
            self._marks = []
        if not self.run.claim:
            self._host.turns.release(self)
