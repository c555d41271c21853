"""The fault injector: it stands between Sayso and the servers, and remembers what it really did."""

import asyncio
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from sayso.authoring.drill.direct_client import AppliedWrite, DirectClient, Replies, request_key
from sayso.authoring.drill.mutations import Place, Seen, changed
from sayso.authoring.drill.proxy import ServerProxy
from sayso.contracts.messages import ToolReply
from sayso.contracts.tool import Tool
from sayso.core import events as e
from sayso.core.outcomes import Status
from sayso.language.syntax.parser import identifier
from sayso.language.values import Value, fields, lift, load, lower, record, unknown
from sayso.policy.context import PolicyContext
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


_SILENCE = ToolReply("lost", "no answer came in time")
IN_PLACE_OF_THE_ANSWER = {
    Fault.LOST: _SILENCE,
    Fault.ERROR: ToolReply("error", "Internal server error."),
    Fault.EMPTY: ToolReply("ok", ""),
    Fault.MALFORMED: ToolReply("ok", '{"result": [{"id'),
}


@dataclass
class Sent:
    """A write as Sayso sent it, and what became of it."""

    intent: e.Intended
    tool: Tool
    args: dict[str, Any] = field(default_factory=dict)
    sends: int = 0
    acknowledgement: ToolReply | None = None
    """The server's own, for these very arguments. If there is one, the write happened as sent."""
    verdicts: list[Status] = field(default_factory=list)
    """Sayso's, in order. A write that is put to a person as in doubt is UNKNOWN."""
    passed_falsely: bool = False
    doubled: bool = False
    bitten: bool = False
    change: str = ""
    refused: bool = False
    """The server turned down every changed value."""


@dataclass(frozen=True)
class Aim:
    """One fault for one write."""

    clean: Sent
    """The write in the run without faults."""
    fault: Fault
    place: Place = ()
    """Of the value that is to be changed."""


class Injector(ServerProxy):
    """Serves one run. `watch` tells it which write is open, and what Sayso says of it."""

    def __init__(
        self, servers: Servers, setting: PolicyContext, aim: Aim | None, seen: Sequence[Seen] = ()
    ) -> None:
        super().__init__(servers)
        self._tools, self._aim = setting.rulebook.tools, aim
        self._bystander = DirectClient(servers, setting)
        self._seen_before = seen
        self._calls: dict[str, e.Called] = {}
        self._open: Sent | None = None
        self._active = True
        self._held_back: Sent | None = None
        self._changed: dict[str, Any] | None = None
        self._old_replies: Replies = {}
        self._stale_until = math.inf
        self._effects: list[AppliedWrite] = []
        self.writes: dict[str, Sent] = {}
        self.seen: list[Seen] = []
        self.done = asyncio.Event()
        """The aimed write has its verdict, and the rest of the plan is not needed to tidy up."""

    def begin(self, intent: e.Intended) -> Sent:
        """From now on, calls of its tool are this write. For a caller that keeps no journal."""
        self._stale_until = math.inf
        self._open = self.writes[intent.id] = Sent(intent, self._tools[intent.tool])
        return self._open

    def watch(self, moment: str, logged: e.LoggedEvent) -> None:
        write = self._open
        match logged.event if moment == "recorded" else None:
            case e.Intended() as intent:
                self.begin(intent)
            case e.Called(by_contract=False) as called:
                self._calls[called.id] = called
            case e.Called() if logged.at >= self._stale_until:
                self._old_replies = {}  # A stalled machine must not make us break `settle`.
            case e.Answered(id=call_id, result=result) if call_id in self._calls:
                called = self._calls[call_id]
                self.seen.append(Seen(called.args, result, self._tools[called.tool].is_write))
                if write and write.tool.contract.settle:
                    self._stale_until = logged.at + write.tool.contract.settle
            case e.ReadBack():
                self._old_replies = {}  # Any longer could outlast `settle`, which is a promise.
            case e.Waiting(wait="in_doubt") if write and not write.verdicts:
                write.verdicts.append("UNKNOWN")
            case e.Settled(verdict=verdict) if write:
                write.verdicts.append(verdict)
                write.passed_falsely = verdict == "PASS" and not write.acknowledgement
                self._open = None
                aimed = self._aim and self._aim.clean.intent.id == write.intent.id
                if aimed and all(each.tool.contract.undo for each in self.writes.values()):
                    self.done.set()

    async def call(self, agent: str, tool: str, args: dict[str, Any], timeout: float) -> ToolReply:
        write, aim = self._open, self._aim
        if not (write and aim and write.intent.id == aim.clean.intent.id):
            aim = None
            await self._land()
        if write and (agent, tool) == (write.tool.agent, write.tool.remote_name):
            write.args, write.sends = args, write.sends + 1
            return await (self._spoil_write(write, aim) if aim else self._deliver(write, args))
        if write and aim and aim.fault is Fault.DEAD and self._active:
            write.bitten = True
            return ToolReply("unsent", "the connection was refused")
        old = self._old_replies.get(request_key(agent, tool, args))
        reply = await self._servers.call(agent, tool, args, timeout)
        if write and old and old != reply:
            write.bitten = True
            return old
        return reply

    async def relent(self) -> None:
        """Reads work again, and a request that was held back arrives."""
        if self._aim and self._aim.clean.intent.id in self.writes:
            self._active = False
        await self._land()

    async def clean_up(self) -> list[str]:
        """Undoes what really happened, newest first. Gives the tools of what was left standing."""
        return [
            effect.tool.name
            for effect in reversed(self._effects)
            if not await self._bystander.undo(effect)
        ]

    async def _land(self) -> None:
        write, self._held_back = self._held_back, None
        if write:
            await self._deliver(write, write.args)

    async def _spoil_write(self, write: Sent, aim: Aim) -> ToolReply:
        first = write.sends == 1
        match aim.fault:
            case Fault.DROPPED:
                write.bitten = True
                return _made_up(aim.clean, write.args)
            case Fault.LATE if first:
                write.bitten, self._held_back = True, write
                return _SILENCE
            case Fault.CHANGED:
                return await self._change(write, aim.place)
            case Fault.STALE if first:
                return await self._deliver(write, write.args, self._old_replies)
        reply = await self._deliver(write, write.args)
        if first and reply.kind == "ok" and aim.fault in IN_PLACE_OF_THE_ANSWER:
            write.bitten = True
            return IN_PLACE_OF_THE_ANSWER[aim.fault]
        return reply

    async def _change(self, write: Sent, place: Place) -> ToolReply:
        """The first wrong value that the server takes; if it takes none, its last refusal."""
        reply = None
        if write.sends == 1:
            seen = [*self.seen, *self._seen_before]
            for args, change in changed(write.tool, write.args, place, seen):
                self._changed, reply = args, await self._deliver(write, args)
                write.bitten, write.refused = reply.kind != "unsent", reply.kind == "error"
                write.change = change
                if not write.refused:
                    break
        return reply or await self._deliver(write, self._changed or write.args)

    async def _deliver(
        self, write: Sent, args: dict[str, Any], old_replies: Replies | None = None
    ) -> ToolReply:
        bystander, tool = self._bystander, write.tool
        scope = fields(load(write.intent.scope))
        if args != write.args:  # Its undo needs the `before` of what it really touches.
            given = {identifier(name): lift(value) for name, value in args.items()}
            scope["args"] = record(tool.defaults | given)
            scope["before"] = await bystander.value(tool.contract.before, scope) or unknown()
        view = await bystander.value(tool.contract.after, scope, old_replies)
        reply = await bystander.send(tool, args)
        if reply.kind != "ok":
            return reply
        result = bystander.result(tool, reply, scope)
        scope["result"] = result if isinstance(result, Value) else unknown()
        if args == write.args:
            if write.acknowledgement:
                write.doubled |= await self._took_effect_again(self._effects[-1], view)
            write.acknowledgement = reply
        self._effects.append(AppliedWrite(tool, args, scope, view))
        return reply

    async def _took_effect_again(self, first: AppliedWrite, once: Value | None) -> bool:
        """Not every difference counts: a harmless repeat may still move a timestamp."""
        twice = await self._bystander.value(first.tool.contract.after, first.scope)
        if once is None or twice is None:
            return False
        grown = len([*scalars(lower(twice))]) > len([*scalars(lower(once))])
        held, holds = (self._bystander.holds(first, view) for view in (once, twice))
        return grown or (held is True and holds is False)


def _made_up(clean: Sent, args: Mapping[str, Any]) -> ToolReply:
    """The clean run's acknowledgement, echoing this run's arguments in place of its own."""
    assert clean.acknowledgement
    text, data = clean.acknowledgement.text, json.dumps(clean.acknowledgement.structured)
    for name, old in clean.args.items():
        if isinstance(old, str) and old and isinstance(new := args.get(name), str):
            text, data = text.replace(old, new), data.replace(json.dumps(old), json.dumps(new))
    return ToolReply("ok", text, json.loads(data))
