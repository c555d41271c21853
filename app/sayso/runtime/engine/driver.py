"""The driver: it performs the commands that `decide` gives, and journals what comes of them.

This is the only code that performs commands. Live runs, the simulation and `what_if` all use it.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from functools import partial
from itertools import count
from typing import Any, Literal

from sayso.backoff import backoff
from sayso.contracts.messages import ToolReply
from sayso.core import events as e
from sayso.core.changed_rules import must_ask_again
from sayso.core.commands import (
    AcquireLock,
    CallModel,
    CallTool,
    Command,
    FindUndo,
    PlanProposal,
    ProposePlan,
    ReadBalances,
    Record,
    Sleep,
)
from sayso.core.decide import decide
from sayso.core.fold import apply
from sayso.core.models.tasks import ExplainTask
from sayso.core.steps.tool_replies import receive
from sayso.core.writes.index_entries import index_entries
from sayso.core.writes.spends import spends_of
from sayso.runtime.engine.clock import RunClock
from sayso.runtime.engine.locks import LockHandle
from sayso.runtime.engine.ports import Ports, T, Uncommitted
from sayso.store.errors import CommitUncertain, Unavailable
from sayso.store.records import Fence

log = logging.getLogger(__name__)

COMMIT_WITHIN_SECONDS = 0.05
"""How long events may stay in memory, so that quick reads share one commit."""
LONG_QUEUED_SECONDS = 5
"""Seconds. A longer wait for a driver is journaled, so that the run's time limit leaves it out."""
NEAR_ALARM_SECONDS = 60
"""After the wall clock is set back, a waiting run keeps its driver if it is due this soon."""
COMMANDS_PER_TURN = 100
"""Other runs get a turn after this many commands of one decision."""
FIRST_RETRY_SECONDS, MAX_OUTAGE_RETRY_SECONDS = 0.2, 5

ResumeReason = Literal["died", "blameless", "unknown"]
"""How the run's last driver ended. If that is unknown, unfinished work counts as a crash."""


class Driver:
    """Drives a run until it waits, sleeps or ends. Raises `Conflict` if another appends first."""

    def __init__(self, ports: Ports) -> None:
        self._ports, self._run = ports, ports.run
        self._clock = RunClock(ports.clock, not_before=ports.run.at)
        self._uncommitted = Uncommitted()
        self._calls: list[asyncio.Task[list[e.Event]]] = []
        self._streamed_text = ""
        self._proposal: PlanProposal | None = None
        self._acquiring: asyncio.Task[tuple[e.Claimed, LockHandle]] | None = None
        self._lock: LockHandle | None = None
        self._notified = self._stopping = False

    def notify(self) -> None:
        """Tells the driver that someone has cancelled the run, or decided its wait."""
        self._notified = True
        self._ports.wake.set()

    def stop(self) -> None:
        """Asks the driver to return as soon as no write is being settled."""
        self._stopping = True
        self._ports.wake.set()

    async def drive(self, reason: ResumeReason) -> None:
        try:
            await self._resume(reason)
            while await self._step():
                pass
        finally:
            self._stop_acquiring()
            for call in self._calls:
                call.cancel()
            self._release_lock()
            self._ports.close()

    async def _resume(self, reason: ResumeReason) -> None:
        run, ports = self._run, self._ports
        interrupted = reason == "died" or run.interruptible
        crashed = interrupted and reason != "blameless"
        await ports.open(after_crash=crashed)
        rulebook = await ports.current_rulebook()
        queued = not self._is_idle and self._clock.now() - run.at > LONG_QUEUED_SECONDS
        if interrupted or queued or rulebook != run.rulebook:
            resumed = e.Resumed(
                rulebook=rulebook,
                interrupted=interrupted,
                blameless=interrupted and not crashed,
                taken_over=crashed and ports.in_cluster,
                asks_again=self._must_ask_again(rulebook),
            )
            self._record(resumed)
        if interrupted:
            await self._commit()  # Otherwise the next crash would erase the count of this one.

    async def _adopt_rules(self) -> None:
        """Puts the run under the rules in force, if they have changed while it was driven."""
        try:
            rulebook = await self._ports.current_rulebook()
        except Unavailable:
            if self._run.open_write:  # Its answer must not be lost, so try at the next step.
                return
            raise
        if rulebook != self._run.rulebook:
            if not self._run.open_write:
                self._stop_acquiring()  # The new contract may name another lock.
            again = self._must_ask_again(rulebook)
            self._record(e.Resumed(rulebook=rulebook, interrupted=False, asks_again=again))

    def _must_ask_again(self, rulebook: str) -> bool:
        run, rulebooks = self._run, self._ports.rulebooks
        return rulebook != run.rulebook and must_ask_again(
            run, rulebooks[run.rulebook], rulebooks[rulebook], self._clock.now()
        )

    async def _step(self) -> bool:
        """Makes one decision and performs it. Returns whether to go on."""
        run, ports = self._run, self._ports
        await self._record_results()
        if run.end or (self._stopping and (self._is_idle or not run.open_write)):
            await self._commit()
            return False
        if ports.was_reloaded:
            await self._adopt_rules()
        if not self._is_within_settle and self._clock.catch_up():
            # Approvals and roles expire by the new time, and the time limit leaves the jump out.
            self._record(e.Resumed(rulebook=run.rulebook, interrupted=False))
        seq, proposal, self._proposal = run.seq, self._proposal, None
        decision = partial(decide, run, ports.rulebooks, self._clock.now(), proposal)
        commands = ports.admit(await ports.compute(decision))
        for done, command in enumerate(commands, 1):
            await self._perform(command)
            if done % COMMANDS_PER_TURN == 0:
                await asyncio.sleep(0)
        if not any(isinstance(command, AcquireLock) for command in commands):
            self._stop_acquiring()
        if run.seq != seq or self._proposal:
            return True
        alarm = min((each.until for each in commands if isinstance(each, Sleep)), default=None)
        if self._is_idle and not (self._calls or self._acquiring or self._must_keep(alarm)):
            if alarm is not None and not self._uncommitted.events:
                await ports.set_alarm(alarm)  # The stored time is past, so it would stay due.
            await self._commit(wake_at=alarm)
            # Whoever connects after that commit finds the wait, and ends it themselves.
            if (agent := run.waiting and run.waiting.agent) and await ports.is_connected(agent):
                self._record(e.Connected(agent=agent))
                await self._commit()
                return True
            return False
        await self._idle(alarm)
        return True

    @property
    def _is_idle(self) -> bool:
        """Whether the run can do without a driver until its alarm."""
        return bool(self._run.waiting or (self._run.is_asleep and self._ports.has_alarms))

    @property
    def _is_within_settle(self) -> bool:
        """Whether a jump of the clock could fail a write that only needs longer to show."""
        run, write = self._run, self._run.open_write
        answer = write and not run.waiting and run.tool_calls[write.intent.id].answer
        return bool(answer and answer.reply in ("ok", "error"))

    def _must_keep(self, alarm: float | None) -> bool:
        """Whether to stay with a waiting run, because the wall clock would wake it too late."""
        clock = self._clock
        return alarm is not None and clock.is_ahead and alarm - clock.now() < NEAR_ALARM_SECONDS

    async def _perform(self, command: Command) -> None:
        ports = self._ports
        match command:
            case Record(event):
                if isinstance(event, e.Remembered):
                    await ports.remember(event)
                self._record(event)
            case CallTool(called, tool):
                self._record(called)
                if not tool.is_write or await self._commit_before_write():
                    self._calls.append(_spawn(ports.call_tool(command), ports.call_finished))
                else:
                    unsent = ToolReply("unsent", "the database was out of reach")
                    self._record(*receive(command, unsent, 0))
            case AcquireLock() if self._acquiring is None:
                if self._lock:
                    await self._commit()
                    self._release_lock()
                self._acquiring = _spawn(ports.acquire_lock(command), ports.wake.set)
            case ReadBalances(charges, at):
                if self._uncommitted.spends:  # What this run has just freed must not count.
                    await self._commit()
                balances = [await ports.balance(charge, at) for charge in charges]
                self._record(e.BalancesRead(balances=tuple(balances)))
            case CallModel():
                self._record(prompted := await ports.prompt(command))
                on_text = self._stream if isinstance(command.task, ExplainTask) else None
                reply = ports.call_model(command, prompted, on_text)
                self._calls.append(_spawn(reply, ports.wake.set))
            case ProposePlan(by_model):
                found = await ports.find_plan(by_model)
                # Finding the plan may have reconnected an agent, whose tools may have changed.
                await self._adopt_rules()
                if isinstance(found, PlanProposal):
                    self._proposal = found
                else:
                    self._record(found)
            case FindUndo():
                self._record(await ports.find_undo())

    def _stream(self, text: str) -> None:
        self._streamed_text += text
        self._ports.wake.set()

    async def _record_results(self) -> None:
        """Records what has happened since the last decision."""
        run = self._run
        self._ports.wake.clear()
        if run.end:
            return
        if self._streamed_text:
            self._record(e.Token(text=self._streamed_text))
            self._streamed_text = ""
        finished = [call for call in self._calls if call.done()]
        self._calls = [call for call in self._calls if not call.done()]
        for call in finished:
            self._record(*call.result())
        if self._acquiring and self._acquiring.done():
            (claimed, self._lock), self._acquiring = self._acquiring.result(), None
            self._record(claimed)
        if self._notified:
            self._notified = False
            committed_seq = run.seq - len(self._uncommitted.events)
            if await self._ports.cancel_requested(committed_seq) and not run.cancelled:
                self._record(e.CancelAsked())

    async def _idle(self, until: float | None) -> None:
        if events := self._uncommitted.events:
            due = events[0].at + COMMIT_WITHIN_SECONDS
            if due <= self._clock.now() or (self._lock and not self._run.claim):
                await self._commit()
                return
            until = due if until is None else min(until, due)
        seconds = None if until is None else until - self._clock.now()
        await self._ports.clock.wait(self._ports.wake, seconds)

    def _record(self, *events: e.Event) -> None:
        for event in events:
            logged = e.LoggedEvent(self._run.seq + 1, self._clock.now(), event)
            self._uncommitted.index_entries += index_entries(self._run, event)
            write = self._run.open_write
            self._uncommitted.spends += spends_of(write.intent if write else None, logged)
            apply(self._run, logged)
            self._uncommitted.events.append(logged)
            self._ports.recorded(logged)

    async def _commit_before_write(self) -> bool:
        """Whether to send the write. After a delay it is not sent, since `before` is stale."""
        try:
            await self._try_commit(None)
        except CommitUncertain:
            # If the commit was made, the next driver would doubt a write that never left.
            await self._commit()
            return False
        return True

    async def _commit(self, *, wake_at: float | None = None) -> None:
        """Retries through a full disk or a database restart, so that no write's answer is lost."""
        for retry in count():
            if not self._uncommitted.events:
                break
            try:
                await self._try_commit(wake_at)
            except Unavailable as error:
                log.warning("Run %s cannot be journaled yet: %s", self._run.id, error)
                await asyncio.sleep(backoff(retry, FIRST_RETRY_SECONDS, MAX_OUTAGE_RETRY_SECONDS))
        if not self._run.claim:
            self._release_lock()  # Not sooner: the next holder must find this write in the index.

    async def _try_commit(self, wake_at: float | None) -> None:
        lock, ends_lock = self._lock, not self._run.claim
        fence = Fence(lock.row_id, releases=ends_lock) if lock and lock.row_id else None
        try:
            await self._ports.commit(self._uncommitted, wake_at or self._clock.now(), fence)
        except CommitUncertain:
            self._uncommitted.maybe_committed = True
            raise
        self._uncommitted = Uncommitted()
        if lock and ends_lock:
            lock.row_id = None  # The commit has deleted its row.

    def _stop_acquiring(self) -> None:
        task, self._acquiring = self._acquiring, None
        if task and not task.cancel() and not task.cancelled() and not task.exception():
            task.result()[1].release()

    def _release_lock(self) -> None:
        lock, self._lock = self._lock, None
        if lock:
            lock.release()


def _spawn(work: Coroutine[Any, Any, T], on_done: Callable[[], None]) -> asyncio.Task[T]:
    task = asyncio.create_task(work)
    task.add_done_callback(lambda _: on_done())
    return task
