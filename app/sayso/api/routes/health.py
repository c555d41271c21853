"""/healthz and /readyz"""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from sayso.api.auth.permissions import Anyone, Sayso

router = APIRouter(tags=["health"])


class Health(BaseModel):
    status: Literal["ok", "degraded"] = "ok"


@router.get("/healthz")
async def check_alive(_: Anyone) -> Health:
    return Health()


@router.get("/readyz")
async def check_ready(_: Anyone, sayso: Sayso) -> Health:
    """503 unless the database takes writes. `degraded` if an agent is down or does not answer."""
    await sayso.check_database()
    well = all(agent.answering for agent in sayso.agent_health().values())
    return Health(status="ok" if well else "degraded")
