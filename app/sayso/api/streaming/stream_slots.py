"""Event streams and long polls: each counts against its caller until they hang up."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import ExitStack
from typing import Annotated, Any, TypeVar

from fastapi import Depends, HTTPException, Request

from sayso.api.auth.issuer import LEEWAY
from sayso.api.auth.permissions import SignedIn, TheDoor

Result = TypeVar("Result")


async def _hold(principal: SignedIn, auth: TheDoor) -> AsyncIterator[Callable[[], float]]:
    def take() -> float:
        stack.enter_context(auth.streams.held_by(principal.token_claims.user.id))
        return (principal.token_claims.roles_until or principal.token_claims.expires_at) + LEEWAY

    with ExitStack() as stack:
        yield take


Hold = Annotated[Callable[[], float], Depends(_hold)]
"""Call it to take a place until the response ends. It gives the time when the token runs out."""


async def while_connected(request: Request, work: Coroutine[Any, Any, Result]) -> Result:
    async def hung_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, watching = asyncio.create_task(work), asyncio.create_task(hung_up())
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            return working.result()
        raise watching.exception() or HTTPException(408, "The client has gone.")
    finally:
        working.cancel()
        watching.cancel()
