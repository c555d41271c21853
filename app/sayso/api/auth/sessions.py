"""Browser sessions, and the single-use sign-in links that open them."""

import time
from datetime import datetime

from pydantic import BaseModel

from sayso.api.auth.tokens import DAY_SECONDS, ISSUER, BadToken, TokenClaims, TokenPurpose, Tokens
from sayso.contracts.roles import User
from sayso.store.spent_tokens import SpentTokens
from sayso.views.run import utc_datetime

LINK_SECONDS = 15 * 60
SESSION_SECONDS = 7 * DAY_SECONDS
RENEWAL_SECONDS = 10
MAX_COOKIE_CHARS = 3500  # A session's token is as long as its link's, and a cookie holds 4 KiB.


class Link(BaseModel):
    url: str
    expires_at: datetime


class TooLong(Exception):
    """The token would not fit in a cookie."""


def sign_in_link(
    tokens: Tokens, url: str, user: User, *, operator: bool = False, seconds: float = LINK_SECONDS
) -> Link:
    """The code goes in the URL's fragment, which no server, proxy or link preview receives."""
    claims = TokenClaims(user, int(time.time() + seconds), operator)
    code = tokens.sign(claims, TokenPurpose.LINK)
    if len(code) > MAX_COOKIE_CHARS:
        raise TooLong("That name and those roles do not fit in a cookie. Give fewer roles.")
    link = f"{url.rstrip('/')}/#/sign-in/{code}"
    return Link(url=link, expires_at=utc_datetime(claims.expires_at))


class Sessions:
    def __init__(self, tokens: Tokens, spent: SpentTokens, issuer: str | None) -> None:
        """A session is valid only under the issuer that was configured when it began."""
        self._tokens, self._spent, self._issuer = tokens, spent, issuer or ISSUER

    def begin(self, user: User, *, operator: bool = False) -> TokenClaims:
        return TokenClaims(user, int(time.time() + SESSION_SECONDS), operator, issuer=self._issuer)

    async def redeem_link(self, code: str) -> tuple[TokenClaims, str]:
        """Spend a link's code. Return the session, and the token for its cookie."""
        link = self._tokens.read(code, TokenPurpose.LINK)
        if not await self._spent.spend(link.id, link.expires_at):
            raise BadToken("This link has been used already.")
        session = self.begin(link.user, operator=link.operator)
        return session, self._tokens.sign(session, TokenPurpose.SESSION)

    async def find(self, token: str) -> TokenClaims:
        session = self._tokens.read(token, TokenPurpose.SESSION, self._issuer)
        if await self._spent.has(session.id):
            raise BadToken("You have signed out. Sign in again.")
        return session

    async def may_renew(self, session: TokenClaims) -> bool:
        """Choose one among concurrent requests, since a refresh token may work only once."""
        now = time.time()
        return await self._spent.spend(
            f"{session.id}/{session.roles_until}/{now // RENEWAL_SECONDS}", now
        )

    async def end(self, session: TokenClaims) -> None:
        await self._spent.spend(session.id, session.expires_at)
