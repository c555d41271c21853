"""Lists, as `{items, next}`."""

import json
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Annotated, Generic, TypeVar

from fastapi import HTTPException, Query, Response
from pydantic import BaseModel
from pydantic_core import to_json

from sayso.api.streaming.responses import Streamed
from sayso.contracts.roles import User
from sayso.runtime.queries import RunQueries
from sayso.store.records import RunRow
from sayso.views.schemas import RunView

JSON = "application/json"
PIECE = 256 * 1024
"""Bytes of a list that are made before any is sent."""

Item = TypeVar("Item")
Cursor = Annotated[str | None, Query(max_length=512, description="The last page's `next`.")]
Limit = Annotated[int, Query(ge=1, le=200)]


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = None


def as_item(item: BaseModel) -> bytes:
    """With the comma that comes before it in a list."""
    return b"," + to_json(item, inf_nan_mode="null")


async def page_of(items: AsyncGenerator[bytes], following: str | None = None) -> Response:
    """A `Page` of what `as_item` gave. A long one is made as the client takes it."""
    ending = b'],"next":%s}' % json.dumps(following).encode()

    async def rest() -> AsyncGenerator[bytes]:
        async with aclosing(items):
            with suppress(StopAsyncIteration):
                while True:
                    yield await anext(items)
        yield ending

    first = bytearray()
    async for item in items:
        first += item
        if len(first) > PIECE:
            return Streamed(b'{"items":[' + first[1:], rest(), JSON)
    return Response(b'{"items":[' + first[1:] + ending, media_type=JSON)


async def runs_page(
    reads: RunQueries,
    user: User,
    rows: Iterable[RunRow],
    following: str | None,
    form: Callable[[RunView], bytes] = as_item,
) -> Response:
    async def items() -> AsyncGenerator[bytes]:
        for row in rows:
            yield await reads.listed(user, row.id, form) or b""

    return await page_of(items(), following)


@contextmanager
def checking_cursor() -> Iterator[None]:
    try:
        yield
    except ValueError:
        raise HTTPException(422, "query.cursor: it is not the `next` of a page.") from None
