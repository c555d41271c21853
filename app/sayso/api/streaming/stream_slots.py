"""Counts each user's open event streams and long polls against `limits.open_streams`."""

import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends

from sayso.api.auth.issuer import LEEWAY_SECONDS
from sayso.api.auth.permissions import AuthDep, SignedIn
from sayso.runtime.errors import TooMany


@dataclass
class StreamSlot:
    """A request's place among its user's open streams. It counts only once it is acquired."""

    open_streams: Counter[str]
    limit: int
    user_id: str
    expires_at: float  # When the caller's token expires, which also ends the stream.
    stack: AsyncExitStack  # Closes once the response is sent, or the client disconnects.

    def acquire(self) -> None:
        if self.open_streams[self.user_id] >= self.limit:
            raise TooMany(f"You may hold {self.limit} event streams and long polls. Close one.")
        self.open_streams[self.user_id] += 1
        self.stack.callback(self._release)

    def long_poll(self, seconds: float) -> float:
        """Acquire the slot unless `seconds` is 0, and return how long the caller may wait."""
        if seconds:
            self.acquire()
        return min(seconds, self.expires_at - time.time())

    def _release(self) -> None:
        self.open_streams[self.user_id] -= 1
        if not self.open_streams[self.user_id]:
            del self.open_streams[self.user_id]


async def _stream_slot(principal: SignedIn, auth: AuthDep) -> AsyncIterator[StreamSlot]:
    claims = principal.claims
    expires_at = (claims.roles_until or claims.expires_at) + LEEWAY_SECONDS
    async with AsyncExitStack() as stack:
        yield StreamSlot(auth.open_streams, auth.max_streams, claims.user.id, expires_at, stack)


StreamSlotDep = Annotated[StreamSlot, Depends(_stream_slot)]
