"""The one driver: it performs what `decide` asks and journals what comes of it."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, Literal, TypeVar

from sayso.agents.agents import CallSlot
from sayso.contracts.messages import ToolReply
from sayso.core import events as e
from sayso.core.commands import (
    AcquireLock,
    CallModel,
    CallTool,
    Command,
    FindUndo,
    ProposePlan,
    Record,
    Sleep,
)
from sayso.core.decide import decide
from sayso.core.end.model_text import sentence_filter_for
from sayso.core.fold import apply
from sayso.core.models.tasks import ExplainTask
from sayso.core.outcomes import MAX_CRASHES
from sayso.core.state import RunState
from sayso.core.steps.tool_replies import receive
from sayso.core.writes.index_entries import WriteIndexEntry, index_entries
from sayso.privacy.screening import RunDetector
from sayso.runtime.background import wait_event
from sayso.runtime.dependencies import Dependencies
from sayso.runtime.engine.call_slots import CallSlots
from sayso.runtime.engine.clock import RunClock
from sayso.runtime.engine.locks import LockHandle, LockManager
from sayso.runtime.engine.model_calls import ask, prompt
from sayso.runtime.history.known_values import screened
from sayso.store.errors import Conflict, Unavailable, Unsure
from sayso.store.records import Fence
from sayso.telemetry.logs import work_on

log = logging.getLogger(__name__)

T = TypeVar("T")

LONG_REPLY = 50_000
"""Characters. A longer reply is screened in a thread, so that other runs go on meanwhile."""
COMMIT_WITHIN = 0.05
"""Seconds that events may stay in memory, so that quick reads share one commit."""
LONG_QUEUED = 5
"""Seconds. A longer wait for a driver is journaled, so that the run's time limit leaves it out."""
NEAR_ALARM = 60
"""Seconds. After the clock was set back, a waiting run keeps its driver for an alarm this near."""

ResumeReason = Literal["died", "blameless", "unknown"]
"""What became of the run's last driver. If it is unknown, work left half done means a death."""


class Driver:
    """Drives one run until it waits or ends. Raises `Conflict` if it has been fenced."""

    def __init__(
        self, deps: Dependencies, claims: LockManager, quarantine: asyncio.Lock, run: RunState
    ) -> None:
        self._deps, self._claims, self._run = deps, claims, run
        self._quarantine, self._quarantined = quarantine, False
        self._clock = RunClock(not_before=run.at)
        self._unwritten: list[e.LoggedEvent] = []
        self._marks: list[WriteIndexEntry] = []
        self._calls: set[asyncio.Task[list[e.Event]]] = set()
        self._streamed = ""
        self._detect = RunDetector(deps.detector.detect)
        self._claiming: asyncio.Task[tuple[e.Claimed, LockHandle]] | None = None
        self._hold: LockHandle | None = None
        self._wake = asyncio.Event()
        self._slots = CallSlots(deps.servers, run, self._wake.set)
        self._notified = self._stopping = self._had_long_reply = False

    def notify(self) -> None:
        """Someone else has touched the run: a cancel, or a decision."""
        self._notified = True
        self._wake.set()

    def stop(self) -> None:
        """Leave off as soon as no write is being settled."""
        self._stopping = True
        self._wake.set()

    async def drive(self, past: ResumeReason) -> None:
        work_on(self._run)
        try:
            await self._resume(past)
            while await self._step():
                pass
        finally:
            self._drop_claiming()
            for call in self._calls:
                call.cancel()
            self._slots.close()
            self._let_go()
            self._leave_quarantine()

    async def _resume(self, past: ResumeReason) -> None:
        run = self._run
        interrupted = past == "died" or run.interruptible
        blameless = interrupted and past == "blameless"
        if interrupted and not blameless and run.crash_count == MAX_CRASHES - 2:
            # One more death would end it. Such runs go one at a time until they make progress,
            # so that the one that kills its process does not take the others with it.
            self._quarantined = await self._quarantine.acquire()
        known = self._deps.conversations.known
        self._detect = await known.detector_for(self._deps.detector.detect, run)
        if run.open_write:
            await self._deps.rulebook_cache.get(run.open_write.rulebook)
        today = await self._todays_rulebook()
        queued = not run.waiting and self._clock.now() - run.at > LONG_QUEUED
        if interrupted or queued or today != run.rulebook:
            taken_over = interrupted and not blameless and self._deps.store.cluster is not None
            self._record(
                e.Resumed(
                    rulebook=today,
                    interrupted=interrupted,
                    blameless=blameless,
                    taken_over=taken_over,
                )
            )
        if interrupted:
            await self._commit()  # A death counts only if it is on record before the next.

    async def _todays_rulebook(self) -> str:
        rulebook_cache = self._deps.rulebook_cache
        own = await rulebook_cache.get(self._run.rulebook)
        today = await rulebook_cache.current(own)
        # The same rules have another digest once a release adds a setting with a default.
        return self._run.rulebook if today.digest == own.digest else today.digest

    async def _step(self) -> bool:
        run = self._run
        await self._take_in()
        if run.end or (self._stopping and (run.waiting or not run.open_write)):
            await self._commit()
            return False
        if not self._within_settle and self._clock.catch_up():
            # Approvals and roles expire by the new time, and the jump is not the run's own time.
            self._record(e.Resumed(rulebook=run.rulebook, interrupted=False))
        seq, rulebooks = run.seq, self._deps.rulebook_cache.rulebooks
        commands = await self._work_out(partial(decide, run, rulebooks, self._clock.now()))
        commands = self._slots.admit(commands)
        for command in commands:
            await self._perform(command)
        if not any(isinstance(command, AcquireLock) for command in commands):
            self._drop_claiming()
        if run.seq != seq:
            return True
        until = min((each.until for each in commands if isinstance(each, Sleep)), default=None)
        if run.waiting and not (self._calls or self._claiming or self._keeps_alarm(until)):
            await self._commit(wake_at=until)
            return False
        await self._idle(until)
        return True

    async def _work_out(self, work: Callable[[], T]) -> T:
        """Only this driver changes the run, so a thread may read it while we wait."""
        is_large = self._had_long_reply or self._run.vault.is_large
        return await asyncio.to_thread(work) if is_large else work()

    @property
    def _within_settle(self) -> bool:
        """Whether a jump of the clock could fail a write that only needs longer to show."""
        write = self._run.open_write
        answer = (
            write and not self._run.waiting and self._run.tool_calls_by_id[write.intent.id].answer
        )
        return bool(answer and answer.reply in ("ok", "error"))

    def _keeps_alarm(self, until: float | None) -> bool:
        """Whether to stay with a waiting run, because the wall clock would wake it too late."""
        return until is not None and self._clock.is_ahead and until - self._clock.now() < NEAR_ALARM

    async def _perform(self, command: Command) -> None:
        run, deps = self._run, self._deps
        match command:
            case Record(e.Remembered() as event):
                await deps.store.memory.put(run.start.user.id, event.values)
                self._record(event)
            case Record(event):
                self._record(event)
            case CallTool(called, tool):
                slot = self._slots.take(command)
                self._record(called)
                if not tool.is_write or await self._commit_before_write():
                    call = asyncio.create_task(self._call(command, slot, run.seq))
                    call.add_done_callback(lambda _: self._slots.wake_after_call())
                    self._calls.add(call)
                else:
                    self._slots.release(slot)
                    unsent = ToolReply("unsent", "the database was out of reach")
                    self._record(*receive(command, unsent, 0, self._detect))
            case AcquireLock() if self._claiming is None:
                if self._hold:
                    await self._commit()
                    self._let_go()
                self._claiming = self._spawn(self._claim(command))
            case CallModel():
                rulebook = deps.rulebook_cache.rulebooks[run.rulebook]
                prompted = await self._work_out(partial(prompt, run, rulebook, command))
                self._record(prompted)
                hear = self._hear if isinstance(command.task, ExplainTask) else None
                vetter = sentence_filter_for(run, command.task)
                asked = partial(ask, deps.models, prompted, run.vault, hear, vetter)
                self._calls.add(self._spawn(screened(asked, prompted.model_role, self._detect)))
            case ProposePlan(by_model):
                proposal = await deps.plans.propose(run, by_model)
                if (today := await self._todays_rulebook()) != run.rulebook:
                    self._record(e.Resumed(rulebook=today, interrupted=False))
                rulebook, down = deps.rulebook_cache.rulebooks[today], deps.plans.down()
                adopt = partial(deps.plans.adopt, run, rulebook, proposal, down)
                self._record(*await self._work_out(adopt))
            case FindUndo():
                self._record(await deps.conversations.find_undo(run))

    async def _claim(self, claim: AcquireLock) -> tuple[e.Claimed, LockHandle]:
        run = self._run
        claimed, hold = await self._claims.take(claim)
        news: dict[str, object] = {"restarted": run.began < self._deps.started_at}
        if claimed.twin and run.start.request.conversation_id and not claim.sent:
            try:
                find = self._deps.conversations.of_failed_runs
                news["of_failed_runs"] = await find(run, claim.fingerprint)
            except BaseException:
                hold.release()
                raise
        return claimed.model_copy(update=news), hold

    async def _call(self, send: CallTool, slot: CallSlot, seq: int) -> list[e.Event]:
        if not await self._slots.wait_for(slot):
            return receive(send, ToolReply("unsent", "the run stopped first"), 0)
        if send.tool.is_write:
            await self._claims.confirm()  # We may have been frozen since the commit.
        began = time.perf_counter()
        with self._deps.telemetry.calling(self._run, seq):
            reply = await self._slots.call(slot, send)
        ms, detect = round((time.perf_counter() - began) * 1000, 2), self._detect
        if len(reply.text) > LONG_REPLY:
            self._had_long_reply = True
            return await asyncio.to_thread(receive, send, reply, ms, detect)
        return receive(send, reply, ms, detect)

    def _hear(self, text: str) -> None:
        self._streamed += text
        self._wake.set()

    async def _take_in(self) -> None:
        """Records what has happened since the last decision."""
        self._wake.clear()
        if self._streamed and not self._run.end:
            self._record(e.Token(text=self._streamed))
            self._streamed = ""
        for call in [call for call in self._calls if call.done() and not self._run.end]:
            self._calls.remove(call)
            self._record(*call.result())
        if self._claiming and self._claiming.done():
            (claimed, self._hold), self._claiming = self._claiming.result(), None
            self._record(claimed)
        if self._notified:
            self._notified = False
            row = await self._deps.store.runs.get(self._run.id)
            if row is None or row.last_seq != self._run.seq - len(self._unwritten):
                raise Conflict(self._run.id)
            if row.cancel_requested and not (self._run.cancelled or self._run.end):
                self._record(e.CancelAsked())

    async def _idle(self, until: float | None) -> None:
        if self._unwritten:
            due = self._unwritten[0].at + COMMIT_WITHIN
            if due <= self._clock.now() or (self._hold and not self._run.claim):
                await self._commit()
                return
            until = due if until is None else min(until, due)
        await wait_event(self._wake, None if until is None else until - self._clock.now())

    def _record(self, *events: e.Event) -> None:
        for event in events:
            logged = e.LoggedEvent(self._run.seq + 1, self._clock.now(), event)
            self._marks += index_entries(self._run, event)
            apply(self._run, logged)
            self._unwritten.append(logged)
            self._deps.watch("recorded", logged)

    async def _commit_before_write(self) -> bool:
        """Whether to send it. This commit does not wait, since the write's `before` grows stale."""
        try:
            await self._append(None)
        except Unsure:
            # If it was made, the next driver would doubt a write that we know never left.
            await self._commit(unsure=True)
            return False
        return True

    async def _commit(self, *, wake_at: float | None = None, unsure: bool = False) -> None:
        """It outlasts a full disk or a restart of the database, so no write's answer is lost."""
        pause = 0.1
        while self._unwritten:
            try:
                await self._append(wake_at, unsure=unsure)
            except Unavailable as trouble:
                unsure |= isinstance(trouble, Unsure)
                log.warning("Run %s cannot be journaled yet: %s", self._run.id, trouble)
                await asyncio.sleep(pause := min(pause * 2, 5))
        if not self._run.claim:
            self._let_go()  # Only now: whoever is next must find our marks in the store.

    async def _append(self, wake_at: float | None, *, unsure: bool = False) -> None:
        run, hold, journals = self._run, self._hold, self._deps.journals
        fence = Fence(hold.turn, ends=not run.claim) if hold and hold.turn else None
        try:
            await journals.append(
                run, self._unwritten, self._marks, wake_at or self._clock.now(), fence
            )
        except Conflict:
            if not (unsure and await journals.ends_with(run.id, self._unwritten)):
                raise
            self._deps.telemetry.committed(run, self._unwritten)  # The earlier try did commit.
        if hold and not run.claim:
            hold.turn = None
        if not run.crash_count:
            self._leave_quarantine()
        written, self._unwritten, self._marks = self._unwritten, [], []
        for logged in written:
            self._deps.watch("committed", logged)

    def _spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        task.add_done_callback(lambda _: self._wake.set())
        return task

    def _drop_claiming(self) -> None:
        claiming, self._claiming = self._claiming, None
        if claiming and not claiming.cancel() and not claiming.exception():
            claiming.result()[1].release()

    def _let_go(self) -> None:
        hold, self._hold = self._hold, None
        if hold:
            hold.release()

    def _leave_quarantine(self) -> None:
        if self._quarantined:
            self._quarantined = False
            self._quarantine.release()
