"""Standard input and output, as lines of JSON that nothing else can write between."""

import asyncio
import json
import os
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

MAX_LINE_BYTES = 8 * 2**20


class Streams:
    def __init__(self, source: BinaryIO, sink: BinaryIO) -> None:
        self._source, self._sink = source, sink
        self._mutex = threading.Lock()

    async def lines(self) -> AsyncIterator[bytes]:
        """A line over the limit is cut to one byte more than the limit."""
        loop, queue = asyncio.get_running_loop(), asyncio.Queue[bytes](1)

        def read() -> None:
            with suppress(RuntimeError, CancelledError):  # The loop has closed.
                while True:
                    line = self._read_line()
                    asyncio.run_coroutine_threadsafe(queue.put(line), loop).result()
                    if not line:
                        return

        # An event loop cannot wait on a file, and a read that never ends must not delay the exit.
        threading.Thread(target=read, daemon=True).start()
        while line := await queue.get():
            yield line

    def _read_line(self) -> bytes:
        try:
            line = rest = self._source.readline(MAX_LINE_BYTES + 1)
            while len(rest) > MAX_LINE_BYTES and not rest.endswith(b"\n"):
                rest = self._source.readline(MAX_LINE_BYTES + 1)
        except OSError:
            return b""
        return line

    async def send(self, message: Any) -> None:
        await asyncio.to_thread(self._write, json.dumps(message, separators=(",", ":")).encode())

    def _write(self, line: bytes) -> None:
        with self._mutex, suppress(BrokenPipeError):  # Its input ends too, and that stops us.
            self._sink.write(line + b"\n")
            self._sink.flush()


@contextmanager
def standard_streams() -> Iterator[Streams]:
    """Whatever else is printed in the block goes to standard error."""
    sys.stdout.flush()
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    try:
        yield Streams(source, sink)
    finally:
        sys.stdout.flush()
        os.dup2(sink.fileno(), 1)
        with suppress(BrokenPipeError):
            sink.close()
