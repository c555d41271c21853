"""/v1/plans"""

from fastapi import APIRouter
from pydantic import Field

from sayso.api.auth.permissions import Caller, Sayso
from sayso.api.routes.pagination import Page
from sayso.core.events import Message
from sayso.core.request import MAX_INTENT, MAX_PLAN, Request
from sayso.views.schemas import Verification

router = APIRouter(prefix="/v1/plans", tags=["plans"])


class PlanToVerify(Request):
    intent: str = Field(default="", max_length=MAX_INTENT)
    plan: str = Field(max_length=MAX_PLAN)
    run_id: str | None = Field(default=None, max_length=128)
    """Judge it as an edit of this run, with that run's goal, slots and variables."""


@router.post("/verify")
async def verify_plan(request: PlanToVerify, user: Caller, sayso: Sayso) -> Verification:
    """What the three gates say of a plan. No tool is called."""
    return await sayso.verify(user, request, request.run_id)


@router.post("/prompt")
async def show_prompt(request: Request, user: Caller, sayso: Sayso) -> Page[Message]:
    """The messages that the planner would get for this request. No model is called."""
    return Page(items=list(await sayso.prompt(user, request)))
