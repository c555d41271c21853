"""Builds the FastAPI applications of a server and of a worker."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.responses import JSONResponse
from starlette.middleware.cors import CORSMiddleware

from sayso.api.auth.permissions import Anyone
from sayso.api.auth.state import AuthState
from sayso.api.auth.tokens import Tokens
from sayso.api.mcp import server as mcp
from sayso.api.middleware.input_checks import CheckBody, check_url
from sayso.api.middleware.response_headers import ResponseHeaders
from sayso.api.problems import MEDIA_TYPE, Problem, add_error_handlers
from sayso.api.routes import agents, health, me, oidc, plans, runs, sign_in
from sayso.api.routes.metrics import RequestTelemetry, serve_metrics
from sayso.api.static_files import serve_web_app
from sayso.api.streaming.responses import SpoolLargeBodies
from sayso.api.streaming.spool import Spool
from sayso.config.settings import Settings
from sayso.runtime.service import Service


def create_app(service: Service, tokens: Tokens, settings: Settings | None = None) -> FastAPI:
    settings = settings or Settings()
    problem = {
        "description": "What went wrong",
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    app = FastAPI(
        title="Sayso",
        summary="Plan-and-apply for AI agents.",
        version=version("sayso"),
        openapi_url=None,  # The route is added below, so that it can declare its permission.
        docs_url=None,  # Both of FastAPI's pages load their scripts from a CDN.
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,  # Names generated clients' methods.
        dependencies=[Depends(check_url)],
        responses={"4XX": problem, "5XX": problem},
        telemetry={"tracing": False, "metrics": False, "logs": False},  # They quote exceptions.
    )
    app.state.service = service
    app.state.auth = AuthState(tokens, service, settings)
    app.state.spool = Spool()
    app.add_middleware(CheckBody)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,  # Without credentials: another origin's page sends a bearer token.
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["*"],
            expose_headers=["Location", "Retry-After", "WWW-Authenticate"],
        )
    app.add_middleware(ResponseHeaders)
    app.add_middleware(SpoolLargeBodies, spool=app.state.spool)
    app.add_middleware(RequestTelemetry, metrics=service.metrics)
    add_error_handlers(app)
    serve_metrics(app, settings.metrics_token)
    for resource in (runs, plans, me, agents, health, sign_in, oidc, mcp):
        app.include_router(resource.router)

    @app.get("/openapi.json", include_in_schema=False)
    async def openapi(_: Anyone) -> JSONResponse:
        return JSONResponse(app.openapi())

    serve_web_app(app)
    return app


def create_worker_app(service: Service, settings: Settings) -> FastAPI:
    """A worker serves only health checks and metrics."""
    app = FastAPI(openapi_url=None)
    app.state.service = service
    add_error_handlers(app)
    app.include_router(health.router)
    serve_metrics(app, settings.metrics_token)
    return app
