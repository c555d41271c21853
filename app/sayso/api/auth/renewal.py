"""Keeping a session's roles those that the identity provider gives today.

They hold as long as the access token that they came in. Then the refresh token fetches new ones.
It lives in a sealed cookie, so any replica can do that.
"""

import time
from dataclasses import replace

from fastapi import Request

from sayso.api.auth.code_flow import Grant
from sayso.api.auth.cookies import drop_cookies, get_cookie, set_cookie
from sayso.api.auth.discovery import IssuerDown
from sayso.api.auth.sessions import MAX_CODE, TooLong
from sayso.api.auth.state import auth_state_of
from sayso.api.auth.tokens import EXPIRED, BadToken, TokenClaims, TokenPurpose

EARLY = 60
"""Seconds before the roles run out that renewal begins, so that nobody waits for it."""


def keep(request: Request, session: TokenClaims, grant: Grant) -> TokenClaims:
    """Puts what the provider has just said into the session's cookies."""
    tokens, until = auth_state_of(request).tokens, grant.token_claims.expires_at
    session = replace(session, user=grant.token_claims.user, roles_until=until)
    token, seconds = tokens.sign(session, TokenPurpose.SESSION), session.expires_at - time.time()
    if len(token) > MAX_CODE:
        raise TooLong("The roles and claims do not fit in a cookie. Name fewer claims.")
    set_cookie(request, "session", token, seconds)
    sealed = grant.refresh_token and tokens.seal(
        grant.refresh_token, TokenPurpose.REFRESH, session.id
    )
    if sealed and len(sealed) <= MAX_CODE:
        set_cookie(request, "refresh", sealed, seconds)
    else:
        drop_cookies(request, "refresh")
    return session


def refresh_token(request: Request, session: TokenClaims) -> str | None:
    return auth_state_of(request).tokens.unseal(
        get_cookie(request, "refresh"), TokenPurpose.REFRESH, session.id
    )


async def renewed(request: Request, session: TokenClaims) -> TokenClaims:
    auth, now = auth_state_of(request), time.time()
    if session.roles_until is None or now < session.roles_until - EARLY:
        return session
    try:
        if not (auth.code_flow and (token := refresh_token(request, session))):
            raise BadToken(EXPIRED[TokenPurpose.SESSION])
        if not await auth.sessions.may_renew(session):
            raise IssuerDown("Your session is being renewed. Try again in a moment.")
        grant = await auth.code_flow.refresh(token)
        if grant.token_claims.user.id != session.user.id:
            raise BadToken(EXPIRED[TokenPurpose.SESSION])
    except (BadToken, IssuerDown):
        if now < session.roles_until:
            return session
        raise
    return keep(request, session, grant)
