"""What stands between a request and the routes: who vouches for callers, and how much each gets."""

from fastapi import Request

from sayso.api.auth.code_flow import CodeFlow
from sayso.api.auth.issuer import Issuer
from sayso.api.auth.sessions import Sessions
from sayso.api.auth.tokens import Ticket, Tokens, Use
from sayso.api.middleware.rate_limits import Rate, Streams
from sayso.config.settings import Settings
from sayso.runtime.service import Service

SIGN_INS_PER_MINUTE = 20
CALLBACKS_PER_MINUTE = 600
"""A whole office may come back from the identity provider under one address."""


class Door:
    def __init__(self, tokens: Tokens, service: Service, settings: Settings) -> None:
        configuration, fleet = service.parts.configuration, service.parts.store.fleet
        self.tokens, self.settings = tokens, settings
        self.issuer = Issuer(settings, configuration.roles) if settings.oidc_issuer else None
        self.code_flow = (
            CodeFlow(settings, self.issuer) if self.issuer and settings.oidc_client_id else None
        )
        self.sessions = Sessions(tokens, service.parts.store.spent, settings.oidc_issuer)
        self.requests = Rate(configuration.limits.requests_per_minute, "requests", fleet)
        self.streams = Streams(configuration.limits.open_streams)
        self.sign_ins = Rate(SIGN_INS_PER_MINUTE, "attempts to sign in", fleet)
        self.callbacks = Rate(CALLBACKS_PER_MINUTE, "attempts to sign in", fleet)

    async def check(self, bearer: str) -> Ticket:
        """With an issuer, only its tokens count."""
        if self.issuer:
            return await self.issuer.check(bearer)
        return self.tokens.read(bearer, Use.BEARER)

    def address(self, request: Request) -> str:
        """Where the caller finds us. A browser knows, even behind a proxy that does not say."""
        origin = request.headers.get("Origin", "")
        foreign = origin in self.settings.cors_origins
        told = origin.startswith(("http://", "https://")) and not (foreign or self.issuer)
        return self.settings.public_url or (origin if told else str(request.base_url).rstrip("/"))


def door_of(request: Request) -> Door:
    door: Door = request.app.state.door
    return door
