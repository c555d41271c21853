"""What stands between a request and the routes: who vouches for callers, and how much each gets."""

from fastapi import Request

from sayso.api.auth.code_flow import CodeFlow
from sayso.api.auth.issuer import Issuer
from sayso.api.auth.sessions import Sessions
from sayso.api.auth.tokens import TokenClaims, TokenPurpose, Tokens
from sayso.api.middleware.rate_limits import RateLimit, StreamLimit
from sayso.config.settings import Settings
from sayso.runtime.service import Service

SIGN_INS_PER_MINUTE = 20
CALLBACKS_PER_MINUTE = 600
"""A whole office may come back from the identity provider under one address."""


class AuthState:
    def __init__(self, tokens: Tokens, service: Service, settings: Settings) -> None:
        configuration, cluster = service.configuration, service.cluster
        self.tokens, self.settings = tokens, settings
        self.issuer = Issuer(settings, configuration.roles) if settings.oidc_issuer else None
        self.code_flow = (
            CodeFlow(settings, self.issuer) if self.issuer and settings.oidc_client_id else None
        )
        self.sessions = Sessions(tokens, service.spent_tokens, settings.oidc_issuer)
        self.requests = RateLimit(configuration.limits.requests_per_minute, "requests", cluster)
        self.streams = StreamLimit(configuration.limits.open_streams)
        self.sign_ins = RateLimit(SIGN_INS_PER_MINUTE, "attempts to sign in", cluster)
        self.callbacks = RateLimit(CALLBACKS_PER_MINUTE, "attempts to sign in", cluster)

    async def check(self, bearer: str) -> TokenClaims:
        """With an issuer, only its tokens count."""
        if self.issuer:
            return await self.issuer.check(bearer)
        return self.tokens.read(bearer, TokenPurpose.BEARER)

    def address(self, request: Request) -> str:
        """Where the caller finds us. A browser knows, even behind a proxy that does not say."""
        origin = request.headers.get("Origin", "")
        foreign = origin in self.settings.cors_origins
        told = origin.startswith(("http://", "https://")) and not (foreign or self.issuer)
        return self.settings.public_url or (origin if told else str(request.base_url).rstrip("/"))


def auth_state_of(request: Request) -> AuthState:
    auth: AuthState = request.app.state.auth
    return auth
