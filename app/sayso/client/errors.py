"""The client's exceptions. A failed run raises none of them: check its `outcome`."""


class SaysoError(Exception):
    idempotency_key: str | None = None
    """The key of a POST that may have arrived. Resending with it starts no second run."""


class Problem(SaysoError):
    """The server refused the request, with a problem document (RFC 9457)."""

    def __init__(self, status: int, detail: str, retry_after: float | None = None) -> None:
        super().__init__(status, detail, retry_after)
        self.status, self.detail, self.retry_after = status, detail, retry_after

    def __str__(self) -> str:
        return self.detail


class Unreachable(SaysoError):
    """No response came, or the response was not Sayso's."""
