"""Serves one request to /mcp/tools, whose tools are the governed tools themselves."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import mcp_types as types
from fastapi import Request
from mcp.server import ServerRequestContext

from sayso.api.auth.state import auth_state_of
from sayso.api.auth.tokens import TokenClaims
from sayso.api.mcp.tool_definitions import CANCEL, OWN_TOOLS, WAIT, definition_of, tools_by_name
from sayso.api.problems import handle_error
from sayso.api.streaming.stream_slots import StreamSlot
from sayso.contracts.roles import Permissions
from sayso.contracts.rulebook import Rulebook
from sayso.contracts.server_content import text_block
from sayso.contracts.tool import Tool
from sayso.runtime.errors import BadArguments, NoSuchRun, Overloaded, TooMany
from sayso.runtime.gateway.gateway import Hold
from sayso.runtime.gateway.results import CallResult, too_late_to_cancel
from sayso.runtime.service import Service
from sayso.store.errors import Unavailable
from sayso.telemetry.context import continue_trace

log = logging.getLogger(__name__)

HOLD_SECONDS = 50
WAIT_SECONDS = 3  # Some clients give up after 5.
INSTRUCTIONS = (
    "Sayso checks these tools' calls, asks a person for any approval, and reads writes back. An "
    "error starts with NOT DONE, FAILED, UNKNOWN or ALREADY DONE, and says what to do next. "
    "Personal data is shown as placeholders such as <EMAIL_ADDRESS_1>. Pass them on exactly as "
    "they are, also inside longer text: the tool gets the real value."
)

SchemaLookup = Callable[[str], dict[str, Any] | None]


@dataclass(frozen=True)
class GatewayRequest:
    request: Request
    claims: TokenClaims
    service: Service
    slot: StreamSlot

    async def on_list_tools(self, *_: object) -> types.ListToolsResult:
        offered = self._offered(await self.service.rulebook())
        governed = [definition_of(name, tool) for name, tool in offered.items()]
        return types.ListToolsResult(tools=[*governed, *OWN_TOOLS])

    async def schema_lookup(self) -> SchemaLookup | None:
        """The SDK checks a call's headers against its schema. Without this it lists every tool."""
        try:
            rulebook = await self.service.rulebook()
        except Unavailable:
            return None  # The call itself reports this, as a tool error.

        def input_schema(name: str) -> dict[str, Any] | None:
            tool = tools_by_name(rulebook).get(name)
            is_offered = tool and _is_offered(tool, rulebook.permissions(self.claims.user))
            return definition_of(name, tool).input_schema if tool and is_offered else None

        return input_schema

    def _offered(self, rulebook: Rulebook) -> dict[str, Tool]:
        permissions, tools = rulebook.permissions(self.claims.user), tools_by_name(rulebook)
        return {name: tool for name, tool in tools.items() if _is_offered(tool, permissions)}

    async def on_call_tool(
        self, context: ServerRequestContext[Any, Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        """Every error is a tool error, since some clients hide a protocol error from the model."""
        continue_trace((call.meta or {}).get("traceparent"))

        async def on_progress(seconds: float) -> None:
            await context.session.report_progress(round(seconds, 1), message="Still running.")

        try:
            seconds = self.slot.long_poll(
                WAIT_SECONDS if call.name in (WAIT, CANCEL) else HOLD_SECONDS
            )
            hold = Hold(seconds, on_progress, auth_state_of(self.request).base_url(self.request))
            result = await self._serve(call.name, call.arguments or {}, hold)
            if not await self.request.is_disconnected():
                await self.service.gateway.note_handed_over(result)
        except Exception as error:
            return await self._error(call.name, error)
        if call.name == CANCEL and result.run.writes and not result.label:
            result = too_late_to_cancel(result)
        is_status = (call.name == WAIT and not result.run.end) or (
            call.name == CANCEL and not result.run.writes
        )
        return _tool_result(result, hold.link(result.run), is_status=is_status)

    async def _serve(self, name: str, args: dict[str, Any], hold: Hold) -> CallResult:
        gateway, user = self.service.gateway, self.claims.user
        agent = gateway.agent(user, self.claims.agent_id)
        if name in (WAIT, CANCEL):
            if not isinstance(run_id := args.get("run_id"), str) or len(run_id) > 128:
                raise BadArguments(f"{name} needs run_id, the id that an earlier answer gave.")
            if name == CANCEL and not (await gateway.own_run(agent, run_id)).end:
                await self.service.cancel(user, run_id)
            return await gateway.wait(agent, run_id, hold)
        rulebook = await self.service.rulebook()
        if (tool := tools_by_name(rulebook).get(name)) is None:
            similar = get_close_matches(name[:100], self._offered(rulebook), cutoff=0.5)
            hint = f"Did you mean {' or '.join(similar)}?" if similar else "List the tools again."
            raise BadArguments(f"There is no tool {name!r:.80}. {hint}")
        return await gateway.call(user, agent, rulebook, tool, args, hold)

    async def _error(self, name: str, error: Exception) -> types.CallToolResult:
        if isinstance(error, NoSuchRun):
            text = "NOT DONE: You have made no call with that run_id."
        elif isinstance(error, BadArguments | TooMany | Overloaded):
            text = f"NOT DONE: {error} Nothing was called."
        else:
            problem = await handle_error(self.request, error)
            if problem.status_code == 500:
                log.exception("A call of %.80r through the gateway failed.", name)
            detail = json.loads(bytes(problem.body))["detail"]
            text = f"UNKNOWN: {detail} Repeat the same call shortly: no write is made twice."
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


def _is_offered(tool: Tool, permissions: Permissions) -> bool:
    return tool.is_offered and permissions.allow(tool.permission)


def _tool_result(result: CallResult, link: str, *, is_status: bool) -> types.CallToolResult:
    run, content = result.run, list(result.content)
    if result.label:
        content.insert(0, text_block(f"{result.label}: {result.cause} {result.advice}"))
    elif result.advice:
        content.append(text_block(result.advice))
    outcome = run.end.outcome.value if run.end else None
    meta = {"sayso/run": {"id": run.id, "status": run.status, "outcome": outcome, "link": link}}
    fields = {"content": content, "isError": bool(result.label) and not is_status, "_meta": meta}
    if result.structured is not None:
        fields["structuredContent"] = result.structured
    return types.CallToolResult.model_validate(fields)
