"""Requests and streams over a line that may drop. Each is safe to send again, and is."""

import json
import re
import secrets
import time
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import httpx2
from pydantic import ValidationError

from sayso.client.errors import Problem, SaysoError, Unreachable
from sayso.client.models import Event, Shape
from sayso.client.retries import Retries, retry_after

Answer = TypeVar("Answer", bound=Shape)
Token = str | Callable[[], str]

TIMEOUT = httpx2.Timeout(45, connect=5)
"""Longer than a long poll, and than the ten seconds between a stream's heartbeats."""
STEADY = 5
"""Seconds after which a stream with no news counts as having worked."""
MAX_EVENT_BYTES = 64 * 2**20


class Transport:
    def __init__(self, url: str, token: Token, patience: float, options: Mapping[str, Any]) -> None:
        if not is_address(url):
            raise ValueError("Write the server's address as http://HOST:PORT.")
        self._token, self._patience, self._in_touch = token, patience, False
        self._http = httpx2.AsyncClient(base_url=url, **{"timeout": TIMEOUT, **options})

    async def close(self) -> None:
        await self._http.aclose()

    def retries(self) -> Retries:
        return Retries(self._patience)

    async def get(self, shape: type[Answer], path: str, **query: Any) -> Answer:
        query = {name: value for name, value in query.items() if value is not None}
        request = self._http.build_request("GET", path, params=query)
        request.headers["Accept"] = "application/json"
        return await self._send(shape, request, self.retries())

    async def post(
        self,
        shape: type[Answer],
        path: str,
        body: Mapping[str, Any],
        key: str | None = None,
        retries: Retries | None = None,
    ) -> Answer:
        key = secrets.token_hex(16) if key is None else key
        if not re.fullmatch(r"[!-~]{1,256}", key):
            raise ValueError("An idempotency key is 1 to 256 ASCII characters, with no spaces.")
        headers = {"Idempotency-Key": key, "Content-Type": "application/json"}
        request = self._http.build_request("POST", path, content=json.dumps(body), headers=headers)
        try:
            return await self._send(shape, request, retries or self.retries())
        except SaysoError as error:
            error.idempotency_key = key
            raise

    async def _send(self, shape: type[Answer], request: httpx2.Request, retries: Retries) -> Answer:
        while True:
            request.headers.update(self._authorization())
            try:
                response = await self._http.send(request)
            except httpx2.RequestError as error:
                await retries.pause(self._dropped(error, request.method))
                continue
            self._in_touch = True
            if response.is_success:
                with suppress(ValidationError):
                    return shape.model_validate_json(response.content)
            await retries.pause(self._refusal(response), response)

    async def stream(self, path: str, after: int) -> AsyncGenerator[Event]:
        retries = self.retries()
        while True:
            headers = self._authorization() | {"Last-Event-ID": str(after)}
            lost, opened = Unreachable(f"Lost the server at {self._http.base_url}."), None
            try:
                async with self._http.sse(
                    path, headers=headers, max_event_size=MAX_EVENT_BYTES
                ) as source:
                    self._in_touch, response = True, source.response
                    if response.status_code == 204:
                        return
                    if not response.is_success:
                        await response.aread()
                        await retries.pause(self._refusal(response), response)
                        continue
                    opened = time.monotonic()
                    async for sent in source:
                        if sent.id.isdecimal() and int(sent.id) > after:
                            after, retries = int(sent.id), self.retries()
                            yield Event(id=after, event=sent.event, data=json.loads(sent.data))
                            if sent.event == "complete":
                                return
            except (httpx2.SSEError, ValueError) as error:
                raise Unreachable(f"{self._http.base_url} sent no stream of Sayso's.") from error
            except httpx2.RequestError as error:
                lost = self._dropped(error, "GET")
            if opened and time.monotonic() - opened > STEADY:
                retries = self.retries()
            await retries.pause(lost)

    def _authorization(self) -> dict[str, str]:
        token = self._token() if callable(self._token) else self._token
        if not is_token(token):
            raise ValueError("This is no token. `sayso token` makes one.")
        return {"Authorization": f"Bearer {token.strip()}"}

    def _dropped(self, error: httpx2.RequestError, method: str) -> Unreachable:
        """Raises at once where the address may be wrong: patience would only delay the news."""
        cause = str(error) or type(error).__name__
        dropped = Unreachable(f"Cannot reach Sayso at {self._http.base_url}: {cause}")
        unsent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
        self._in_touch |= method != "GET" and not unsent
        if not self._in_touch:
            raise dropped from error
        return dropped

    def _refusal(self, response: httpx2.Response) -> SaysoError:
        status = response.status_code
        if response.headers.get("Content-Type", "").startswith("application/problem+json"):
            with suppress(ValueError, LookupError, TypeError):
                return Problem(status, str(response.json()["detail"]), retry_after(response))
        return Unreachable(f"{self._http.base_url} does not answer as Sayso does (HTTP {status}).")


def is_address(text: str) -> bool:
    try:
        url = httpx2.URL(text)
    except (httpx2.InvalidURL, ValueError):
        return False
    return url.scheme in ("http", "https") and bool(url.host) and 0 <= (url.port or 0) < 2**16


def is_token(text: str) -> bool:
    return bool(re.fullmatch(r"[!-~]{1,16000}", text.strip()))
