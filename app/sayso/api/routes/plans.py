"""Routes under /v1/plans, which check a plan or show a prompt without starting a run."""

from fastapi import APIRouter
from pydantic import Field

from sayso.api.auth.permissions import Caller, ServiceDep
from sayso.api.routes.pagination import Page
from sayso.core.events import Message
from sayso.core.request import MAX_INTENT, MAX_PLAN, Request
from sayso.views.schemas import Verification

router = APIRouter(prefix="/v1/plans", tags=["plans"])


class PlanToVerify(Request):
    intent: str = Field(default="", max_length=MAX_INTENT)
    plan: str = Field(max_length=MAX_PLAN)
    run_id: str | None = Field(default=None, max_length=128)
    """Check the plan as an edit of this run, with that run's goal, slots and variables."""


@router.post("/verify")
async def verify_plan(request: PlanToVerify, user: Caller, service: ServiceDep) -> Verification:
    """Checks a plan at the three gates. No tool is called."""
    return await service.verify(user, request, request.run_id)


@router.post("/prompt")
async def show_prompt(request: Request, user: Caller, service: ServiceDep) -> Page[Message]:
    """The messages that the planner would get for this request. No model is called."""
    return Page(items=list(await service.prompt(user, request)))
