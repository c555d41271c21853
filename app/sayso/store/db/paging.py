"""Newest first, by keyset: a page costs the same wherever it is, and new rows shift nothing."""

import base64
import math
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, tuple_

from sayso.store.db.database import Database
from sayso.store.db.prepared import AnyRow

MAX_LIMIT = 1000
_MAX_CURSOR_LENGTH = 2048

Query = Select[*tuple[Any, ...]]


async def newest_first(
    database: Database,
    queries: Sequence[Query],
    order: tuple[ColumnElement[float], ColumnElement[str]],
    cursor: str | None,
    limit: int,
) -> tuple[list[Sequence[Any]], str | None]:
    """One page of the queries' rows merged, and the next page's cursor if there is one."""
    if not 1 <= limit <= MAX_LIMIT:
        raise ValueError(f"The limit must be from 1 to {MAX_LIMIT}.")
    time, name = order
    older = [] if cursor is None else [tuple_(time, name) < _position(cursor)]
    rows: list[AnyRow] = []
    for query in queries:
        page = query.add_columns(time.label("page_time"), name.label("page_name")).where(*older)
        rows += await database.read(page.order_by(time.desc(), name.desc()).limit(limit + 1))
    if len(queries) > 1:
        rows.sort(key=lambda row: row[-2:], reverse=True)
    following = _cursor(*rows[limit - 1][-2:]) if len(rows) > limit else None
    # Damaged times can lead back to the same page.
    return [row[:-2] for row in rows[:limit]], None if following == cursor else following


def _cursor(time: float, name: str) -> str:
    raw = f"{time!r} {name}".encode(errors="surrogatepass")
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


def _position(cursor: str) -> tuple[float, str]:
    try:
        raw = base64.urlsafe_b64decode(cursor[:_MAX_CURSOR_LENGTH] + "==")
        digits, name = raw.decode(errors="surrogatepass").split(" ", 1)
        time = float(digits)
        if math.isfinite(time) and _cursor(time, name) == cursor:
            return time, name
    except ValueError:
        pass
    raise ValueError("That cursor is not one that a page gave.")
