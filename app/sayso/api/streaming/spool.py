"""Holds output for slow clients: in memory up to a budget, then in temporary files."""

import io
import logging
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms, modes

log = logging.getLogger(__name__)

CHUNK_BYTES = 16 * 1024
MAX_MEMORY_BYTES = 8 * 1024 * 1024
MAX_DISK_BYTES = 4 * 1024 * 1024 * 1024


class Dropped(Exception):
    """There was no room left for this client's output."""


class Output:
    """Bytes that are yet to be sent to one client."""

    def __init__(self, data: bytes) -> None:
        self.size = self.left = len(data)
        self._source: IO[bytes] = io.BytesIO(data)
        self._decryptor: CipherContext | None = None

    def read(self) -> bytes:
        if self._source.closed:
            raise Dropped
        chunk = self._source.read(CHUNK_BYTES)
        self.left -= len(chunk)
        return self._decryptor.update(chunk) if self._decryptor else chunk

    def move_to_disk(self) -> None:
        """Encrypt with a key that only this object has, so that no run is on disk in the clear."""
        cipher = Cipher(algorithms.AES(secrets.token_bytes(32)), modes.CTR(bytes(16)))
        memory, encryptor = self._source, cipher.encryptor()
        self._source, self._decryptor = tempfile.TemporaryFile(), cipher.decryptor()  # noqa: SIM115
        while chunk := memory.read(CHUNK_BYTES):
            self._source.write(encryptor.update(chunk))
        self._source.seek(0)

    def close(self) -> None:
        with suppress(OSError):  # Closing flushes, which fails on a full disk.
            self._source.close()


class Spool:
    """The newest output is always in memory, so clients that keep up never need the disk."""

    def __init__(self) -> None:
        self._in_memory, self._on_disk = _OutputQueue(), _OutputQueue()

    @contextmanager
    def add(self, output: Output) -> Iterator[Output]:
        while self._in_memory.size and self._in_memory.size + output.size > MAX_MEMORY_BYTES:
            self._move_to_disk(self._in_memory.pop_oldest())
        self._in_memory.add(output)
        try:
            yield output
        finally:
            self._in_memory.discard(output)
            self._on_disk.discard(output)
            output.close()

    def _move_to_disk(self, output: Output) -> None:
        while self._on_disk.size and self._on_disk.size + output.size > MAX_DISK_BYTES:
            log.warning("A stalled client loses its response: too much output is waiting.")
            self._on_disk.pop_oldest().close()
        try:
            output.move_to_disk()
        except OSError as error:
            log.warning("A stalled client loses its response: no temporary file (%s).", error)
            output.close()
        else:
            self._on_disk.add(output)


class _OutputQueue:
    def __init__(self) -> None:
        self._outputs: dict[Output, int] = {}  # Sizes, oldest first.
        self.size = 0

    def add(self, output: Output) -> None:
        self._outputs[output] = output.size
        self.size += output.size

    def discard(self, output: Output) -> None:
        self.size -= self._outputs.pop(output, 0)

    def pop_oldest(self) -> Output:
        self.discard(oldest := next(iter(self._outputs)))
        return oldest
