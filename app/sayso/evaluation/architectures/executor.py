"""Calling tools and running plans with no gate, guard, approval or read-back."""

import asyncio
import json
import secrets
from collections.abc import Mapping

from sayso.authoring.drill.direct_client import DirectClient
from sayso.contracts.messages import digest
from sayso.core.outcomes import RECOVERY, FailureClass
from sayso.language.eval import evaluator as ev
from sayso.language.eval.evaluator import CallFailure
from sayso.language.syntax.parser import ParsedPlan
from sayso.language.values import Value, lift, lower, record, text_of
from sayso.policy.context import CallContext, PolicyContext
from sayso.policy.guard import arguments
from sayso.runtime.ports import Servers

MAX_SHOWN = 60_000
"""Characters of one result."""


class BaselineExecutor:
    """Does what any careful client does: it checks schemas, retries what is safe to retry, and
    keeps an idempotency key until the call has been acknowledged."""

    def __init__(self, servers: Servers, setting: PolicyContext, *, any_tool: bool = False) -> None:
        self._bystander, self.setting = DirectClient(servers, setting), setting
        self.tools = {
            name: tool
            for name, tool in setting.rulebook.tools.items()
            if tool.definition and not tool.changed
            if any_tool or setting.permissions.allow(tool.permission)
        }
        self._limited = not any_tool
        self._keys: dict[str, str] = {}
        self.log: list[str] = []
        """Each call and what came of it, as a model is told."""

    @property
    def spent(self) -> bool:
        return self._limited and len(self.log) >= self.setting.rulebook.limits.tool_calls

    async def call(self, name: str, args: Mapping[str, Value]) -> Value | CallFailure:
        if self.spent:
            return CallFailure("No tool calls are left.", answered=False)
        at, given = len(self.log), ", ".join(f"{key}={_shown(v)}" for key, v in args.items())
        self.log.append(f"{name}({given})")
        result = await self._call(name, args)
        said = f"failed: {result.message}" if isinstance(result, CallFailure) else _shown(result)
        self.log[at] += f" -> {said}"
        return result

    async def run(self, plan: ParsedPlan, names: Mapping[str, Value]) -> ev.PlanProgress:
        """To its end. As in Sayso, reads run side by side, and a write runs alone."""
        given = {"memory": record({}), "shown": lift([]), "it": lift(None), "latest": lift(None)}
        cursor = ev.start(plan, {**given, **self.setting.names, **names})
        done: dict[str, Value | CallFailure] = {}
        while True:
            progress = ev.advance(
                cursor, lambda c: done.get(c.step), self.setting.rulebook.is_write
            )
            if progress.end:
                return progress
            cursor, ready = progress.cursor, progress.ready
            results = await asyncio.gather(*(self.call(each.tool, each.args) for each in ready))
            done.update(zip((each.step for each in ready), results, strict=True))

    async def _call(self, name: str, args: Mapping[str, Value]) -> Value | CallFailure:
        if not (tool := self.tools.get(name)):
            return CallFailure("There is no such tool for this user.", answered=False)
        asked = digest(name, lower(record(tool.defaults | dict(args))))
        key = self._keys.setdefault(asked, secrets.token_hex(16))
        case = CallContext(self.setting, tool, args, "", key=key)
        if wrong := [f"{each.message} {each.hint or ''}".strip() for each in arguments(case)]:
            return CallFailure(" ".join(wrong), answered=False)
        sent = tool.for_server(case.full_args)
        reply = await self._bystander.send(tool, sent)
        for pause in RECOVERY[FailureClass.TRANSIT].retry_after:
            if reply.kind == "unsent" or (reply.kind == "lost" and not tool.is_write):
                await asyncio.sleep(pause)
                reply = await self._bystander.send(tool, sent)
        result = self._bystander.result(tool, reply, case.scope)
        if isinstance(result, Value):
            self._keys.pop(asked, None)
        elif tool.is_write and reply.kind not in ("error", "unsent"):
            return CallFailure(f"{result.message}. It may or may not have taken effect.", False)
        return result


def trouble(end: ev.End | None) -> tuple[str, int] | None:
    """Why a plan stopped short, and at which line. None if it came to an end of its own."""
    match end:
        case ev.CheckFailed(message, line, error):
            return f"This does not hold: {text_of(message)}. {error or ''}".strip(), line
        case ev.CallFailed(call, failure):
            return f"{call.tool} failed: {failure.message}", call.line
        case ev.EvaluationFailed(_, message, line, hint):
            return f"{message} {hint or ''}".strip(), line
    return None


def _shown(value: Value) -> str:
    text = json.dumps(lower(value), ensure_ascii=False)
    return text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]}... (cut)"
