"""What the three servers share: a transaction for each call, and the bounds of arguments."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Annotated

from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from sayso_shop.database import open_shop
from sayso_shop.refusal import Refusal

READ_ONLY = ToolAnnotations(read_only_hint=True)
IDEMPOTENT = ToolAnnotations(read_only_hint=False, idempotent_hint=True)

MAX_CENTS = 10**12
Cents = Annotated[int, Field(ge=0, le=MAX_CENTS)]
Id = Annotated[str, Field(min_length=1, max_length=256)]
CategoryName = Annotated[str, Field(max_length=500)]


@contextmanager
def shop(
    transaction: Callable[[sqlite3.Connection], AbstractContextManager[None]],
) -> Iterator[sqlite3.Connection]:
    """Open a transaction for one call. A refusal rolls it back and becomes a tool error."""
    try:
        with closing(open_shop()) as db, transaction(db):
            yield db
    except Refusal as refusal:
        raise ToolError(str(refusal)) from refusal
    except sqlite3.OperationalError as error:
        raise ToolError(f"The shop's database failed: {error}.") from error
