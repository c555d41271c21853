"""Who may call a route. Every route says so in its signature, in one of three ways:

    async def me(user: Caller)                                      # anyone who is signed in
    async def metrics(user: Annotated[User, needs("metrics:read")]) # and has this permission
    async def alive(_: Anyone)                                      # with no token

An ASGI app has no signature, so wrap it: `app.mount("/inner", Guarded(inner, SIGNED_IN))`.
"""

import secrets
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.types import ASGIApp, Receive, Scope, Send

from sayso.api.auth.cookies import get_cookie
from sayso.api.auth.renewal import renewed
from sayso.api.auth.state import AuthState, auth_state_of
from sayso.api.auth.tokens import BadToken, TokenClaims
from sayso.api.middleware.invalid_input import oddities
from sayso.contracts.roles import User
from sayso.runtime.service import Service
from sayso.store.journal.journal import MAX_ID_LENGTH

ANYONE, SIGNED_IN = "anyone", "signed in"
INVITE = "users:invite"
MCP_PATH = "/mcp"
SAFE_METHODS = ("GET", "HEAD")

_bearer = HTTPBearer(auto_error=False)


@dataclass(frozen=True, slots=True)
class Principal:
    token_claims: TokenClaims
    by_cookie: bool


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _door(request: Request) -> AuthState:
    return auth_state_of(request)


Sayso = Annotated[Service, Depends(_service)]
TheDoor = Annotated[AuthState, Depends(_door)]


async def _admit(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Principal:
    auth = auth_state_of(request)
    if bearer:
        token_claims = await auth.check(bearer.credentials)
    elif cookie := get_cookie(request, "session"):
        token_claims = await auth.sessions.find(cookie)
        _refuse_forgery(request, token_claims)
    else:
        source = "Your identity provider issues it" if auth.issuer else "`sayso token` makes one"
        raise BadToken(f"Send `Authorization: Bearer TOKEN`. {source}.")
    await auth.requests.count(token_claims.user.id)
    if token_claims.mcp_only and request.scope["path"] != MCP_PATH:
        raise HTTPException(403, f"This token is an agent's: it opens only {MCP_PATH}.")
    # Signing out must work while the identity provider is down.
    if not bearer and (request.method, request.scope["path"]) != ("DELETE", "/v1/session"):
        token_claims = await renewed(request, token_claims)
    _refuse_odd(token_claims.user)
    return Principal(token_claims, by_cookie=not bearer)


def _refuse_odd(user: User) -> None:
    """Whoever signed the token, what it says of the user goes into their runs."""
    if not 0 < len(user.id) <= MAX_ID_LENGTH:
        raise BadToken(f"A user's id must have 1 to {MAX_ID_LENGTH} characters.")
    if oddity := next(oddities(dict(user), "user"), None):
        raise BadToken(f"The token cannot be used. {oddity}.")


def _refuse_forgery(request: Request, session: TokenClaims) -> None:
    """SameSite is not enough: every other port of this host is the same site."""
    sent = request.headers.get("X-CSRF-Token", "").encode()
    if request.method not in SAFE_METHODS and not secrets.compare_digest(sent, session.id.encode()):
        raise HTTPException(403, "X-CSRF-Token is not this session's. Reload the page.")


SignedIn = Annotated[Principal, Depends(_admit)]
"""How the caller came in. It declares nothing, so it stands beside `Caller` or `needs`."""


async def holds(principal: Principal, sayso: Service, permission: str) -> bool:
    if permission == INVITE and principal.token_claims.operator:
        return True
    return (await sayso.queries.permissions(principal.token_claims.user)).allow(permission)


@dataclass(frozen=True)
class Needs:
    permission: str

    async def __call__(self, principal: SignedIn, sayso: Sayso) -> User:
        if self.permission != SIGNED_IN and not await holds(principal, sayso, self.permission):
            raise HTTPException(403, f"This needs the permission {self.permission}.")
        return principal.token_claims.user


class Public:
    permission = ANYONE

    async def __call__(self) -> None:
        pass


def needs(permission: str) -> Any:
    return Depends(Needs(permission))


Caller = Annotated[User, needs(SIGNED_IN)]
Anyone = Annotated[None, Depends(Public())]


@dataclass(frozen=True)
class Guarded:
    """The app finds its caller in `scope["user"]`."""

    app: ASGIApp
    permission: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self.permission != ANYONE:
            request = Request(scope)
            principal = await _admit(request, await _bearer(request))
            scope["user"] = await Needs(self.permission)(principal, await _service(request))
        await self.app(scope, receive, send)
