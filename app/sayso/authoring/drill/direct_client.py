"""The drill's own eyes and hands: contract expressions, evaluated straight against the servers."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sayso.contracts.messages import ToolReply
from sayso.contracts.tool import Tool
from sayso.core import events as e
from sayso.core.commands import CallTool
from sayso.core.steps.tool_replies import receive
from sayso.language.eval.evaluator import CallFailure, ToolCall, evaluate
from sayso.language.values import Value, lower, unknown
from sayso.policy.context import CallContext, PolicyContext
from sayso.runtime.ports import Servers

Scope = Mapping[str, Value]
Replies = dict[str, ToolReply]
"""By `request_key`."""


@dataclass(frozen=True)
class AppliedWrite:
    """A write that a server has acknowledged, with the arguments that it really got."""

    tool: Tool
    args: dict[str, Any]
    scope: Scope
    """`args`, `call`, `before` and `result`."""
    view: Value | None
    """What `after` gave just before it."""


def request_key(agent: str, tool: str, args: Mapping[str, Any]) -> str:
    return json.dumps([agent, tool, args], sort_keys=True)


class DirectClient:
    """No fault touches its calls, and no journal records them."""

    def __init__(self, servers: Servers, setting: PolicyContext) -> None:
        self._servers, self._setting = servers, setting
        self._called: list[Tool] = []
        """By expressions, in order."""

    async def send(self, tool: Tool, args: dict[str, Any]) -> ToolReply:
        return await self._servers.call(tool.agent, tool.remote_name, args, tool.contract.timeout)

    def result(self, tool: Tool, reply: ToolReply, scope: Scope) -> Value | CallFailure:
        """What a plan would make of this reply, were there no `expect`."""
        called = e.Called(step="", id="", tool=tool.name, args={}, attempt=1, purpose="step")
        send = CallTool(called, tool, self._setting, {"before": unknown(), **scope})
        answer = receive(send, reply, 0)[0]
        assert isinstance(answer, e.Answered)
        if answer.reply != "ok" and answer.result is None:
            return CallFailure(answer.error or "", answered=answer.reply == "error")
        return tool.result_value(answer.result, "")

    async def value(
        self, source: str | None, scope: Scope, replies: Replies | None = None
    ) -> Value | None:
        """Makes the expression's calls, and adds them to `replies`. None if it has no value."""
        if source is None:
            return None
        expression = self._setting.rulebook.expression(source)
        names = {**self._setting.names, "result": unknown(), **scope}
        done: dict[str, Value | CallFailure] = {}
        wanted: list[ToolCall] = []

        def results(call: ToolCall) -> Value | CallFailure | None:
            if call.step not in done:
                wanted.append(call)
            return done.get(call.step)

        while (found := evaluate(expression, names, results)) is None:
            done[wanted[0].step] = await self._make(wanted[0], {} if replies is None else replies)
            wanted.clear()
        return found if isinstance(found, Value) and found.known else None

    def holds(self, effect: AppliedWrite, view: Value | None) -> bool | None:
        """Whether the write's `ensure` holds, given this value of its `after`."""
        contract = effect.tool.contract
        if contract.ensure is None:
            return None
        scope = {**effect.scope, "after": unknown() if view is None else view}
        return self._setting.holds(contract.ensure, scope, error=None)

    async def undo(self, effect: AppliedWrite) -> bool:
        """Reverses the write if it still stands. False if it may have been left standing."""
        contract = effect.tool.contract
        view = await self.value(contract.after, effect.scope)
        unchanged = view is not None and effect.view and lower(view) == lower(effect.view)
        if unchanged or self.holds(effect, view) is False:
            return True
        earlier = len(self._called)
        done = await self.value(contract.undo, effect.scope) is not None
        # A conditional `undo` may have chosen to call nothing.
        return done and any(tool.is_write for tool in self._called[earlier:])

    async def _make(self, call: ToolCall, replies: Replies) -> Value | CallFailure:
        tool = self._setting.rulebook.tools[call.tool]
        case = CallContext(self._setting, tool, call.args, call.step, key=secrets.token_hex(16))
        if not all(value.known for value in case.full_args.values()):
            return unknown()
        args = tool.for_server(case.full_args)
        self._called.append(tool)
        reply = await self.send(tool, args)
        replies[request_key(tool.agent, tool.remote_name, args)] = reply
        return self.result(tool, reply, case.scope)
