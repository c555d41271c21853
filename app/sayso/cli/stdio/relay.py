"""Posts each of a client's requests to /mcp/tools, and passes on whatever comes back, unchanged.

Only a request that never left is sent again.
"""

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Any

import httpx2
from mcp_types import INTERNAL_ERROR, INVALID_REQUEST, PARSE_ERROR

from sayso.cli.errors import CommandError
from sayso.cli.stdio.gateways import GatewayEndpoint
from sayso.cli.stdio.headers import McpHeaders, Message, stated_version
from sayso.cli.stdio.streams import MAX_LINE_BYTES, Streams
from sayso.store.errors import StoreError

log = logging.getLogger(__name__)

MAX_OPEN_REQUESTS = 1000
MAX_EVENT_BYTES = 64 * 2**20
SILENCE_SECONDS = 120  # The gateway holds a call for less than half of this.
WATCH_SECONDS = 5
_CONNECT_PAUSES = (0.2, 1.0, 2.0)
_LISTEN = "subscriptions/listen"


class _NoAnswer(Exception):
    def __init__(self, cause: str, *, may_have_arrived: bool) -> None:
        super().__init__(cause.rstrip("."))
        self.may_have_arrived = may_have_arrived


async def relay(streams: Streams, gateway: GatewayEndpoint) -> None:
    """Returns once the input has ended, and its requests have been answered."""
    client = httpx2.AsyncClient(
        headers={"accept": "application/json, text/event-stream"},
        timeout=httpx2.Timeout(SILENCE_SECONDS, connect=5),
        # A request that is sent just as the server closes an idle connection would be lost.
        limits=httpx2.Limits(max_connections=None, keepalive_expiry=1.5),
        trust_env=not gateway.is_local,  # Proxy settings never apply to a local server.
    )
    async with client, asyncio.TaskGroup() as tasks:
        session = _Relay(streams, gateway, client, tasks)
        watcher = tasks.create_task(_keep_running(gateway))
        async for line in streams.lines():
            if line.strip():
                await session.receive(line)
        watcher.cancel()
        session.stop_listening()


async def _keep_running(gateway: GatewayEndpoint) -> None:
    """A link to an approval needs a server even while the agent makes no call."""
    while gateway.is_local:
        await asyncio.sleep(WATCH_SECONDS)
        try:
            await asyncio.to_thread(gateway.url)
        except (CommandError, OSError) as error:
            log.warning("%s", error)
            await asyncio.sleep(12 * WATCH_SECONDS)


class _Relay:
    def __init__(
        self,
        streams: Streams,
        gateway: GatewayEndpoint,
        client: httpx2.AsyncClient,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self._send, self._gateway, self._client, self._tasks = streams.send, gateway, client, tasks
        self._headers = McpHeaders()
        self._open: dict[asyncio.Task[None], Message] = {}
        self._listener: asyncio.Task[None] | None = None

    async def receive(self, line: bytes) -> None:
        if len(line) > MAX_LINE_BYTES:
            why = f"A message may have at most {MAX_LINE_BYTES // 2**20} MiB."
            return await self._send(_error(None, INVALID_REQUEST, why))
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            return await self._send(_error(None, PARSE_ERROR, "Send one JSON object on each line."))
        match message:
            case {"method": str(), "id": str() | int()} if isinstance(
                message.get("params", {}), dict
            ):
                await self._begin(message, line)
            case {"method": "notifications/cancelled", "params": {"requestId": wanted}}:
                self._cancel("id", wanted)  # That ends the waiting, and not the run.
            case {"method": "notifications/initialized"} if self._listener is None:
                self._listener = self._tasks.create_task(self._pass_on_notifications())
            case {"method": str()} if "id" not in message:
                pass  # The gateway keeps no session, so it has no use for a notification.
            case {"result": _} | {"error": _}:
                pass  # Nor does it ask the client anything.
            case _:
                known = message.get("id") if isinstance(message, dict) else None
                await self._send(_error(known, INVALID_REQUEST, "This is no JSON-RPC request."))
        return None

    def stop_listening(self) -> None:
        self._cancel("method", _LISTEN)
        if self._listener:
            self._listener.cancel()

    async def _pass_on_notifications(self) -> None:
        """A client from before the 2026 protocol does not ask to hear that the tools changed."""
        while True:
            with suppress(_NoAnswer, httpx2.HTTPError, ValueError, TypeError):
                async with aclosing(await self._request({"method": "GET"}, None)) as response:
                    async for message in _messages(response):
                        if "method" in message:
                            await self._send(message)
            await asyncio.sleep(WATCH_SECONDS)

    def _cancel(self, key: str, value: Any) -> None:
        for task, request in self._open.items():
            if request[key] == value:
                task.cancel()

    async def _begin(self, request: Message, body: bytes) -> None:
        if len(self._open) >= MAX_OPEN_REQUESTS:
            why = _NoAnswer(f"{MAX_OPEN_REQUESTS} requests are open", may_have_arrived=False)
            await self._send(_failure(request, why))
            return
        task = self._tasks.create_task(self._answer(request, body))
        self._open[task] = request
        task.add_done_callback(self._open.pop)

    async def _answer(self, request: Message, body: bytes) -> None:
        try:
            async with aclosing(await self._request(request, body)) as response:
                async for message in _messages(response):
                    if "method" not in message:
                        self._headers.learn(request, message)
                        await self._send(message | {"id": request["id"]})  # An error may have none.
                        return
                    await self._send(message)
            why = _NoAnswer("Sayso stopped before it had answered", may_have_arrived=True)
        except _NoAnswer as error:
            why = error
        except (httpx2.HTTPError, ValueError, KeyError, TypeError) as error:
            cause = f"Sayso's answer did not arrive whole ({type(error).__name__})"
            why = _NoAnswer(cause, may_have_arrived=True)
        log.warning("%s.", why)
        await self._send(_failure(request, why))

    async def _request(self, request: Message, body: bytes | None) -> httpx2.Response:
        """With no body, it opens the stream of notifications."""
        pauses = iter(_CONNECT_PAUSES)
        while True:
            try:
                url = await asyncio.to_thread(self._gateway.url)
                headers = self._headers.of(request) | {
                    "authorization": f"Bearer {self._gateway.token()}",
                    "content-type": "application/json",
                }
            except (CommandError, StoreError, OSError, ValueError) as error:
                raise _NoAnswer(str(error), may_have_arrived=False) from None
            post = self._client.build_request(
                "GET" if body is None else "POST", f"{url}/mcp/tools", content=body, headers=headers
            )
            try:
                return await self._client.send(post, stream=True)
            except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
                if (pause := next(pauses, None)) is None:
                    cause = f"Sayso cannot be reached at {post.url.netloc.decode()}: {error}"
                    raise _NoAnswer(cause.rstrip(": "), may_have_arrived=False) from None
                await asyncio.sleep(pause)


async def _messages(response: httpx2.Response) -> AsyncIterator[Message]:
    if response.headers.get("content-type", "").startswith("text/event-stream"):
        async for event in httpx2.EventSource(response, max_event_size=MAX_EVENT_BYTES):
            if event.data:
                yield dict(json.loads(event.data))
        return
    body, status = None, response.status_code
    with suppress(ValueError):
        body = json.loads(await response.aread())
    detail = body.get("detail") if isinstance(body, dict) else None
    if isinstance(body, dict) and "jsonrpc" in body and not detail:
        yield body
        return
    cause = f"Sayso answered HTTP {status}" + (f": {detail}" if detail else "")
    raise _NoAnswer(cause, may_have_arrived=not 300 <= status < 500 or status in (408, 499))


def _failure(request: Message, why: _NoAnswer) -> Message:
    """A call's failure is a result, since some clients hide a protocol error from their model."""
    if request["method"] != "tools/call":
        return _error(request["id"], INTERNAL_ERROR, f"{why}.")
    text = f"NOT DONE: {why}. Nothing was called. Tell the user."
    if why.may_have_arrived:
        text = (
            f"UNKNOWN: {why}. The call may have been made. To find out, repeat it with exactly the "
            "same arguments: Sayso recognises a repeated write, and does not make it twice."
        )
    result = {"content": [{"type": "text", "text": text}], "isError": True}
    modern = {"resultType": "complete"} if stated_version(request) else {}
    return {"jsonrpc": "2.0", "id": request["id"], "result": result | modern}


def _error(request_id: Any, code: int, message: str) -> Message:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}
