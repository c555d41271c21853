"""Limits what one connection buffers: a request's URL and headers, and unsent output."""

import asyncio
import socket
from contextlib import suppress

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from sayso.api.problems import problem

MAX_HEAD_BYTES = 64 * 1024
MAX_UNSENT_BYTES = 16 * 1024
MAX_KERNEL_BYTES = 128 * 1024  # Linux would buffer megabytes for each stalled client.


class HeadLimit(HttpToolsProtocol):
    _room = MAX_HEAD_BYTES  # What the parser may still buffer before it yields headers or body.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        transport.set_write_buffer_limits(MAX_UNSENT_BYTES)
        with suppress(AttributeError, OSError):  # Not every system has this option.
            sock = transport.get_extra_info("socket")
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, MAX_KERNEL_BYTES)

    def data_received(self, data: bytes) -> None:
        while data and not self.transport.is_closing():
            if not self._room:
                detail = f"The address and headers may have at most {MAX_HEAD_BYTES} bytes."
                self._refuse(431, detail)
                return
            part, data = data[: self._room], data[self._room :]
            self._room -= len(part)
            super().data_received(part)

    def on_headers_complete(self) -> None:
        self._room = MAX_HEAD_BYTES
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._room = MAX_HEAD_BYTES
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        self._refuse(400, msg)

    def _refuse(self, status: int, detail: str) -> None:
        response = problem(status, detail, {"Connection": "close"})
        headers = b"".join(b"%s: %s\r\n" % each for each in response.raw_headers)
        self.transport.write(STATUS_LINE[status] + headers + b"\r\n" + response.body)
        self.transport.close()
