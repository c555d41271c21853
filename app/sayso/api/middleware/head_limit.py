"""Limits on what one connection buffers: a request's address and headers, and unsent output."""

import asyncio
import socket
from contextlib import suppress

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from sayso.api.problems import problem

MAX_HEAD = 64 * 1024
MAX_UNSENT, MAX_UNSENT_IN_KERNEL = 16 * 1024, 128 * 1024
"""Linux would take megabytes for each client that has stopped reading."""


class HeadLimit(HttpToolsProtocol):
    _room = MAX_HEAD
    """Bytes that may yet come before the parser has something to hand on."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        transport.set_write_buffer_limits(MAX_UNSENT)
        with suppress(AttributeError, OSError):  # Not every system has it.
            line = transport.get_extra_info("socket")
            line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, MAX_UNSENT_IN_KERNEL)

    def data_received(self, data: bytes) -> None:
        while data and not self.transport.is_closing():
            if not self._room:
                self._refuse(431, f"The address and headers may have at most {MAX_HEAD} bytes.")
                return
            part, data = data[: self._room], data[self._room :]
            self._room -= len(part)
            super().data_received(part)

    def on_headers_complete(self) -> None:
        self._room = MAX_HEAD
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._room = MAX_HEAD
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        self._refuse(400, msg)

    def _refuse(self, status: int, detail: str) -> None:
        response = problem(status, detail, {"Connection": "close"})
        headers = b"".join(b"%s: %s\r\n" % each for each in response.raw_headers)
        self.transport.write(STATUS_LINE[status] + headers + b"\r\n" + response.body)
        self.transport.close()
