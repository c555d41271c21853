"""Refusing a request body that is too large, too deep, or holds what could not be sent back."""

import json
import re
from itertools import accumulate

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sayso.api.middleware.invalid_input import MAX_DEPTH, oddities

MAX_BODY = 256 * 1024

_NOT_BRACKETS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)


class BodyLimit:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = bytearray()

        async def counted() -> Message:
            message = await receive()
            body.extend(message.get("body", b""))
            if len(body) > MAX_BODY:
                raise HTTPException(413, f"A request body may have at most {MAX_BODY} bytes.")
            if not message.get("more_body"):
                if _depth(body) > MAX_DEPTH:
                    raise HTTPException(413, f"A request body may be nested {MAX_DEPTH} deep.")
                if oddity := _oddity_in_body(body):
                    raise HTTPException(422, f"{oddity}.")
                body.clear()  # A stream keeps its request for as long as it lasts.
            return message

        await self._app(scope, counted, send)


def _oddity_in_body(body: bytearray) -> str | None:
    try:
        data = json.loads(body, parse_int=float)  # `int` raises on thousands of digits.
    except (ValueError, RecursionError):
        return None  # The route says what is wrong with it.
    return next(oddities(data, "body"), None)


def _depth(body: bytearray) -> int:
    brackets = _NOT_BRACKETS.sub(b"", body)
    return max(accumulate(1 if each in b"[{" else -1 for each in brackets), default=0)
