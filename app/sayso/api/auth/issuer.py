"""Checking an identity provider's tokens, and reading a user out of them."""

import time
from collections.abc import Collection, Iterator
from typing import Any

from joserfc import jws, jwt
from joserfc.errors import ClaimError, ExpiredTokenError, JoseError

from sayso.api.auth.discovery import Discovery
from sayso.api.auth.issuer_clock import IssuerClock
from sayso.api.auth.tokens import BadToken, TokenClaims
from sayso.config.settings import Settings
from sayso.contracts.roles import User
from sayso.store.journal.journal import MAX_ID_LENGTH

ALGORITHMS = (
    *(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    *("EdDSA", "Ed25519"),
)
"""Public-key signatures only: with a shared secret, the published key would sign tokens."""
LEEWAY = 30
"""Seconds by which clocks may differ."""
MAX_TOKEN = 16_000
NEVER = 2**40
MCP_SCOPE = "sayso:mcp"

_MALFORMED = (JoseError, ValueError, TypeError, KeyError, AttributeError, RecursionError)


class _Signatures(jws.JWSRegistry):
    max_header_length = MAX_TOKEN  # Some providers put a certificate there.


_SIGNATURES = _Signatures(algorithms=ALGORITHMS, strict_check_header=False)


class Issuer:
    def __init__(self, settings: Settings, roles: Collection[str]) -> None:
        assert settings.oidc_issuer and settings.oidc_audience
        self.url, self._audience = settings.oidc_issuer, settings.oidc_audience
        self.discovery = Discovery(self.url)
        self.clock = IssuerClock(self.url, LEEWAY)
        self._settings, self._roles = settings, roles

    async def check(self, access_token: str) -> TokenClaims:
        claims = (await self.verified(access_token, self._audience)).claims
        ahead = round(self.clock.now() - time.time())  # A ticket's times are by our own clock.
        user, expires_at = self._user(claims), int(min(claims["exp"], NEVER)) - ahead
        return TokenClaims(user, expires_at, issuer=self.url, mcp_only=MCP_SCOPE in _scopes(claims))

    async def verified(self, text: str, audience: str) -> jwt.Token:
        token = await self._signed(text)
        url = (await self.discovery.current()).endpoints.jwks_uri
        await self.clock.compare(url, in_doubt=_is_untimely(token.claims, self.clock.now()))
        essential = jwt.JWTClaimsRegistry(
            now=int(self.clock.now()),
            leeway=LEEWAY,
            iss={"essential": True, "value": self.url},
            aud={"essential": True, "value": audience},
            sub={"essential": True},
            exp={"essential": True},
        )
        try:
            essential.validate(token.claims)
        except ExpiredTokenError:
            raise BadToken("The token has expired.") from None
        except ClaimError as error:
            raise BadToken(f"The token's `{error.claim}` is missing or wrong.") from None
        return token

    async def _signed(self, text: str) -> jwt.Token:
        if len(text) > MAX_TOKEN:
            raise BadToken(f"A token may have at most {MAX_TOKEN} characters.")
        try:
            header = jws.extract_compact(text.encode(), registry=_SIGNATURES).headers()
            algorithm, key_id = header["alg"], header.get("kid")
        except _MALFORMED:
            raise BadToken(
                f"The token is not a JWT. Get an access token from {self.url}."
            ) from None
        if algorithm not in ALGORITHMS:
            raise BadToken(f"Only tokens that {self.url} has signed with a published key count.")
        for key in (await self.discovery.current(key_id)).keys_named(key_id):
            try:
                return jwt.decode(text, key, ALGORITHMS, _SIGNATURES)
            except _MALFORMED:
                continue
        raise BadToken(f"The token is not signed by a key that {self.url} publishes.")

    def _user(self, claims: dict[str, Any]) -> User:
        settings = self._settings
        name = claim_at(claims, settings.oidc_user_claim)
        if not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise BadToken(f"The token's `{settings.oidc_user_claim}` is missing or wrong.")
        if len(name) > MAX_ID_LENGTH:
            raise BadToken(f"A user's id may have at most {MAX_ID_LENGTH} characters.")
        given = claim_at(claims, settings.oidc_roles_claim)
        if isinstance(given, str):  # One role, or several as in `scope`.
            given = [given] if given in self._roles else given.split()
        kept = {path: claim_at(claims, path) for path in settings.oidc_claims}
        return User(
            id=name,
            roles=tuple(role for role in self._roles if isinstance(given, list) and role in given),
            claims={path: value for path, value in kept.items() if value is not None},
        )


def _is_untimely(claims: dict[str, Any], now: float) -> bool:
    times = {name: at for name, at in claims.items() if isinstance(at, int | float)}
    begins = max(times.get("iat", now), times.get("nbf", now))
    return begins > now + LEEWAY or times.get("exp", now) < now - LEEWAY


def _scopes(claims: dict[str, Any]) -> Iterator[object]:
    """RFC 9068 has `scope`, as text. Some providers write `scp`, or a list."""
    for given in (claims.get("scope"), claims.get("scp")):
        yield from given if isinstance(given, list) else str(given or "").split()


def claim_at(claims: Any, path: str) -> Any:
    """By a dotted path, in which a name may hold dots of its own, as a URL does."""
    if not isinstance(claims, dict):
        return None
    if path in claims:
        return claims[path]
    inner = (
        claim_at(value, path[len(name) + 1 :])
        for name, value in claims.items()
        if path.startswith(f"{name}.")
    )
    return next((found for found in inner if found is not None), None)
