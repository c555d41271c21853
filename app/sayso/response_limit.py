"""An HTTP response's body that is given up once it passes a size."""

from collections.abc import AsyncIterator

import httpx2


class Capped(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, most: int, too_large: Exception) -> None:
        self._stream, self._most, self._too_large = stream, most, too_large

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > self._most:
                raise self._too_large
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
