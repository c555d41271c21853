"""What the three servers share: a transaction for each call, and the bounds of arguments."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from sqlite3 import Connection, OperationalError
from typing import Annotated, Concatenate, ParamSpec, TypeVar

from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from sayso_shop.database import open_shop, read_transaction, write_transaction
from sayso_shop.refusal import Refusal

P = ParamSpec("P")
T = TypeVar("T")
READ_ONLY = ToolAnnotations(read_only_hint=True)
IDEMPOTENT = ToolAnnotations(read_only_hint=False, idempotent_hint=True)

Cents = Annotated[int, Field(ge=0, le=10**12)]
Id = Annotated[str, Field(min_length=1, max_length=256)]
CategoryName = Annotated[str, Field(max_length=500)]


def read(query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
    with _shop() as db, read_transaction(db):
        return query(db, *args, **kwargs)


def write(change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
    with _shop() as db, write_transaction(db):
        return change(db, *args, **kwargs)


@contextmanager
def _shop() -> Iterator[Connection]:
    """A connection for one call. A refusal rolls the call back and becomes a tool error."""
    try:
        with closing(open_shop()) as db:
            yield db
    except Refusal as refusal:
        raise ToolError(str(refusal)) from refusal
    except OperationalError as error:
        raise ToolError(f"The shop's database failed: {error}.") from error
