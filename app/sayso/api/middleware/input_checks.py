"""Refuses input that is too large, too deep, or that could not be stored or sent back."""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from urllib.parse import unquote_to_bytes

from fastapi import Request
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 256 * 1024
MAX_DEPTH = 32

_INVALID_CHARACTER = re.compile("[\0\ud800-\udfff]")
_NOT_BRACKETS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)


@dataclass
class CheckBody:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The limiter's `send` is left unused, since it turns a problem document into plain text.
        async def app(scope: Scope, limited: Receive, _: Send) -> None:
            await self.app(scope, _checked(limited), send)

        await RequestBodyLimitMiddleware(app, MAX_BODY_BYTES)(scope, receive, send)


def _checked(limited: Receive) -> Receive:
    body = bytearray()

    async def receive() -> Message:
        try:
            message = await limited()
        except HTTPException:
            detail = f"A request body may have at most {MAX_BODY_BYTES} bytes."
            raise HTTPException(413, detail) from None
        body.extend(message.get("body", b""))
        if not message.get("more_body"):
            _check_json(body)
            body.clear()  # A stream keeps its request for as long as it lasts.
        return message

    return receive


def _check_json(body: bytearray) -> None:
    steps = (1 if bracket in b"[{" else -1 for bracket in _NOT_BRACKETS.sub(b"", body))
    if max(accumulate(steps), default=0) > MAX_DEPTH:
        raise HTTPException(413, f"A request body may be nested {MAX_DEPTH} deep.")
    try:
        data = json.loads(body, parse_int=float)  # `int` raises on thousands of digits.
    except (ValueError, RecursionError):
        return  # The route reports what is wrong with it.
    _refuse_invalid(data, "body")


async def check_url(request: Request) -> None:
    scope = request.scope
    for place, raw in ("path", scope.get("raw_path") or b""), ("query", scope["query_string"]):
        try:
            _refuse_invalid(unquote_to_bytes(raw).decode(), place)
        except UnicodeError:
            raise HTTPException(422, f"{place}: it is not UTF-8.") from None


def _refuse_invalid(data: object, place: str) -> None:
    if message := next(invalid_values(data, place), None):
        raise HTTPException(422, f"{message}.")


def invalid_values(data: object, place: str, depth: int = 0) -> Iterator[str]:
    """Yield a message for each invalid value. It gives the place, and never quotes the value."""
    if isinstance(data, str):
        if found := _INVALID_CHARACTER.search(data):
            what = "a NUL character" if found[0] == "\0" else "half of a surrogate pair"
            yield f"{place}: text may not hold {what}"
    elif isinstance(data, int | float):
        if not abs(data) <= sys.float_info.max:  # In this form it also catches NaN.
            yield f"{place}: a number must be finite, and at most {sys.float_info.max:.1e}"
    elif isinstance(data, dict | list | tuple):
        if depth >= MAX_DEPTH:
            yield f"{place}: data may be nested {MAX_DEPTH} deep"
            return
        for key, item in data.items() if isinstance(data, dict) else enumerate(data):
            yield from invalid_values(key, f"a key of {place}")
            yield from invalid_values(item, f"{place}.{str(key)[:60]}", depth + 1)
