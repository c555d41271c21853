"""Tells an agent that listens when a reload has changed the tools that it is offered."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import mcp_types as types
from fastapi.responses import StreamingResponse
from mcp.server import ServerRequestContext
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.shared.exceptions import MCPError

from sayso.api.mcp.gateway import GatewayRequest
from sayso.runtime.background import in_background, wait_event
from sayso.runtime.errors import TooMany
from sayso.store.errors import StoreError

KEEP_ALIVE_SECONDS = 15
_NOTIFICATION = b'data: {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}\n\n'


async def event_stream(request: GatewayRequest) -> StreamingResponse:
    """Before the 2026 protocol, a client listens with a GET."""
    changes = await _watch(request)

    async def body() -> AsyncIterator[bytes]:
        yield b": open\n\n"
        async for changed in changes:
            yield _NOTIFICATION if changed else b": no change\n\n"

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(body(), media_type="text/event-stream", headers=headers)


async def listen(
    request: GatewayRequest,
    context: ServerRequestContext[Any, Any],
    params: types.SubscriptionsListenRequestParams,
) -> types.SubscriptionsListenResult:
    try:
        changes = await _watch(request)
    except (TooMany, StoreError) as error:
        raise MCPError(types.INTERNAL_ERROR, str(error)) from None
    handler = ListenHandler(bus := InMemorySubscriptionBus())

    async def publish() -> None:
        async for changed in changes:
            if changed:
                await bus.publish(ToolsListChanged())
        handler.close()

    async with in_background(publish()):
        return await handler(context, params)


async def _watch(request: GatewayRequest) -> AsyncIterator[bool]:
    """Returns an iterator that says at intervals whether they changed, until the token expires."""
    slot, reloads = request.slot, request.service.reloads
    # Listeners are counted apart, or idle agents would use up the slots that their calls need.
    replace(slot, user_id=f"\0{slot.user_id}").acquire()

    async def changes(reloaded: asyncio.Event, known: object) -> AsyncIterator[bool]:
        while (left := slot.expires_at - time.time()) > 0:
            await wait_event(reloaded, min(left, KEEP_ALIVE_SECONDS))
            earlier = known
            if reloaded.is_set():
                reloaded, known = reloads.next(), None
                with suppress(StoreError):
                    known = await request.on_list_tools()
            yield known is not earlier and known != earlier

    return changes(reloads.next(), await request.on_list_tools())
