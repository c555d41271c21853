"""Serves /healthz, /readyz and /metrics, and counts every other response in the metrics."""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import dataclass
from math import nan
from typing import Literal

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from pydantic import BaseModel, SecretStr
from starlette.datastructures import Headers
from starlette.routing import request_response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sayso.api.auth.permissions import Anyone, Guarded, ServiceDep
from sayso.runtime.service import Service
from sayso.store.errors import StoreError
from sayso.telemetry.context import TRACEPARENT
from sayso.telemetry.metrics import OTHER, Metrics

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
UNCOUNTED_PATHS = ("/metrics", "/healthz", "/readyz")
QUEUE_DEPTH_TIMEOUT_SECONDS = 2  # A scrape must still answer when the database is down.


router = APIRouter(tags=["health"])


class Health(BaseModel):
    status: Literal["ok", "degraded"] = "ok"


@router.get("/healthz")
async def check_alive(_: Anyone) -> Health:
    return Health()


@router.get("/readyz")
async def check_ready(_: Anyone, service: ServiceDep) -> Health:
    """503 unless the database takes writes. `degraded` if an agent is down or does not answer."""
    await service.check_database()
    healthy = all(agent.answering for agent in service.agent_health().values())
    return Health(status="ok" if healthy else "degraded")


def serve_metrics(app: FastAPI, token: SecretStr | None) -> None:
    guarded = _ScrapeGuard(request_response(_scrape), "metrics:read", token)
    app.add_route("/metrics", guarded, ["GET"], include_in_schema=False)  # type: ignore[arg-type]


async def _scrape(request: Request) -> Response:
    service: Service = request.app.state.service
    metrics, depth = service.metrics, nan
    with suppress(StoreError, TimeoutError):
        async with asyncio.timeout(QUEUE_DEPTH_TIMEOUT_SECONDS):
            depth = await service.queued()
    metrics.queue_depth.set(depth)
    for name, health in service.agent_health().items():
        metrics.agent_up.labels(name).set(health.answering)
        metrics.breaker_open.labels(name).set(health.breaker == "open")
    return Response(await asyncio.to_thread(metrics.exposition), media_type=MEDIA_TYPE)


@dataclass(frozen=True)
class _ScrapeGuard(Guarded):
    """Prometheus cannot sign in, so it may send a fixed token that works only here."""

    token: SecretStr | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        sent = Headers(scope=scope).get("Authorization", "").encode()
        if self.token and secrets.compare_digest(
            sent, f"Bearer {self.token.get_secret_value().strip()}".encode()
        ):
            await self.app(scope, receive, send)
        elif hasattr(scope["app"].state, "auth"):
            await super().__call__(scope, receive, send)
        else:
            raise HTTPException(401, "A worker takes only SAYSO_METRICS_TOKEN, as a bearer token.")


@dataclass
class RequestTelemetry:
    """Lets a run continue its caller's trace, and counts responses by route."""

    app: ASGIApp
    metrics: Metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in UNCOUNTED_PATHS:
            return await self.app(scope, receive, send)
        answered = False

        def count(status: int) -> None:
            self.metrics.responses.labels(getattr(scope.get("route"), "path", OTHER), status).inc()

        async def counting(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                count(message["status"])
            await send(message)

        TRACEPARENT.set(Headers(scope=scope).get("traceparent"))
        try:
            await self.app(scope, receive, counting)
        except Exception:
            if not answered:
                count(500)  # An outer middleware sends this response.
            raise
