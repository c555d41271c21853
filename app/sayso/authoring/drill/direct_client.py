"""Calls tools and evaluates contract expressions directly against the servers, outside a run."""

import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sayso.contracts.configuration import Configuration
from sayso.contracts.messages import ToolReply
from sayso.contracts.roles import User
from sayso.contracts.rulebook import Rulebook
from sayso.contracts.tool import Tool
from sayso.core import events as e
from sayso.core.commands import CallTool
from sayso.core.steps.tool_replies import receive, with_error_recognised
from sayso.language.eval.evaluator import CallFailure, ToolCall, evaluate
from sayso.language.syntax.tree import NOW
from sayso.language.values import Value, lower, now_at, unknown
from sayso.policy.context import CallContext, PolicyContext, with_status
from sayso.policy.wrapping import sent_arguments
from sayso.runtime.ports import Servers

Scope = Mapping[str, Value]
Replies = dict[str, ToolReply]  # By `request_key`.


@dataclass(frozen=True)
class AppliedWrite:
    """A write that a server acknowledged, with the arguments that the server received."""

    tool: Tool
    args: dict[str, Any]
    scope: Scope  # `args`, `call`, `before` and `result`.
    prior_state: Value | None  # The value of the contract's `after` just before the write.


def request_key(agent: str, tool: str, args: Mapping[str, Any]) -> str:
    return json.dumps([agent, tool, args], sort_keys=True)


def policy_context(configuration: Configuration, servers: Servers, user: User) -> PolicyContext:
    rulebook = Rulebook.of(configuration, servers.definitions())
    return PolicyContext(rulebook, user, datetime.now(UTC).date().isoformat(), ())


class DirectClient:
    """Its calls bypass the injector and the journal."""

    def __init__(self, servers: Servers, policy: PolicyContext) -> None:
        self._servers, self._policy = servers, policy
        self._called: list[Tool] = []  # The tools that expressions called, in order.

    async def send(self, tool: Tool, args: dict[str, Any]) -> ToolReply:
        if isinstance(sent := sent_arguments(self._policy, tool, args), CallFailure):
            return ToolReply("refused", sent.message)
        reply = await self._servers.call(tool.agent, tool.server_tool, sent, tool.contract.timeout)
        return with_error_recognised(self._policy, tool, reply)

    def request_key(self, tool: Tool, args: dict[str, Any]) -> str:
        """The key of the request that `send` makes for these arguments."""
        sent = sent_arguments(self._policy, tool, args)
        return request_key(tool.agent, tool.server_tool, sent if isinstance(sent, dict) else args)

    def result(self, tool: Tool, reply: ToolReply, scope: Scope) -> Value | CallFailure:
        """The value that a plan would get from this reply, ignoring the contract's `expect`."""
        called = e.Called(step="", id="", tool=tool.name, args={}, attempt=1, purpose="step")
        send = CallTool(called, tool, self._policy, {"before": unknown(), **scope})
        answer = receive(send, reply, 0)[0]
        assert isinstance(answer, e.Answered)
        if answer.reply != "ok" and answer.result is None:
            is_absent = answer.reply == "error" and tool.means_absent(answer.status)
            return CallFailure(answer.error or "", answered=is_absent)
        return tool.result_value(answer.result, "")

    async def value(
        self, source: str | None, scope: Scope, replies: Replies | None = None
    ) -> Value | None:
        """Evaluates an expression, recording its calls in `replies`. None if it has no value."""
        if source is None:
            return None
        expression = self._policy.rulebook.expression(source)
        names = {
            **self._policy.names,
            NOW: now_at(time.time()),
            "result": unknown(),
            **with_status(scope),
        }
        done: dict[str, Value | CallFailure] = {}
        wanted: list[ToolCall] = []

        def results(call: ToolCall) -> Value | CallFailure | None:
            if call.step not in done:
                wanted.append(call)
            return done.get(call.step)

        while (found := evaluate(expression, names, results)) is None:
            done[wanted[0].step] = await self._call_tool(wanted[0], replies)
            wanted.clear()
        return found if isinstance(found, Value) and found.known else None

    def holds(self, write: AppliedWrite, after: Value | None) -> bool | None:
        """Whether the write's `ensure` holds, given this value of its `after`."""
        if (ensure := write.tool.contract.ensure) is None:
            return None
        scope = {**with_status(write.scope), "after": unknown() if after is None else after}
        failed_when = write.tool.contract.failed_when
        if failed_when and self._policy.holds(failed_when, scope, error=False):
            return False
        return self._policy.holds(ensure, scope, error=None)

    async def undo(self, write: AppliedWrite) -> bool:
        """Undoes the write if it is still in effect. Returns False if it may remain."""
        contract = write.tool.contract
        after = await self.value(contract.after, write.scope)
        prior = write.prior_state
        unchanged = after is not None and prior and lower(after) == lower(prior)
        if unchanged or self.holds(write, after) is False:
            return True
        earlier = len(self._called)
        done = await self.value(contract.undo, write.scope) is not None
        # A conditional `undo` may have chosen to call nothing.
        return done and any(tool.is_write for tool in self._called[earlier:])

    async def _call_tool(self, call: ToolCall, replies: Replies | None) -> Value | CallFailure:
        tool = self._policy.rulebook.tools[call.tool]
        key, now = secrets.token_hex(16), now_at(time.time())
        context = CallContext(self._policy, tool, call.args, call.step, key=key, now=now, began=now)
        if not all(value.known for value in context.full_args.values()):
            return unknown()
        args = tool.for_server(context.full_args)
        self._called.append(tool)
        reply = await self.send(tool, args)
        if replies is not None:
            replies[self.request_key(tool, args)] = reply
        return self.result(tool, reply, context.scope)
