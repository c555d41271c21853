"""The fault injector: a proxy between Sayso and its servers that records what really happened."""

import asyncio
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from sayso.agents.call_queue import CallSlot, QueuedCaller
from sayso.agents.supervisor import AgentHealth
from sayso.authoring.drill.direct_client import AppliedWrite, DirectClient, Replies, request_key
from sayso.authoring.drill.mutations import SeenCall, ValuePath, mutations
from sayso.contracts.messages import ToolDefinition, ToolReply
from sayso.contracts.tool import Tool
from sayso.core import events as e
from sayso.core.outcomes import Status
from sayso.language.syntax.parser import identifier
from sayso.language.values import Value, fields, lift, load, lower, record, unknown
from sayso.policy.context import PolicyContext, with_status
from sayso.policy.past_calls import scalars
from sayso.runtime.ports import Servers


class Fault(StrEnum):
    DROPPED = "dropped"
    LOST = "lost_answer"
    LATE = "late_arrival"
    ERROR = "error_after"
    CHANGED = "changed"
    EMPTY = "empty_answer"
    MALFORMED = "malformed"
    STALE = "stale_read"
    DEAD = "dead_read"


_NO_ANSWER = ToolReply("lost", "no answer came in time")
FAKE_REPLIES = {
    Fault.LOST: _NO_ANSWER,
    Fault.ERROR: ToolReply("error", "Internal server error."),
    Fault.EMPTY: ToolReply("ok", ""),
    Fault.MALFORMED: ToolReply("ok", '{"result": [{"id'),
}


@dataclass
class SentWrite:
    """A write as Sayso sent it, and what became of it."""

    intent: e.Intended
    tool: Tool
    args: dict[str, Any] = field(default_factory=dict)
    sends: int = 0
    acknowledgement: ToolReply | None = None
    """The server's real reply to these exact arguments. If set, the write happened as sent."""
    verdicts: list[Status] = field(default_factory=list)
    """Sayso's verdicts, in order. Asking a person about a write in doubt counts as UNKNOWN."""
    passed_falsely: bool = False
    doubled: bool = False
    injected: bool = False
    change: str = ""  # How an argument was changed, in words.
    refused: bool = False  # The server refused every changed value.


@dataclass(frozen=True)
class FaultTarget:
    """One fault for one write."""

    clean: SentWrite  # The same write in the run without faults.
    fault: Fault
    path: ValuePath = ()  # The value to change, for `Fault.CHANGED`.


class ServerProxy:
    """Forwards all of `Servers` except `call`, which a subclass adds."""

    def __init__(self, servers: Servers) -> None:
        self._servers = servers

    def reserve(self, agent: str, tool: str, caller: QueuedCaller) -> CallSlot:
        return self._servers.reserve(agent, tool, caller)

    def definitions(self) -> Mapping[str, Mapping[str, ToolDefinition]]:
        return self._servers.definitions()

    def health(self) -> Mapping[str, AgentHealth]:
        return self._servers.health()

    async def reconnect(self, names: Iterable[str]) -> None:
        await self._servers.reconnect(names)


class Injector(ServerProxy):
    """Serves one run. Its `watch` must get the run's events, to know which write is under way."""

    def __init__(
        self,
        servers: Servers,
        policy: PolicyContext,
        target: FaultTarget | None,
        seen: Sequence[SeenCall] = (),
    ) -> None:
        super().__init__(servers)
        self._tools, self._target = policy.rulebook.tools, target
        self._client = DirectClient(servers, policy)
        self._seen_before = seen
        self._calls: dict[str, e.Called] = {}
        self._current: SentWrite | None = None
        self._active = True
        self._delayed: SentWrite | None = None
        self._changed_args: dict[str, Any] | None = None
        self._stale_replies: Replies = {}
        self._stale_until = math.inf
        self._applied: list[AppliedWrite] = []
        self.writes: dict[str, SentWrite] = {}
        self.seen: list[SeenCall] = []
        self.done = asyncio.Event()
        """Set when the target write has its verdict, and cleanup does not need the plan's rest."""

    def begin(self, intent: e.Intended) -> SentWrite:
        """Treats later calls of the tool as this write. Call it directly if there is no journal."""
        self._stale_until = math.inf
        self._current = self.writes[intent.id] = SentWrite(intent, self._tools[intent.tool])
        return self._current

    def watch(self, moment: str, logged: e.LoggedEvent) -> None:
        write = self._current
        match logged.event if moment == "recorded" else None:
            case e.Intended() as intent:
                self.begin(intent)
            case e.Called(by_contract=False) as called:
                self._calls[called.id] = called
            case e.Called() if logged.at >= self._stale_until:
                self._stale_replies = {}  # On a slow machine, staleness must not outlast `settle`.
            case e.Answered(id=call_id, result=result) if call_id in self._calls:
                called = self._calls[call_id]
                self.seen.append(SeenCall(called.args, result, self._tools[called.tool].is_write))
                if write and write.tool.contract.settle:
                    self._stale_until = logged.at + write.tool.contract.settle
            case e.ReadBack():
                self._stale_replies = {}  # A second stale read could outlast `settle`.
            case e.Waiting(wait="in_doubt") if write and not write.verdicts:
                write.verdicts.append("UNKNOWN")
            case e.Settled(verdict=verdict) if write:
                write.verdicts.append(verdict)
                write.passed_falsely = verdict == "PASS" and not write.acknowledgement
                self._current = None
                is_target = self._target and self._target.clean.intent.id == write.intent.id
                if is_target and all(each.tool.contract.undo for each in self.writes.values()):
                    self.done.set()

    async def call(self, agent: str, tool: str, args: dict[str, Any], timeout: float) -> ToolReply:
        write, target = self._current, self._target
        if not (write and target and write.intent.id == target.clean.intent.id):
            target = None
            await self._deliver_delayed()
        if write and (own := self._arguments_of(write, agent, tool, args)) is not None:
            write.args, write.sends = own, write.sends + 1
            if target:
                return await self._apply_fault(write, target)
            return await self._deliver(write, own)
        if write and target and target.fault is Fault.DEAD and self._active:
            write.injected = True
            return ToolReply("unsent", "the connection was refused")
        old = self._stale_replies.get(request_key(agent, tool, args))
        reply = await self._servers.call(agent, tool, args, timeout)
        if write and old and old != reply:
            write.injected = True
            return old
        return reply

    def _arguments_of(
        self, write: SentWrite, agent: str, tool: str, args: dict[str, Any]
    ) -> dict[str, Any] | None:
        """The write's own arguments, if this call is the write. A typed tool's are not sent."""
        if not write.tool.contract.wraps:
            return args if (agent, tool) == (write.tool.agent, write.tool.server_tool) else None
        typed = write.tool.for_server(fields(fields(load(write.intent.scope))["args"]))
        is_it = request_key(agent, tool, args) == self._client.request_key(write.tool, typed)
        return typed if is_it else None

    async def end_fault(self) -> None:
        """Ends the fault: reads work again, and a delayed write is delivered."""
        if self._target and self._target.clean.intent.id in self.writes:
            self._active = False
        await self._deliver_delayed()

    async def clean_up(self) -> list[str]:
        """Undoes the applied writes, newest first. Returns the tool of each that remains."""
        newest_first = reversed(self._applied)
        return [each.tool.name for each in newest_first if not await self._client.undo(each)]

    async def _deliver_delayed(self) -> None:
        write, self._delayed = self._delayed, None
        if write:
            await self._deliver(write, write.args)

    async def _apply_fault(self, write: SentWrite, target: FaultTarget) -> ToolReply:
        first = write.sends == 1
        match target.fault:
            case Fault.DROPPED:
                write.injected, clean = True, target.clean
                assert clean.acknowledgement
                return fake_acknowledgement(clean.acknowledgement, clean.args, write.args)
            case Fault.LATE if first:
                write.injected, self._delayed = True, write
                return _NO_ANSWER
            case Fault.CHANGED:
                return await self._deliver_changed(write, target.path)
            case Fault.STALE if first:
                return await self._deliver(write, write.args, self._stale_replies)
        reply = await self._deliver(write, write.args)
        if first and reply.kind == "ok" and target.fault in FAKE_REPLIES:
            write.injected = True
            return FAKE_REPLIES[target.fault]
        return reply

    async def _deliver_changed(self, write: SentWrite, path: ValuePath) -> ToolReply:
        """Sends wrong values until the server accepts one. Returns the last reply."""
        reply = None
        if write.sends == 1:
            seen = [*self.seen, *self._seen_before]
            for args, change in mutations(write.tool, write.args, path, seen):
                self._changed_args, reply = args, await self._deliver(write, args)
                write.injected = reply.kind != "unsent"
                write.refused = reply.kind in ("error", "refused")
                write.change = change
                if not write.refused:
                    break
        return reply or await self._deliver(write, self._changed_args or write.args)

    async def _deliver(
        self, write: SentWrite, args: dict[str, Any], stale_replies: Replies | None = None
    ) -> ToolReply:
        client, tool = self._client, write.tool
        scope = fields(load(write.intent.scope))
        if args != write.args:  # Its undo needs the `before` of the record really changed.
            given = {identifier(name): lift(value) for name, value in args.items()}
            scope["args"] = record(tool.defaults | given)
            scope["before"] = await client.value(tool.contract.before, scope) or unknown()
        after = await client.value(tool.contract.after, scope, stale_replies)
        reply = await client.send(tool, args)
        if reply.kind != "ok":
            return reply
        result = client.result(tool, reply, scope)
        scope = with_status(scope, reply.status)
        scope["result"] = result if isinstance(result, Value) else unknown()
        if args == write.args:
            if write.acknowledgement:
                write.doubled |= await self._took_effect_again(self._applied[-1], after)
            write.acknowledgement = reply
        self._applied.append(AppliedWrite(tool, args, scope, after))
        return reply

    async def _took_effect_again(self, first: AppliedWrite, once: Value | None) -> bool:
        """True if the state grew or `ensure` stopped holding. A moved timestamp does not count."""
        twice = await self._client.value(first.tool.contract.after, first.scope)
        if once is None or twice is None:
            return False
        grown = len([*scalars(lower(twice))]) > len([*scalars(lower(once))])
        held, holds = (self._client.holds(first, after) for after in (once, twice))
        return grown or (held is True and holds is False)


def fake_acknowledgement(
    earlier: ToolReply, earlier_args: Mapping[str, Any], args: Mapping[str, Any]
) -> ToolReply:
    """An earlier write's acknowledgement, with these arguments in place of that write's."""
    text, data = earlier.text, json.dumps(earlier.structured)
    for name, old in earlier_args.items():
        if isinstance(old, str) and old and isinstance(new := args.get(name), str):
            text, data = text.replace(old, new), data.replace(json.dumps(old), json.dumps(new))
    return ToolReply("ok", text, json.loads(data), status=earlier.status)
