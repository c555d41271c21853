"""Routes for /v1/connections: a person's own accounts at agents with `credentials: per_user`."""

import html
import logging
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BaseModel, ConfigDict, SecretStr

from sayso.api.auth.permissions import Anyone, AuthDep, Caller, ServiceDep, authenticate
from sayso.api.auth.tokens import BadToken
from sayso.api.routes.pagination import Page
from sayso.runtime.accounts.sign_in import NoSuchAttempt, agent_in
from sayso.runtime.errors import ServerFailed
from sayso.views.schemas import ConnectionView

log = logging.getLogger(__name__)
router = APIRouter(prefix="/v1/connections", tags=["connections"])

CALLBACK = "/v1/connections/callback"

Text = Annotated[str, Query(max_length=8000)]


class PastedToken(BaseModel):
    model_config = ConfigDict(extra="forbid")

    token: SecretStr


class Authorization(BaseModel):
    url: str


@router.get("")
async def list_connections(user: Caller, service: ServiceDep) -> Page[ConnectionView]:
    """Lists the agents that take each person's own account, and whether the caller's is there."""
    return Page(items=await service.connections.of(user))


@router.post("/{agent}/authorize")
async def begin_connection(
    user: Caller, agent: str, request: Request, service: ServiceDep, auth: AuthDep
) -> Authorization:
    """Gives the address at which the caller signs in, in a browser that is signed in here."""
    await auth.connections.count(user.id)
    redirect_uri = auth.base_url(request) + CALLBACK
    return Authorization(url=await service.connections.begin(user, agent, redirect_uri))


@router.get("/callback", status_code=303, response_class=RedirectResponse)
async def finish_connection(
    _: Anyone,
    request: Request,
    service: ServiceDep,
    state: Text = "",
    code: Text = "",
    iss: Text = "",
    error: Text = "",
    again: Annotated[bool, Query(include_in_schema=False)] = False,
) -> Response:
    """Where the issuer sends the browser back. Only the person who began may finish."""
    try:
        user = (await authenticate(request)).claims.user
    except BadToken:
        if again:
            return _failed("signed_out")
        return _reload({"state": state, "code": code, "iss": iss, "error": error, "again": "1"})
    try:
        await service.connections.finish(user, state, "" if error else code, iss)
    except NoSuchAttempt:
        return _failed("expired")
    except ServerFailed as failure:
        log.warning("%s", failure)
        return _failed("failed", agent=agent_in(state))
    if error or not code:
        return _failed("denied" if error == "access_denied" else "failed", agent=agent_in(state))
    return _to_page(connected=agent_in(state))


@router.put("/{agent}")
async def connect_with_token(
    user: Caller, agent: str, pasted: PastedToken, service: ServiceDep, auth: AuthDep
) -> ConnectionView:
    """Connects with a token that the caller got from the service. It is tried there first."""
    await auth.connections.count(user.id)
    return await service.connections.paste(user, agent, pasted.token.get_secret_value())


@router.delete("/{agent}", status_code=204)
async def disconnect(user: Caller, agent: str, service: ServiceDep) -> None:
    """Deletes the caller's tokens, and asks their issuer to revoke them."""
    await service.connections.disconnect(user, agent)


def _reload(query: dict[str, str]) -> Response:
    """The session's cookie does not come with a redirect from another site, but does from here."""
    url = html.escape(f"{CALLBACK}?{urlencode(query)}")
    return HTMLResponse(
        f'<!doctype html><html lang="en"><meta http-equiv="refresh" content="0; url={url}">'
        f'<link rel="icon" href="/static/icon.svg"><title>Sayso</title><a href="{url}">Continue</a>'
    )


def _failed(error: Literal["denied", "expired", "signed_out", "failed"], **more: str) -> Response:
    """Passes the page only a code, so that a crafted link cannot make it show any text."""
    return _to_page(error=error, **more)


def _to_page(**query: str) -> Response:
    return RedirectResponse(f"/#/connections?{urlencode(query)}", 303)
