"""Sayso as the identity provider's client: the authorization code flow with PKCE."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

import httpx2
from joserfc.errors import JoseError
from pydantic import BaseModel, Field

from sayso.api.auth.discovery import TIMEOUT, Endpoints, IssuerDown, http_options
from sayso.api.auth.issuer import LEEWAY, MCP_SCOPE, Issuer
from sayso.api.auth.tokens import BadToken, TokenClaims
from sayso.config.settings import Settings

if TYPE_CHECKING:
    from authlib.integrations.httpx_client import AsyncOAuth2Client

log = logging.getLogger(__name__)


def _secret() -> str:
    return secrets.token_urlsafe(32)


class SignInAttempt(BaseModel):
    """One try at signing in. The browser keeps it, sealed, while it is at the provider."""

    redirect_uri: str
    page: str
    expires_at: float
    state: str = Field(default_factory=_secret)
    nonce: str = Field(default_factory=_secret)
    verifier: str = Field(default_factory=_secret)


@dataclass(frozen=True, slots=True)
class Grant:
    token_claims: TokenClaims
    refresh_token: str | None = field(repr=False)


class CodeFlow:
    def __init__(self, settings: Settings, issuer: Issuer) -> None:
        assert settings.oidc_client_id
        self._settings, self._issuer, self._client_id = settings, issuer, settings.oidc_client_id
        self._parameters: dict[str, Any] = dict(parse_qsl(settings.oidc_parameters))
        self._resource = {k: v for k, v in self._parameters.items() if k == "resource"}

    async def begin(self, attempt: SignInAttempt, *, ask_again: bool) -> str:
        """Where to send the browser. `ask_again` passes over the provider's own session."""
        async with self._client() as (client, endpoints):
            own = {"nonce": attempt.nonce, "redirect_uri": attempt.redirect_uri}
            url, _ = client.create_authorization_url(
                _offered(endpoints.authorization_endpoint),
                attempt.state,
                attempt.verifier,
                **self._parameters | own | ({"prompt": "login"} if ask_again else {}),
            )
        return url

    async def finish(self, attempt: SignInAttempt, code: str) -> Grant:
        """The ID token proves that the code is this attempt's. The access token names the user."""
        from authlib.oidc.core import CodeIDToken

        async with self._client() as (client, endpoints):
            answer = await client.fetch_token(
                _offered(endpoints.token_endpoint),
                grant_type="authorization_code",
                code=code,
                code_verifier=attempt.verifier,
                redirect_uri=attempt.redirect_uri,
                **self._resource,
            )
        proof = await self._issuer.verified(str(answer.get("id_token")), self._client_id)
        expected = {
            "nonce": attempt.nonce,
            "client_id": self._client_id,
            "access_token": str(answer.get("access_token")),
        }
        try:
            now = int(self._issuer.clock.now())
            CodeIDToken(proof.claims, proof.header, params=expected).validate(now, LEEWAY)
        except JoseError as error:
            raise BadToken(f"The ID token is not this attempt's: {error.description}.") from None
        return await self._grant(answer)

    async def refresh(self, refresh_token: str) -> Grant:
        async with self._client() as (client, endpoints):
            url = _offered(endpoints.token_endpoint)
            answer = await client.refresh_token(url, refresh_token, scope=None, **self._resource)
        return await self._grant(answer)

    async def revoke(self, refresh_token: str) -> None:
        """As far as the provider lets us. Our own session is over either way."""
        with suppress(BadToken, IssuerDown):
            async with self._client() as (client, endpoints):
                if url := endpoints.revocation_endpoint:
                    await client.revoke_token(url, refresh_token, "refresh_token")

    async def sign_out_url(self, back_to: str) -> str | None:
        url = (await self._issuer.discovery.current()).endpoints.end_session_endpoint
        query = {"client_id": self._client_id, "post_logout_redirect_uri": back_to}
        return url and str(httpx2.URL(url).copy_merge_params(query))

    async def _grant(self, answer: dict[str, Any]) -> Grant:
        token_claims = await self._issuer.check(str(answer.get("access_token")))
        if token_claims.mcp_only:  # A session could decide.
            raise BadToken(f"A token with the scope {MCP_SCOPE} opens no session.")
        refresh_token = answer.get("refresh_token")
        return Grant(token_claims, refresh_token if isinstance(refresh_token, str) else None)

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[tuple["AsyncOAuth2Client", Endpoints]]:
        """A new one each time, since it remembers the last token that it fetched."""
        from authlib.integrations.httpx_client import AsyncOAuth2Client, OAuthError

        endpoints = (await self._issuer.discovery.current()).endpoints
        secret = self._settings.oidc_client_secret
        basic = "client_secret_basic" in endpoints.token_endpoint_auth_methods_supported
        method: Any = "client_secret_post" if secret and not basic else None
        client = AsyncOAuth2Client(
            self._client_id,
            secret and secret.get_secret_value(),
            method,
            method,
            scope=" ".join(dict.fromkeys(("openid", *self._settings.oidc_scopes))),
            code_challenge_method="S256",
            **http_options(self._issuer.url),
        )
        try:
            async with client, asyncio.timeout(2 * TIMEOUT):
                yield client, endpoints
        except OAuthError as error:
            why = str(error.error)[:60]
            raise BadToken(f"The identity provider says {why}. Sign in again.") from None
        except (httpx2.HTTPError, OSError, ValueError) as error:
            log.warning("The issuer %s did not answer: %s", self._issuer.url, type(error).__name__)
            raise IssuerDown("The identity provider cannot be reached.") from None


def _offered(endpoint: str | None) -> str:
    if endpoint is None:
        raise BadToken("The identity provider publishes no endpoints for the code flow.")
    return endpoint
