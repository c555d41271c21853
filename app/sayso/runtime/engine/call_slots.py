"""One run's places in the agents' queues.

A read waits after it is journaled. A write gets its slot first, so that nothing comes between its
commit and its sending, and so that a cancel or a shutdown finds no write that is only half made.
"""

import asyncio
from collections.abc import Callable

from sayso.agents.agents import CallSlot, QueuedCaller
from sayso.contracts.messages import ToolReply
from sayso.core.commands import CallTool, Command, Sleep
from sayso.core.state import RunState
from sayso.runtime.ports import Servers

PAUSE_PER_QUEUED_READ = 0.004
"""Seconds. A decision looks at every queued read, so a long loop's answers share decisions."""


class CallSlots:
    def __init__(self, servers: Servers, run: RunState, wake: Callable[[], None]) -> None:
        """`wake` asks the driver for a decision."""
        self._servers, self._run, self._wake = servers, run, wake
        self._slots: set[CallSlot] = set()
        self._queued = 0
        self._for_write: dict[str, CallSlot] = {}
        self._kept: list[CallSlot] = []
        """The slots of finished `before` reads. A write takes over, so its `before` stays fresh."""
        self._waiter: asyncio.Task[bool] | None = None
        self._timer: asyncio.TimerHandle | None = None

    def admit(self, commands: list[Command]) -> list[Command]:
        """All of a decision's commands or, while its write has no slot, only its alarms."""
        write = next((c for c in commands if isinstance(c, CallTool) and c.tool.is_write), None)
        if write and write.called.id not in self._for_write:
            self._drop_write()
            self._for_write[write.called.id] = self._reserve(write)
        elif not write:
            self._drop_write()
        while self._kept:
            self.release(self._kept.pop())
        if not write or (granted := self._for_write[write.called.id].granted).is_set():
            return commands
        if self._waiter is None:
            self._waiter = asyncio.create_task(granted.wait())
            self._waiter.add_done_callback(lambda _: self._wake())
        return [each for each in commands if isinstance(each, Sleep)]

    def take(self, send: CallTool) -> CallSlot:
        return self._for_write.pop(send.called.id) if send.tool.is_write else self._reserve(send)

    async def wait_for(self, slot: CallSlot) -> bool:
        """Whether the run still wants the call, once its turn has come."""
        if slot.granted.is_set():
            return True
        run, was_cancelled = self._run, self._run.cancelled
        self._queued += 1
        await slot.granted.wait()
        self._queued -= 1
        if run.end or (run.cancelled and not was_cancelled and not slot.caller.urgent):
            self.release(slot)
        return not slot.released

    async def call(self, slot: CallSlot, send: CallTool) -> ToolReply:
        tool, args = send.tool, send.called.args
        call = self._servers.call(tool.agent, tool.remote_name, args, tool.contract.timeout)
        reply = await slot.measure(call)
        if send.called.purpose == "before" and self._run.claim:
            self._kept.append(slot)
        else:
            self.release(slot)
        return reply

    def wake_after_call(self) -> None:
        """Soon, and at once if the next decision is cheap or may send a write."""
        if not self._queued or self._run.claim:
            self._wake()
        elif self._timer is None:
            pause = self._queued * PAUSE_PER_QUEUED_READ
            self._timer = asyncio.get_running_loop().call_later(pause, self._ring)

    def close(self) -> None:
        self._drop_write()
        # Those that wait go first, or they would be granted the slots of the others.
        for slot in sorted(self._slots, key=lambda each: each.granted.is_set()):
            self.release(slot)

    def _ring(self) -> None:
        self._timer = None
        self._wake()

    def _reserve(self, send: CallTool) -> CallSlot:
        run, tool = self._run, send.tool
        urgent = run.open_write is not None or (tool.is_write and bool(tool.contract.before))
        caller = QueuedCaller(run.start.user.id, len(self._slots), urgent)
        slot = self._servers.reserve(tool.agent, tool.remote_name, caller)
        self._slots.add(slot)
        return slot

    def release(self, slot: CallSlot) -> None:
        self._slots.discard(slot)
        slot.release()

    def _drop_write(self) -> None:
        if self._waiter:
            self._waiter.cancel()
            self._waiter = None
        while self._for_write:
            self.release(self._for_write.popitem()[1])
