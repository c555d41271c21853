"""Our cookies. One that is set here goes out with any response, a stream or a refusal too."""

from typing import Literal

from fastapi import Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sayso.api.auth.state import auth_state_of

Cookie = Literal["session", "refresh", "attempt", "signed_out"]
_JAR = "sayso.cookies"


def get_cookie(request: Request, cookie: Cookie) -> str:
    return request.cookies.get(_name(request, cookie), "")


def set_cookie(request: Request, cookie: Cookie, value: str, seconds: float) -> None:
    jar = Response()
    jar.set_cookie(
        _name(request, cookie),
        value,
        int(seconds),
        secure=request.url.scheme == "https"
        or auth_state_of(request).address(request)[:6] == "https:",
        httponly=True,
        # An attempt must come back with the redirect from the identity provider's site.
        samesite="lax" if cookie == "attempt" else "strict",
    )
    request.scope[_JAR].append((b"set-cookie", jar.headers["set-cookie"].encode()))


def drop_cookies(request: Request, *cookies: Cookie) -> None:
    for cookie in cookies:
        if get_cookie(request, cookie):
            set_cookie(request, cookie, "", 0)


def _name(request: Request, cookie: Cookie) -> str:
    """A browser shares a host's cookies among its ports, and each may be another Sayso."""
    port = request.headers.get("Host", "").rpartition(":")[2]
    return f"sayso_{cookie}_{port}" if port.isascii() and port.isdigit() else f"sayso_{cookie}"


class SendCookies:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        jar = scope[_JAR] = list[tuple[bytes, bytes]]()

        async def with_cookies(message: Message) -> None:
            if jar and message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *jar]
            await send(message)

        await self._app(scope, receive, with_cookies)
