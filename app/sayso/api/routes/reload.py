"""The route that reloads the configuration."""

from typing import Annotated

from fastapi import APIRouter

from sayso.api.auth.permissions import RELOAD, ServiceDep, needs
from sayso.contracts.roles import User
from sayso.views.reloads import ReloadReport

router = APIRouter(tags=["configuration"])


@router.post("/v1/reload")
async def reload_configuration(
    _: Annotated[User, needs(RELOAD)], service: ServiceDep
) -> ReloadReport:
    """Has every process read its configuration file again, and reports what each of them did."""
    return await service.reloads.reload()
