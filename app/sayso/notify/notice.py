"""A notice, and what a sender of notices must do."""

from dataclasses import dataclass
from typing import Any, Protocol

TIMEOUT_SECONDS = 15


@dataclass(frozen=True, slots=True)
class Notice:
    id: str
    type: str
    timestamp: str
    data: dict[str, Any]


class NotDelivered(Exception):
    """The message never holds the receiver's URL, or anything that the receiver said."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Sender(Protocol):
    async def send(self, notice: Notice) -> None:
        """Returns once the receiver has accepted the notice, or raises `NotDelivered`."""

    async def close(self) -> None: ...
