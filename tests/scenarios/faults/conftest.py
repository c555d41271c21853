import asyncio
from collections import Counter

import pytest

from sayso.agents.connection import Connection
from sayso.contracts.messages import ToolReply
from tests.support.bank import until
from tests.support.timeouts import no_timeouts  # noqa: F401


@pytest.fixture
def time_out(world, monkeypatch):
    """`time_out(tool, times=1)` makes the tool's next calls time out once the bank holds them.

    A short `timeout` could pass before the call had arrived, or on a call that is not held.
    """
    call, due, lost = Connection.call, Counter(), set()

    async def call_until_held(self, tool, args, timeout, usual):
        if not due[tool]:
            return await call(self, tool, args, timeout, usual)
        due[tool] -= 1

        def lose_one():
            held = world.bank.sql("SELECT id FROM calls WHERE tool = ? AND state = 'held'", tool)
            if fresh := {row["id"] for row in held} - lost:
                lost.add(min(fresh))
            return fresh

        calling = asyncio.create_task(call(self, tool, args, timeout, usual))
        try:
            await until(lose_one)
        finally:
            calling.cancel()
        return ToolReply("lost", f"no answer within {timeout:g} s")

    monkeypatch.setattr(Connection, "call", call_until_held)
    return lambda tool, times=1: due.update({tool: times - due[tool]})
