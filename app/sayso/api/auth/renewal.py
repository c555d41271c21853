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
from sayso.api.auth.state import door_of
from sayso.api.auth.tokens import EXPIRED, BadToken, Ticket, Use

EARLY = 60
"""Seconds before the roles run out that renewal begins, so that nobody waits for it."""


def keep(request: Request, session: Ticket, grant: Grant) -> Ticket:
    """Puts what the provider has just said into the session's cookies."""
    tokens, until = door_of(request).tokens, grant.ticket.expires_at
    session = replace(session, user=grant.ticket.user, roles_until=until)
    token, seconds = tokens.sign(session, Use.SESSION), session.expires_at - time.time()
    if len(token) > MAX_CODE:
        raise TooLong("The roles and claims do not fit in a cookie. Name fewer claims.")
    set_cookie(request, "session", token, seconds)
    sealed = grant.refresh_token and tokens.seal(grant.refresh_token, Use.REFRESH, session.id)
    if sealed and len(sealed) <= MAX_CODE:
        set_cookie(request, "refresh", sealed, seconds)
    else:
        drop_cookies(request, "refresh")
    return session


def refresh_token(request: Request, session: Ticket) -> str | None:
    return door_of(request).tokens.unseal(get_cookie(request, "refresh"), Use.REFRESH, session.id)


async def renewed(request: Request, session: Ticket) -> Ticket:
    door, now = door_of(request), time.time()
    if session.roles_until is None or now < session.roles_until - EARLY:
        return session
    try:
        if not (door.code_flow and (token := refresh_token(request, session))):
            raise BadToken(EXPIRED[Use.SESSION])
        if not await door.sessions.may_renew(session):
            raise IssuerDown("Your session is being renewed. Try again in a moment.")
        grant = await door.code_flow.refresh(token)
        if grant.ticket.user.id != session.user.id:
            raise BadToken(EXPIRED[Use.SESSION])
    except (BadToken, IssuerDown):
        if now < session.roles_until:
            return session
        raise
    return keep(request, session, grant)
