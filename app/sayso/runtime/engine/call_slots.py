"""One run's slots in the agents' call queues.

A read waits for its slot after it is journaled. A write gets its slot first, so that it is sent
right after its commit, and a cancel or a shutdown never finds it committed but still queued.
"""

import asyncio
from collections.abc import Callable

from sayso.agents.call_queue import CallSlot, QueuedCaller
from sayso.contracts.messages import ToolReply
from sayso.core.commands import CallTool, Command, Sleep
from sayso.core.state import RunState
from sayso.language.eval.evaluator import CallFailure
from sayso.policy.wrapping import sent_arguments
from sayso.runtime.reload.generations import Generation

SECONDS_PER_QUEUED_READ = 0.004
"""Each decision visits every queued read, so the driver waits to batch a long loop's answers."""


class CallSlots:
    def __init__(self, generation: Generation, run: RunState, wake: Callable[[], None]) -> None:
        """`wake` asks the driver for a decision."""
        self.generation, self._run, self._wake = generation, run, wake
        self._slots: dict[CallSlot, Generation] = {}
        """A call goes to the agent in whose queue it stood, even after a reload."""
        self._queued = 0
        self._for_write: dict[str, CallSlot] = {}
        self._kept: list[CallSlot] = []
        """The slots of finished `before` reads. The write gets one, so `before` stays fresh."""
        self._waiter: asyncio.Task[bool] | None = None
        self._timer: asyncio.TimerHandle | None = None

    def admit(self, commands: list[Command]) -> list[Command]:
        """All of a decision's commands, or only its timers while its write has no slot."""
        write = next((c for c in commands if isinstance(c, CallTool) and c.tool.is_write), None)
        reserved = write and self._for_write.get(write.called.id)
        if write and not (reserved and self._slots[reserved] is self.generation):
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

    def take(self, command: CallTool) -> CallSlot:
        return (
            self._for_write.pop(command.called.id)
            if command.tool.is_write
            else self._reserve(command)
        )

    async def wait_for(self, slot: CallSlot) -> bool:
        """Waits until the slot is granted, and returns whether the run still wants the call."""
        if slot.granted.is_set():
            return True
        run, was_cancelled = self._run, self._run.cancelled
        self._queued += 1
        await slot.granted.wait()
        self._queued -= 1
        if run.end or (run.cancelled and not was_cancelled and not slot.caller.urgent):
            self.release(slot)
        return not slot.released

    async def call(self, slot: CallSlot, command: CallTool) -> ToolReply:
        tool, generation = command.tool, self._slots.get(slot, self.generation)
        args = sent_arguments(command.policy, tool, command.called.args)
        if isinstance(args, CallFailure):
            self.release(slot)
            return ToolReply("refused", args.message.rstrip("."))
        if accounts := generation.accounts.get(tool.agent):
            call = accounts.call(slot.caller.user, tool.server_tool, args, tool.contract.timeout)
        else:
            call = generation.servers.call(
                tool.agent, tool.server_tool, args, tool.contract.timeout
            )
        reply = await slot.measure(call)
        if command.called.purpose == "before" and self._run.claim:
            self._kept.append(slot)
        else:
            self.release(slot)
        return reply

    def wake_after_call(self) -> None:
        """Wakes the driver soon: at once if the next decision is cheap or may send a write."""
        if not self._queued or self._run.claim:
            self._wake()
        elif self._timer is None:
            pause = self._queued * SECONDS_PER_QUEUED_READ
            self._timer = asyncio.get_running_loop().call_later(pause, self._on_timer)

    def close(self) -> None:
        self._drop_write()
        # Waiting slots are released first, or they would be granted in place of the others.
        for slot in sorted(self._slots, key=lambda each: each.granted.is_set()):
            self.release(slot)

    def _on_timer(self) -> None:
        self._timer = None
        self._wake()

    def _reserve(self, command: CallTool) -> CallSlot:
        run, tool = self._run, command.tool
        urgent = run.open_write is not None or (tool.is_write and bool(tool.contract.before))
        caller = QueuedCaller(run.start.user.id, len(self._slots), urgent)
        slot = self.generation.servers.reserve(tool.agent, tool.server_tool, caller)
        self._slots[slot] = self.generation
        return slot

    def release(self, slot: CallSlot) -> None:
        self._slots.pop(slot, None)
        slot.release()

    def _drop_write(self) -> None:
        if self._waiter:
            self._waiter.cancel()
            self._waiter = None
        while self._for_write:
            self.release(self._for_write.popitem()[1])
