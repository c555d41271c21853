"""Sayso's own signed tokens: for the API, in a sign-in link, and in a session's cookie."""

import base64
import secrets
import time
from dataclasses import dataclass, field
from enum import Enum

from joserfc import jwt
from joserfc.errors import ExpiredTokenError, JoseError
from joserfc.jwk import OctKey
from pydantic import ValidationError

from sayso.contracts.roles import User
from sayso.store.keys.cipher import seal, unseal
from sayso.store.keys.master_key import MasterKey

ISSUER = "sayso"
ALGORITHM = "HS256"
DAY = 86_400
_RARE = ("operator", "roles_until", "mcp_only")
"""What a ticket says only if it is set."""


class BadToken(Exception):
    pass


class TokenPurpose(Enum):
    """Each has a key of its own, so that no token can stand in for another kind."""

    BEARER = "tokens"
    LINK = "sign-in links"
    SESSION = "sessions"
    ATTEMPT = "attempts to sign in"
    REFRESH = "refresh tokens"


EXPIRED = {
    TokenPurpose.BEARER: "The token has expired. Make a new one with `sayso token`.",
    TokenPurpose.LINK: "This link has expired.",
    TokenPurpose.SESSION: "Your session has expired. Sign in again.",
}
FOREIGN = {
    TokenPurpose.BEARER: "The token is not one of this server's. `sayso token` must use the same "
    "data folder or master key as `sayso serve`.",
    TokenPurpose.LINK: "This link is incomplete, or was made for another server.",
    TokenPurpose.SESSION: "Your session is not one of this server's. Sign in again.",
}


@dataclass(frozen=True, slots=True)
class TokenClaims:
    """What a token says."""

    user: User
    expires_at: int
    operator: bool = False
    """It was made by someone who holds the master key, for their own use."""
    id: str = field(default_factory=lambda: secrets.token_urlsafe(16))
    issuer: str = ISSUER
    """Who vouches for the user."""
    roles_until: int | None = None
    """When a session must ask that issuer again."""
    mcp_only: bool = False
    """It is for an outside agent, so it opens only /mcp, where nothing can be decided."""


class Tokens:
    def __init__(self, master: MasterKey) -> None:
        self._master = master

    def _key(self, use: TokenPurpose) -> OctKey:
        """Derived for each use, since the master key may be rotated while we serve."""
        return OctKey.import_key(self._master.derive(use.value))

    def issue(self, user: User, seconds: float = DAY, *, mcp_only: bool = False) -> str:
        return self.sign(
            TokenClaims(user, int(time.time() + seconds), mcp_only=mcp_only), TokenPurpose.BEARER
        )

    def seal(self, secret: str, use: TokenPurpose, *context: str) -> str:
        """For a cookie that its holder must not read."""
        sealed = seal(self._key(use).raw_value, secret.encode(), *context)
        return base64.urlsafe_b64encode(sealed).decode().rstrip("=")

    def unseal(self, text: str, use: TokenPurpose, *context: str) -> str | None:
        try:
            sealed = base64.urlsafe_b64decode(f"{text}==")
        except ValueError:
            return None
        secret = unseal(self._key(use).raw_value, sealed, *context)
        return None if secret is None else secret.decode()

    def sign(self, token_claims: TokenClaims, use: TokenPurpose) -> str:
        claims = {
            "iss": token_claims.issuer,
            "sub": token_claims.user.id,
            "exp": token_claims.expires_at,
            "jti": token_claims.id,
            "roles": list(token_claims.user.roles),
            "claims": token_claims.user.claims,
        }
        claims |= {name: value for name in _RARE if (value := getattr(token_claims, name))}
        return jwt.encode({"alg": ALGORITHM}, claims, self._key(use))

    def read(self, token: str, use: TokenPurpose, issuer: str = ISSUER) -> TokenClaims:
        essential = jwt.JWTClaimsRegistry(
            iss={"essential": True, "value": issuer},
            sub={"essential": True},
            exp={"essential": True},
        )
        try:
            claims = jwt.decode(token, self._key(use), algorithms=[ALGORITHM]).claims
            essential.validate(claims)
            user = User(id=claims["sub"], roles=claims["roles"], claims=claims["claims"])
            rare = {name: claims[name] for name in _RARE if name in claims}
            return TokenClaims(user, claims["exp"], id=claims["jti"], issuer=issuer, **rare)
        except ExpiredTokenError:
            raise BadToken(EXPIRED[use]) from None
        except (JoseError, ValidationError, ValueError, KeyError, TypeError, AttributeError):
            raise BadToken(FOREIGN[use]) from None
