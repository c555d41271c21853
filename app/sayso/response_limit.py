"""A size limit on the body of an HTTP response from an agent, a token issuer or a model."""

from collections.abc import AsyncIterator

import httpx2


def limit_body(response: httpx2.Response, max_bytes: int, too_large: Exception) -> None:
    """Makes reading the body raise `too_large` once more than `max_bytes` have arrived."""
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _LimitedStream(response.stream, max_bytes, too_large)


class _LimitedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, limit: int, too_large: Exception) -> None:
        self._stream, self._limit, self._too_large = stream, limit, too_large

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > self._limit:
                raise self._too_large
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
