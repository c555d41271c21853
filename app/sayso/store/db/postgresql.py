"""Opens connections to PostgreSQL, and listens for its notifications."""

import asyncio
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import asyncpg  # type: ignore[import-untyped]

APPLICATION = "sayso"
STALLED_SECONDS = 10
"""How long a transaction may wait for its client. A frozen process must not keep rows locked."""
_CONNECT_SECONDS = 5
_RECONNECT_SECONDS = 1
_KEEPALIVE = {"TCP_KEEPIDLE": 5, "TCP_KEEPINTVL": 5, "TCP_USER_TIMEOUT": 20_000}

Channels = Mapping[str, Callable[[str], object]]
"""For each notification channel, the function that receives its payloads."""


async def connect(url: str) -> Any:
    """Reads the URL as `psql` does, including `sslmode`. Raises only `OSError`."""
    settings = {
        "application_name": APPLICATION,
        "idle_in_transaction_session_timeout": f"{STALLED_SECONDS}s",
        "default_transaction_isolation": "read committed",
    }
    try:
        connection = await asyncpg.connect(url, timeout=_CONNECT_SECONDS, server_settings=settings)
    except TimeoutError:
        raise ConnectionError(f"it did not answer within {_CONNECT_SECONDS} seconds") from None
    except (asyncpg.PostgresError, asyncpg.InterfaceError, ValueError) as error:
        raise ConnectionError(str(error).partition("\n")[0]) from None
    _enable_keepalive(connection._transport.get_extra_info("socket"))
    return connection


def _enable_keepalive(sock: socket.socket) -> None:
    """Without this, we would wait hours for a server lost in a failover. asyncpg has no option."""
    if sock.family in (socket.AF_INET, socket.AF_INET6):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEPALIVE.items():
            if hasattr(socket, name):
                sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


async def listen(url: str, channels: Channels) -> None:
    """Runs until cancelled. Notifications are lost while disconnected, so callers must poll too."""
    while True:
        with suppress(Exception):
            await _listen_until_closed(await connect(url), channels)
        await asyncio.sleep(_RECONNECT_SECONDS)


async def _listen_until_closed(connection: Any, channels: Channels) -> None:
    def deliver(_connection: object, _pid: int, channel: str, payload: str) -> None:
        channels[channel](payload)

    closed = asyncio.Event()
    try:
        connection.add_termination_listener(lambda _: closed.set())
        for channel in channels:
            await connection.add_listener(channel, deliver)
        await closed.wait()
    finally:
        connection.terminate()
