"""Makes the calls of an experiment, and records what reads answer."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from sayso.authoring.drill.direct_client import DirectClient, Scope
from sayso.authoring.learn.samples import FORBIDDEN, Reads, SampleEvaluator, key_of
from sayso.contracts.content_blocks import parse_result
from sayso.contracts.messages import ToolReply
from sayso.contracts.tool import Tool
from sayso.language.eval.evaluator import CallFailure, ToolCall
from sayso.language.limits import TooLarge
from sayso.language.values import Value, lift
from sayso.policy import guard
from sayso.policy.context import CallContext
from sayso.runtime.ports import Servers

MAX_WAITS = 3
MAX_WAIT_SECONDS = 30
_TOO_MANY_REQUESTS = 429


class TrialClient:
    def __init__(self, servers: Servers, replay: SampleEvaluator) -> None:
        self.client, self.replay = DirectClient(servers, replay.policy), replay
        self._slots = asyncio.Semaphore(4)

    async def call(self, call: CallContext) -> tuple[ToolReply, Value | CallFailure]:
        """Sends only what the guard would let a contract send."""
        if objections := [*guard.availability(call), *guard.arguments(call)]:
            message = objections[0].message
            return ToolReply("refused", message), CallFailure(message, answered=False)
        async with self._slots:
            reply = await self.client.send(call.tool, call.server_args)
            for _ in range(MAX_WAITS):
                if reply.status != _TOO_MANY_REQUESTS:
                    break
                await asyncio.sleep(min(reply.retry_after or 1, MAX_WAIT_SECONDS))
                reply = await self.client.send(call.tool, call.server_args)
        result = _unmarked(call.tool, reply) or self.client.result(call.tool, reply, call.scope)
        if isinstance(result, CallFailure):
            result = replace(result, cause=reply.status)
        return reply, result

    async def read(self, sources: Iterable[tuple[str, Scope]], reads: Reads) -> Reads:
        """Adds to `reads` the calls that these expressions need. It never makes a write."""
        sources = list(sources)
        tools = self.replay.policy.rulebook.tools
        while True:
            wanted: list[ToolCall] = []
            for source, scope in sources:
                self.replay.outcome(source, scope, reads, wanted)
            calls = {key_of(call): call for call in wanted if not tools[call.tool].is_write}
            if not (missing := [key for key in calls if key not in reads]):
                return reads
            results = await asyncio.gather(*(self._read(calls[key]) for key in missing))
            reads.update(zip(missing, results, strict=True))

    async def _read(self, call: ToolCall) -> Value | CallFailure:
        tool = self.replay.policy.rulebook.tools[call.tool]
        _, result = await self.call(replace(self.replay.context(tool, {}), args=call.args))
        # Some services say 403 for what does not exist. If a contract needs that, it says so.
        if isinstance(result, CallFailure) and result.cause == FORBIDDEN:
            may_add = "absent" not in tool.contract.model_fields_set
            return replace(result, answered=result.answered or may_add)
        return result


def _unmarked(tool: Tool, reply: ToolReply) -> Value | None:
    """A plain JSON result, without the cost of marks, which no experiment looks at."""
    if tool.is_rest and reply.kind == "ok" and not tool.contract.parse:
        result, problem = parse_result(reply, tool)
        with suppress(TooLarge):
            return None if problem or not isinstance(result, dict | list) else lift(result)
    return None
