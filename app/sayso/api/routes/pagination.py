"""Builds the `{items, next}` pages in which every list is returned."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Generic, TypeVar

from fastapi import HTTPException, Query, Response
from pydantic import BaseModel
from pydantic_core import to_json

from sayso.api.streaming.responses import NextPiece, PacedResponse
from sayso.contracts.roles import User
from sayso.runtime.queries import RunQueries, RunRows
from sayso.views.schemas import RunView

JSON = "application/json"
MAX_BUFFERED_BYTES = 256 * 1024  # A longer page is built as the client reads it.

Item = TypeVar("Item")
Cursor = Annotated[str | None, Query(max_length=512, description="The last page's `next`.")]
Limit = Annotated[int, Query(ge=1, le=200)]


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = None


def as_item(item: BaseModel) -> bytes:
    """Encode a list item, with a comma in front. `page_of` removes the first comma."""
    return b"," + to_json(item, inf_nan_mode="null")


async def page_of(next_items: NextPiece, cursor: str | None = None) -> Response:
    """Build a `Page` from pieces that `as_item` has encoded."""
    ending, first = b'],"next":%s}' % json.dumps(cursor).encode(), bytearray()
    while (items := await next_items()) is not None:
        first += items
        if len(first) > MAX_BUFFERED_BYTES:
            return PacedResponse(b'{"items":[' + first[1:], next_items, JSON, ending=ending)
    return Response(b'{"items":[' + first[1:] + ending, media_type=JSON)


async def runs_page(
    queries: RunQueries, user: User, page: RunRows, encode: Callable[[RunView], bytes] = as_item
) -> Response:
    rows, cursor = page
    items = (await queries.list_item(user, row.id, encode) or b"" for row in rows)
    return await page_of(partial(anext, items, None), cursor)


@contextmanager
def checking_cursor() -> Iterator[None]:
    try:
        yield
    except ValueError:
        raise HTTPException(422, "query.cursor: it is not the `next` of a page.") from None
