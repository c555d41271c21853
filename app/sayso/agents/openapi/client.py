"""The HTTP client of a REST agent, which keeps its credentials on its own origin."""

from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx2

from sayso.agents.http import client_options
from sayso.agents.oauth import NoToken, TokenSource
from sayso.agents.replies import TransitError
from sayso.contracts.configuration import Agent

MAX_REDIRECTS = 5

_NEVER_LEFT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


def new_client(**options: Any) -> httpx2.AsyncClient:
    """It keeps no cookie, since one user's call must not change another's."""
    jar = CookieJar(DefaultCookiePolicy(allowed_domains=()))
    client = httpx2.AsyncClient(cookies=jar, **client_options(), **options)
    client.headers["accept-encoding"] = "identity"
    return client


def same_origin(one: httpx2.URL, other: httpx2.URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


class RestClient:
    def __init__(self, agent: Agent, tokens: TokenSource | None) -> None:
        self.http, self._tokens = new_client(headers=agent.headers), tokens

    async def send(self, request: httpx2.Request, *, is_read: bool) -> httpx2.Response:
        """Sends a write once. Raises `TransitError`. The caller must close the response."""
        response = await self._send_once(request)
        if is_read and self._tokens and response.status_code == 401:
            await response.aclose()
            response = await self._send_once(request)
        for _ in range(MAX_REDIRECTS if is_read else 0):
            following = response.next_request
            if following is None or not same_origin(following.url, request.url):
                break
            await response.aclose()
            if "cookie" in request.headers:  # The library drops it from a redirect.
                following.headers["cookie"] = request.headers["cookie"]
            response = await self._send_once(following)
        return response

    async def token(self) -> str | None:
        try:
            return await self._tokens.current() if self._tokens else None
        except NoToken as error:
            raise TransitError("unsent", f"no access token: {error}") from None

    async def _send_once(self, request: httpx2.Request) -> httpx2.Response:
        if token := await self.token():
            request.headers["authorization"] = f"Bearer {token}"
        response = await transmit(self.http, request)
        if token and self._tokens and response.status_code == 401:
            self._tokens.refused(token)
        return response


async def transmit(client: httpx2.AsyncClient, request: httpx2.Request) -> httpx2.Response:
    try:
        return await client.send(request, stream=True)
    except _NEVER_LEFT as error:
        reason = str(error) or type(error).__name__
        raise TransitError("unsent", f"cannot connect: {reason}") from error
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        cause = f"the connection closed before an answer came ({type(error).__name__})"
        raise TransitError("lost", cause) from error
