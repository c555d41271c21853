"""Keeping one agent connected: health checks, reconnection and its circuit breaker."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import anyio

from sayso.agents.breaker import Breaker, BreakerState
from sayso.agents.call_queue import CallQueue
from sayso.agents.connection import Connection, explain
from sayso.agents.oauth import AccessTokens
from sayso.agents.redaction import redact, redact_reply
from sayso.agents.replies import unsendable
from sayso.contracts.configuration import Agent
from sayso.contracts.messages import ToolDefinition, ToolReply

_MAX_ERROR_LENGTH = 500
_SILENT = "the server is not answering health checks"


@dataclass(frozen=True, slots=True)
class AgentHealth:
    up: bool
    transport: Literal["stdio", "http", "python"]
    error: str | None
    breaker: BreakerState

    @property
    def answering(self) -> bool:
        """An agent that is up but silent is frozen or in one long call. It is still called."""
        return self.up and self.error is None


@dataclass(frozen=True, slots=True)
class Timing:
    """In seconds."""

    start: float = 20
    """How long start-up waits for a first attempt, which then goes on in the background."""
    connect: float = 60
    revive: float = 5
    """How long a call or `revive` waits for an agent that is down."""
    check_every: float = 3
    check: float = 10
    overdue: float = 4
    """How long a server may answer neither a health check nor a call before that is reported."""
    silence: float = 300
    """How long a server may ignore health checks, with no slow call to blame, before it is
    replaced. It is long because the server may still be working on a write that timed out."""
    pause: float = 0.05
    """The least time between two rounds, whatever asks for them."""
    min_backoff: float = 0.25
    max_backoff: float = 15
    cooldown: float = 1
    """Between trials, while the circuit breaker is open."""


class AgentSupervisor:
    """Works in rounds. Each lists the server's tools, after connecting if need be."""

    def __init__(
        self,
        agent: Agent,
        base_dir: Path,
        timing: Timing,
        publish: Callable[[Mapping[str, ToolDefinition]], None],
    ) -> None:
        self._agent = agent
        self._base_dir = base_dir
        self._timing = timing
        self._publish = publish
        self._tokens = AccessTokens(agent.oauth) if agent.oauth else None
        self._issued = self._tokens.recent if self._tokens else ()
        self._breaker = Breaker(time.monotonic, timing.cooldown)
        self._current: Connection | None = None
        self._unclosed: set[Connection] = set()
        self._error: str | None = None
        self._silent_since: float | None = None
        self._asked_at = math.inf
        """When the oldest unanswered health check was sent."""
        self._failed_at = -math.inf
        self._lost_together = 0
        self._wake = asyncio.Event()
        self.queue = CallQueue(
            agent.max_in_flight, lambda: self._breaker.state != "closed", self._wake.set
        )
        self._wanted = asyncio.Event()
        self._next_round = asyncio.Event()
        self.first_round = self._next_round
        self._task = asyncio.create_task(self._supervise())

    @property
    def health(self) -> AgentHealth:
        agent = self._agent
        error = self._error or (self._current.failure if self._current else "still connecting")
        if live := self._live:
            silence = anyio.current_time() - max(self._asked_at, live.answered_at)
            error = _SILENT if silence > self._timing.overdue else None
        return AgentHealth(
            up=self._live is not None,
            transport="stdio" if agent.command else "http" if agent.url else "python",
            error=error and redact(error, agent, self._issued)[:_MAX_ERROR_LENGTH],
            breaker=self._breaker.state,
        )

    async def call(self, tool: str, args: dict[str, Any], timeout: float) -> ToolReply:
        if refusal := unsendable(args):
            return refusal
        if not self._breaker.admit():
            return ToolReply("unsent", "the circuit breaker is open after repeated failures")
        if self._live is None:
            await self._ask_for_round(min(timeout, self._timing.revive))
        sent_at = anyio.current_time()
        if connection := self._live:
            reply = await connection.call(tool, args, timeout, self.queue.usual_seconds(tool))
        else:
            reply = ToolReply("unsent", f"not connected: {self.health.error}")
        if reply.kind == "lost" and sent_at < self._failed_at:
            # Too many at once may be all that is wrong. They count if the next check fails too.
            self._lost_together += 1
        elif reply.kind in ("unsent", "lost"):
            self._failed_at = anyio.current_time()
            self._breaker.fail()
        else:
            self._breaker.close()
        return redact_reply(reply, self._agent, self._issued)

    async def revive(self) -> None:
        if self._live is None or self._breaker.state != "closed":
            answered = await self._ask_for_round(self._timing.revive)
            if answered and self._live and self._silent_since is None:
                self._breaker.close()

    async def close(self) -> None:
        self._task.cancel()
        for connection in self._unclosed:
            connection.abort()
        await asyncio.wait([self._task, *(connection.task for connection in self._unclosed)])

    @property
    def _live(self) -> Connection | None:
        return self._current if self._current and self._current.failure is None else None

    async def _ask_for_round(self, seconds: float) -> bool:
        """Wait for a round that starts after now: one under way may have looked too early."""
        self._wanted.set()
        self._wake.set()
        return not self._task.done() and await wait(self._next_round, seconds)

    async def _supervise(self) -> None:
        timing = self._timing
        backoff = timing.min_backoff
        while True:
            this_round, self._next_round = self._next_round, asyncio.Event()
            self._wake.clear()
            self._wanted.clear()
            await (self._check(self._live) if self._live else self._connect())
            this_round.set()
            await asyncio.sleep(timing.pause)
            # Only a connection that lasts resets the backoff, or a crash loop would spin.
            if self._live and not await wait(self._wake, timing.check_every):
                backoff = timing.min_backoff
            if not self._live:
                await wait(self._wanted, backoff)
                backoff = min(2 * backoff, timing.max_backoff)

    async def _connect(self) -> None:
        connection = Connection(self._agent, self._base_dir, self._wake.set, self._tokens)
        self._unclosed.add(connection)
        connection.task.add_done_callback(lambda _: self._unclosed.discard(connection))
        if await self._list(connection, self._timing.connect):
            self._current = connection
            self._breaker.close()
        else:
            connection.retire(f"no answer within {self._timing.connect:g} s of connecting")
        self._error = connection.failure
        self._conclude_check(answered=connection.failure is None)

    async def _check(self, connection: Connection) -> None:
        began = anyio.current_time()
        self._asked_at = min(self._asked_at, began)
        listed = await self._list(connection, self._timing.check)
        if listed or connection.failure or connection.answered_at > began:
            self._silent_since = None
            self._conclude_check(answered=connection.failure is None)
            return
        now = anyio.current_time()
        self._silent_since = self._silent_since or now
        # Only a call from before the silence can explain it, or steady traffic would hide a hang.
        if connection.busy_since(self._silent_since):
            return
        if now - self._silent_since >= self._timing.silence:
            connection.retire("the server stopped answering")
        self._conclude_check(answered=False)

    def _conclude_check(self, *, answered: bool) -> None:
        for _ in range(0 if answered else self._lost_together):
            self._breaker.fail()
        self._lost_together = 0
        self.queue.checked()

    async def _list(self, connection: Connection, seconds: float) -> bool:
        """Whether the server listed its tools in time. An outright failure retires it."""
        with anyio.move_on_after(seconds):
            try:
                self._publish(await connection.definitions())
            except Exception as error:
                connection.retire(explain(error))
            else:
                self._silent_since, self._asked_at = None, math.inf
                return True
        return False


async def wait(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
