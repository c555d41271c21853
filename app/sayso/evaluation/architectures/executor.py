"""Calls tools and runs plans with no gate, guard, approval or read-back."""

import asyncio
import json
import secrets
import time
from collections.abc import Mapping

from sayso.authoring.drill.direct_client import DirectClient
from sayso.contracts.messages import digest
from sayso.core.outcomes import RECOVERY, FailureClass
from sayso.language.eval import evaluator as ev
from sayso.language.eval.evaluator import CallFailure
from sayso.language.syntax.parser import ParsedPlan
from sayso.language.syntax.tree import NOW
from sayso.language.values import Value, lift, lower, now_at, record, text_of
from sayso.policy.context import CallContext, PolicyContext
from sayso.policy.guard import arguments
from sayso.runtime.ports import Servers

MAX_RESULT_LENGTH = 60_000


class BaselineExecutor:
    """Acts as a careful client: checks schemas, retries safe calls, and reuses idempotency keys."""

    def __init__(self, servers: Servers, policy: PolicyContext, *, any_tool: bool = False) -> None:
        self._client, self.policy = DirectClient(servers, policy), policy
        self.tools = {
            name: tool
            for name, tool in policy.rulebook.tools.items()
            if tool.is_offered
            if any_tool or policy.permissions.allow(tool.permission)
        }
        self._limited = not any_tool
        self._keys: dict[str, str] = {}
        self.log: list[str] = []  # Each call and its result, as shown to the model.

    @property
    def out_of_calls(self) -> bool:
        return self._limited and len(self.log) >= self.policy.rulebook.limits.tool_calls

    async def call(self, name: str, args: Mapping[str, Value]) -> Value | CallFailure:
        if self.out_of_calls:
            return CallFailure("No tool calls are left.", answered=False)
        index, given = len(self.log), ", ".join(f"{key}={_format(v)}" for key, v in args.items())
        self.log.append(f"{name}({given})")
        result = await self._call(name, args)
        text = f"failed: {result.message}" if isinstance(result, CallFailure) else _format(result)
        self.log[index] += f" -> {text}"
        return result

    async def run(self, plan: ParsedPlan, names: Mapping[str, Value]) -> ev.PlanProgress:
        """Runs a plan to its end. As in Sayso, reads run concurrently and a write runs alone."""
        given = {"memory": record({}), "shown": lift([]), "it": lift(None), "latest": lift(None)}
        cursor = ev.start(plan, {**given, **self.policy.names, NOW: now_at(time.time()), **names})
        done: dict[str, Value | CallFailure] = {}
        is_write = self.policy.rulebook.is_write
        while True:
            progress = ev.advance(cursor, lambda call: done.get(call.step), is_write)
            if progress.end:
                return progress
            cursor, ready = progress.cursor, progress.ready
            results = await asyncio.gather(*(self.call(each.tool, each.args) for each in ready))
            done.update(zip((each.step for each in ready), results, strict=True))

    async def _call(self, name: str, args: Mapping[str, Value]) -> Value | CallFailure:
        if not (tool := self.tools.get(name)):
            return CallFailure("There is no such tool for this user.", answered=False)
        call_digest = digest(name, lower(record(tool.defaults | dict(args))))
        key = self._keys.setdefault(call_digest, secrets.token_hex(16))
        now = now_at(time.time())
        context = CallContext(self.policy, tool, args, "", key=key, now=now, began=now)
        if problems := [f"{each.message} {each.hint or ''}".strip() for each in arguments(context)]:
            return CallFailure(" ".join(problems), answered=False)
        sent = tool.for_server(context.full_args)
        reply = await self._client.send(tool, sent)
        for pause in RECOVERY[FailureClass.TRANSIT].retry_after:
            if reply.kind == "unsent" or (reply.kind == "lost" and not tool.is_write):
                await asyncio.sleep(pause)
                reply = await self._client.send(tool, sent)
        result = self._client.result(tool, reply, context.scope)
        if isinstance(result, Value):
            self._keys.pop(call_digest, None)  # A key is kept until its call is acknowledged.
        elif tool.is_write and reply.kind not in ("error", "unsent"):
            return CallFailure(f"{result.message}. It may or may not have taken effect.", False)
        return result


def failure_of(end: ev.End | None) -> tuple[str, int] | None:
    """The message and line of a plan's failure, or None if the plan ended normally."""
    match end:
        case ev.CheckFailed(message, line, error):
            return f"This does not hold: {text_of(message)}. {error or ''}".strip(), line
        case ev.CallFailed(call, failure):
            return f"{call.tool} failed: {failure.message}", call.line
        case ev.EvaluationFailed(_, message, line, hint):
            return f"{message} {hint or ''}".strip(), line
    return None


def _format(value: Value) -> str:
    text = json.dumps(lower(value), ensure_ascii=False)
    return text if len(text) <= MAX_RESULT_LENGTH else f"{text[:MAX_RESULT_LENGTH]}... (cut)"
