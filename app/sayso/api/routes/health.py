"""Routes for /healthz and /readyz."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from sayso.api.auth.permissions import Anyone, ServiceDep

router = APIRouter(tags=["health"])


class Health(BaseModel):
    status: Literal["ok", "degraded"] = "ok"


@router.get("/healthz")
async def check_alive(_: Anyone) -> Health:
    return Health()


@router.get("/readyz")
async def check_ready(_: Anyone, service: ServiceDep) -> Health:
    """503 unless the database takes writes. `degraded` if an agent is down or does not answer."""
    await service.check_database()
    healthy = all(agent.answering for agent in service.agent_health().values())
    return Health(status="ok" if healthy else "degraded")
