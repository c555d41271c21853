"""Sends requests and reads event streams, with retries. Every request is safe to repeat."""

import asyncio
import json
import random
import re
import secrets
import time
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx2
from pydantic import BaseModel, ValidationError

from sayso.backoff import backoff
from sayso.client.errors import Problem, SaysoError, Unreachable
from sayso.client.models import ApiModel, Event

Model = TypeVar("Model", bound=BaseModel)
Token = str | Callable[[], str]

TIMEOUT = httpx2.Timeout(45, connect=5)
"""Longer than a long poll, and than the ten seconds between a stream's heartbeats."""
STABLE_STREAM_SECONDS = 5  # A stream that stays open this long resets the retries.
MAX_EVENT_BYTES = 64 * 2**20
FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS = 0.1, 2.0
RETRYABLE_STATUSES = (429, 502, 503, 504)
MAX_RATE_LIMIT_RETRIES = 3  # Few, because a limit on open runs may need a person to clear it.


class Retries:
    """The retry state of one request."""

    def __init__(self, max_seconds: float) -> None:
        self._max_seconds, self.count, self._rate_limited = max_seconds, 0, 0
        self._first_failure: float | None = None

    async def pause(self, error: SaysoError, response: httpx2.Response | None = None) -> None:
        """Returns when it is time for the next attempt, or raises the error."""
        if response is not None:
            status = response.status_code
            self._rate_limited += status == 429
            if status not in RETRYABLE_STATUSES or self._rate_limited > MAX_RATE_LIMIT_RETRIES:
                raise error
        now = time.monotonic()
        if self._first_failure is None:
            self._first_failure = now
        requested = None if response is None else retry_after(response)
        base = backoff(self.count, FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS)
        pause = max(requested or 0, base * random.uniform(0.5, 1))
        if now - self._first_failure + pause > self._max_seconds:
            raise error
        self.count += 1
        await asyncio.sleep(pause)


def retry_after(response: httpx2.Response) -> float | None:
    """Parses Retry-After, which holds seconds or, from some proxies, a date."""
    value = response.headers.get("Retry-After", "")
    with suppress(ValueError, OverflowError):
        if value.isdecimal():
            return float(value)
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    return None


class Transport:
    def __init__(self, url: str, token: Token, patience: float, options: Mapping[str, Any]) -> None:
        if not is_address(url):
            raise ValueError("Write the server's address as http://HOST:PORT.")
        self._token, self._patience, self._reached = token, patience, False
        self._http = httpx2.AsyncClient(base_url=url, **{"timeout": TIMEOUT, **options})

    async def close(self) -> None:
        await self._http.aclose()

    def retries(self) -> Retries:
        return Retries(self._patience)

    async def get(self, model: type[Model], path: str, **query: Any) -> Model:
        query = {name: value for name, value in query.items() if value is not None}
        request = self._http.build_request("GET", path, params=query)
        request.headers["Accept"] = "application/json"
        return await self._send(model, request, self.retries())

    async def post(
        self,
        model: type[Model],
        path: str,
        body: Mapping[str, Any],
        key: str | None = None,
        retries: Retries | None = None,
    ) -> Model:
        key = secrets.token_hex(16) if key is None else key
        if not re.fullmatch(r"[!-~]{1,256}", key):
            raise ValueError("An idempotency key is 1 to 256 ASCII characters, with no spaces.")
        headers = {"Idempotency-Key": key, "Content-Type": "application/json"}
        request = self._http.build_request("POST", path, content=json.dumps(body), headers=headers)
        try:
            return await self._send(model, request, retries or self.retries())
        except SaysoError as error:
            error.idempotency_key = key
            raise

    async def put(self, model: type[Model], path: str, body: Mapping[str, Any]) -> Model:
        headers = {"Content-Type": "application/json"}
        request = self._http.build_request("PUT", path, content=json.dumps(body), headers=headers)
        return await self._send(model, request, self.retries())

    async def delete(self, path: str) -> None:
        await self._send(ApiModel, self._http.build_request("DELETE", path), self.retries())

    async def _send(self, model: type[Model], request: httpx2.Request, retries: Retries) -> Model:
        while True:
            request.headers.update(self._authorization())
            try:
                response = await self._http.send(request)
            except httpx2.RequestError as error:
                await retries.pause(self._connection_error(error, request.method))
                continue
            self._reached = True
            if response.is_success:
                with suppress(ValidationError):
                    is_empty = response.status_code == 204
                    return model.model_validate_json(b"{}" if is_empty else response.content)
            await retries.pause(self._response_error(response), response)

    async def stream(self, path: str, after: int | None) -> AsyncGenerator[Event]:
        """If `after` is None, the server chooses where to begin."""
        retries = self.retries()
        while True:
            headers = self._authorization()
            headers |= {} if after is None else {"Last-Event-ID": str(after)}
            lost, opened_at = Unreachable(f"Lost the server at {self._http.base_url}."), None
            try:
                async with self._http.sse(
                    path, headers=headers, max_event_size=MAX_EVENT_BYTES
                ) as source:
                    self._reached, response = True, source.response
                    if response.status_code == 204:
                        return
                    if not response.is_success:
                        await response.aread()
                        await retries.pause(self._response_error(response), response)
                        continue
                    opened_at = time.monotonic()
                    async for sse in source:
                        if sse.id.isdecimal() and (after is None or int(sse.id) > after):
                            after, retries = int(sse.id), self.retries()
                            yield Event(id=after, event=sse.event, data=json.loads(sse.data))
                            if sse.event == "complete":
                                return
            except (httpx2.SSEError, ValueError) as error:
                raise Unreachable(f"{self._http.base_url} sent no stream of Sayso's.") from error
            except httpx2.RequestError as error:
                lost = self._connection_error(error, "GET")
            if opened_at and time.monotonic() - opened_at > STABLE_STREAM_SECONDS:
                retries = self.retries()
            await retries.pause(lost)

    def _authorization(self) -> dict[str, str]:
        token = self._token() if callable(self._token) else self._token
        if not is_token(token):
            raise ValueError("This is no token. `sayso token` makes one.")
        return {"Authorization": f"Bearer {token.strip()}"}

    def _connection_error(self, error: httpx2.RequestError, method: str) -> Unreachable:
        """Raises at once if the server was never reached, since the address may be wrong."""
        cause = str(error) or type(error).__name__
        unreachable = Unreachable(f"Cannot reach Sayso at {self._http.base_url}: {cause}")
        unsent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
        self._reached |= method != "GET" and not unsent
        if not self._reached:
            raise unreachable from error
        return unreachable

    def _response_error(self, response: httpx2.Response) -> SaysoError:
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
