"""Sends large responses at each client's pace, so that a stalled client costs little memory."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from fastapi import HTTPException, Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sayso.api.streaming.spool import CHUNK_BYTES, Dropped, Output, Spool
from sayso.runtime.errors import NoSuchRun

BODY = "http.response.body"

T = TypeVar("T")
NextPiece = Callable[[], Awaitable[bytes | None]]  # Returns None after the last piece.


@dataclass
class SpoolLargeBodies:
    """Takes a large body from a route at once, so that the route can return and free its memory."""

    app: ASGIApp
    spool: Spool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        spooled: list[Output] = []

        async def spool_or_send(message: Message) -> None:
            body = message.get("body", b"")
            if len(body) > CHUNK_BYTES and not message.get("more_body"):
                spooled.append(stack.enter_context(self.spool.add(Output(body))))
            else:
                await send(message)

        with ExitStack() as stack, suppress(Dropped):
            await self.app(scope, receive, spool_or_send)
            for output in spooled:
                await _send_output(output, send)
                await send({"type": BODY})


class PacedResponse(Response):
    """Builds each piece of its body only after the client has taken the previous one."""

    def __init__(
        self,
        first: bytes,
        next_piece: NextPiece,
        media_type: str,
        headers: Mapping[str, str] | None = None,
        ending: bytes = b"",
    ) -> None:
        """The route builds `first`, so that an error at that point still gets its own status."""
        self.status_code, self.media_type, self.background = 200, media_type, None
        self.init_headers(headers)
        self._first, self._next_piece, self._ending = Output(first), next_piece, ending

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        sending = self._send(scope["app"].state.spool, send)
        # These leave the body unfinished, which shows a connected client that it is incomplete.
        with suppress(HTTPException, Dropped, NoSuchRun):
            await while_connected(Request(scope, receive), sending)

    async def _send(self, spool: Spool, send: Send) -> None:
        with spool.add(self._first) as output:
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            await _send_output(output, send)
        while (piece := await self._next_piece()) is not None:
            with spool.add(Output(piece)) as output:
                del piece  # The spool cannot free the memory while this variable refers to it.
                await _send_output(output, send)
        await send({"type": BODY, "body": self._ending})


async def _send_output(output: Output, send: Send) -> None:
    while output.left:
        await send({"type": BODY, "body": output.read(), "more_body": True})
        if output.left:
            await asyncio.sleep(0)  # `send` never yields if the client keeps up or has gone.


async def while_connected(request: Request, work: Coroutine[Any, Any, T]) -> T:
    """Await `work`, and cancel it if the client disconnects."""

    async def disconnect() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, watching = asyncio.create_task(work), asyncio.create_task(disconnect())
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            return working.result()
        raise watching.exception() or HTTPException(408, "The client has gone.")
    finally:
        working.cancel()
        watching.cancel()
