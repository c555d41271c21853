"""Sending large responses at each client's pace, with little memory for one that stalls."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import ExitStack, aclosing, suppress

from fastapi import HTTPException, Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sayso.api.streaming.spool import CHUNK, Dropped, Output, Spool
from sayso.api.streaming.stream_slots import while_connected
from sayso.runtime.errors import NoSuchRun

BODY = "http.response.body"


class Spooled:
    """Takes a large body off a route's hands, so that the route ends and frees all it has built."""

    def __init__(self, app: ASGIApp, spool: Spool) -> None:
        self._app, self._spool = app, spool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        waiting: list[Output] = []

        async def spooling(message: Message) -> None:
            body = message.get("body", b"")
            if len(body) > CHUNK and not message.get("more_body"):
                waiting.append(held.enter_context(self._spool.holding(Output(body))))
            else:
                await send(message)

        with ExitStack() as held, suppress(Dropped):
            await self._app(scope, receive, spooling)
            for output in waiting:
                await _send_all(output, send)
                await send({"type": BODY})


class Streamed(Response):
    """A body that is made piece by piece, each once the client has taken the one before."""

    def __init__(
        self,
        first: bytes,
        rest: AsyncGenerator[bytes],
        media_type: str,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """The route makes the `first` piece, so that what goes wrong there has its own status."""
        self.status_code, self.media_type, self.background = 200, media_type, None
        self.init_headers(headers)
        self._first, self._rest = Output(first), rest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        sending = self._send(scope["app"].state.spool, send)
        # The body is then left unfinished, which tells a client that is still there.
        with suppress(HTTPException, Dropped, NoSuchRun):
            await while_connected(Request(scope, receive), sending)

    async def _send(self, spool: Spool, send: Send) -> None:
        async with aclosing(self._rest) as pieces:
            with spool.holding(self._first) as output:
                start = {"status": self.status_code, "headers": self.raw_headers}
                await send({"type": "http.response.start", **start})
                await _send_all(output, send)
            with suppress(StopAsyncIteration):
                while True:
                    # A piece is never put in a variable, which would keep it in memory.
                    with spool.holding(Output(await anext(pieces))) as output:
                        await _send_all(output, send)
        await send({"type": BODY})


async def _send_all(output: Output, send: Send) -> None:
    while output.left:
        await send({"type": BODY, "body": output.read(), "more_body": True})
        if output.left:
            await asyncio.sleep(0)  # `send` does not wait for a client that keeps up, or has gone.
