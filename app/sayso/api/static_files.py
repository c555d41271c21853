"""Serves the web app's static files."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Request, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from sayso.api.auth.permissions import ANYONE, Anyone, Guarded

WEB = Path(__file__).with_name("web")


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        # File names have no version, so a browser must revalidate or it mixes old and new modules.
        response.headers["Cache-Control"] = "no-cache"
        return response


def serve_web_app(app: FastAPI) -> None:
    mimetypes.add_type("text/javascript", ".js")  # Some systems say text/plain, which won't run.
    files = _Files(directory=WEB)

    async def index(_: Anyone, request: Request) -> Response:
        return await files.get_response("index.html", request.scope)

    app.add_api_route("/", index, methods=["GET", "HEAD"], include_in_schema=False)
    app.mount("/static", Guarded(files, ANYONE))
