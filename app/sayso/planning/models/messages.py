"""What is sent to a model, and the reply or failure that comes back."""

from collections.abc import Sequence
from dataclasses import dataclass

Messages = Sequence[tuple[str, str]]
"""Pairs of a role (`system`, `user` or `assistant`) and its text."""


@dataclass(frozen=True, slots=True)
class ModelReply:
    model: str
    text: str = ""
    """With an error, this is the text that was streamed before it."""
    error: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None


class ModelFailure(Exception):
    """A failed request. It never quotes the server, whose text may hold a key or instructions."""

    def __init__(self, cause: str, *, transient: bool = False, retry_after: float | None = None):
        super().__init__(cause)
        self.transient, self.retry_after = transient, retry_after
