"""/healthz and /readyz"""

import asyncio
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from sayso.api.auth.permissions import Anyone, Sayso
from sayso.store.errors import Unavailable

DATABASE_SECONDS = 5

router = APIRouter(tags=["health"])


class Health(BaseModel):
    status: Literal["ok", "degraded"] = "ok"


@router.get("/healthz")
async def check_alive(_: Anyone) -> Health:
    return Health()


@router.get("/readyz")
async def check_ready(_: Anyone, sayso: Sayso) -> Health:
    """503 unless the database takes writes. `degraded` if an agent is down or does not answer."""
    store = sayso.deps.store
    try:
        async with asyncio.timeout(DATABASE_SECONDS):
            await store.ping()
            await store.probe.require_writable()
    except TimeoutError:
        raise Unavailable(f"The database {store.database.name} does not answer.") from None
    well = all(agent.answering for agent in sayso.deps.servers.health().values())
    return Health(status="ok" if well else "degraded")
