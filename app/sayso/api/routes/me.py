"""What belongs to the caller: /v1/me, /v1/approvals and /v1/conversations."""

from datetime import datetime

from fastapi import APIRouter, Response
from pydantic import BaseModel

from sayso.api.auth.permissions import Caller, Sayso
from sayso.api.routes.pagination import Cursor, Limit, Page, as_item, checking_cursor, runs_page
from sayso.contracts.roles import User
from sayso.views.run import moment
from sayso.views.schemas import RunView

router = APIRouter(prefix="/v1", tags=["people"])


class Me(User):
    permissions: list[str]


class Conversation(BaseModel):
    id: str
    title: str | None
    runs: int
    updated_at: datetime


@router.get("/me")
async def get_me(user: Caller, sayso: Sayso) -> Me:
    permissions = await sayso.queries.permissions(user)
    return Me(**dict(user), permissions=sorted(permissions.granted))


@router.delete("/me/data", status_code=204)
async def erase_my_data(user: Caller, sayso: Sayso) -> None:
    """Erases the caller's runs, memory and key, for good. 409 while a run is unfinished."""
    await sayso.erase(user)


@router.get("/approvals", response_model=Page[RunView])
async def list_approvals(
    user: Caller, sayso: Sayso, cursor: Cursor = None, limit: Limit = 50
) -> Response:
    """The runs that wait for a decision that the caller may make."""
    with checking_cursor():
        rows, following = await sayso.queries.list_approvals(user, cursor, limit)
    return await runs_page(
        sayso.queries, user, rows, following, lambda run: as_item(run) if run.waiting else b""
    )


@router.get("/conversations")
async def list_conversations(
    user: Caller, sayso: Sayso, cursor: Cursor = None, limit: Limit = 50
) -> Page[Conversation]:
    with checking_cursor():
        rows, following = await sayso.queries.list_conversations(user, cursor, limit)
    items = [
        Conversation(
            id=row.id,
            title=await sayso.queries.listed(user, row.first_run_id, lambda run: run.goal.intent),
            runs=row.runs,
            updated_at=moment(row.updated_at),
        )
        for row in rows
    ]
    return Page(items=items, next=following)
