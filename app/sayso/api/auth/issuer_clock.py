"""The issuer's time of day, so that a wrong clock here does not refuse every token."""

import asyncio
import logging
import math
import secrets
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx2

from sayso.api.auth.discovery import FRESH, PATIENCE, PAUSE, http_options
from sayso.runtime.engine.clock import steady

log = logging.getLogger(__name__)


class IssuerClock:
    """It is this machine's clock, unless the issuer's was found to differ by over `leeway`."""

    def __init__(self, issuer: str, leeway: float) -> None:
        self._issuer, self._leeway = issuer, leeway
        self._offset: float | None = None
        """The issuer's time less the steady clock's, while ours is wrong."""
        self._asked_at = -math.inf
        self._asking = asyncio.Lock()

    def now(self) -> float:
        return time.time() if self._offset is None else steady() + self._offset

    async def compare(self, url: str, *, in_doubt: bool) -> None:
        """Reads the `Date` of one of the issuer's answers, if there is reason to and it is due."""
        if not in_doubt and (self._offset is None or steady() - self._asked_at < FRESH):
            return
        async with self._asking:
            if steady() - self._asked_at >= PAUSE:
                with suppress(httpx2.HTTPError, OSError, KeyError, ValueError, OverflowError):
                    self._set(await self._ask(url))
                self._asked_at = steady()

    async def _ask(self, url: str) -> float:
        # An old date from a cache would let expired tokens in, so no cache may know the URL.
        unseen = httpx2.URL(url).copy_add_param("nonce", secrets.token_hex(8))
        async with httpx2.AsyncClient(**http_options(self._issuer)) as http:
            async with asyncio.timeout(PATIENCE):
                headers = (await http.head(unseen, headers={"Cache-Control": "no-cache"})).headers
        return parsedate_to_datetime(headers["date"]).timestamp() + int(headers.get("age", 0))

    def _set(self, theirs: float) -> None:
        differs = abs(theirs - time.time()) > self._leeway
        if differs and self._offset is None:
            log.warning("The issuer's clock differs from ours by %+d s.", theirs - time.time())
        self._offset = theirs - steady() if differs else None
