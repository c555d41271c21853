"""SIGHUP reloads the configuration, unless it comes because the terminal has closed."""

import asyncio
import logging
import os
import signal
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal

log = logging.getLogger(__name__)

WATCH_SECONDS = 1
JUST_CLOSED_SECONDS = 5
"""A later SIGHUP is a person's. A process that its shell has disowned outlives the terminal."""


class Hangups:
    """Create it first of all: a signal during start-up is then kept, and kills nothing."""

    def __init__(self) -> None:
        self._pending: Literal["reload", "stop"] | None = None
        self._wake: Callable[[], object] = lambda: None
        self._terminal_seen_at = time.monotonic() if _has_terminal() else None
        self._is_serving = self._under_nohup = False
        if sys.platform != "win32":
            self._under_nohup = signal.signal(signal.SIGHUP, self._on_signal) == signal.SIG_IGN

    def _on_signal(self, *_: object) -> None:
        seen_at = self._terminal_seen_at
        is_recent = seen_at is not None and (
            not self._is_serving or time.monotonic() < seen_at + JUST_CLOSED_SECONDS
        )
        if not is_recent or _has_terminal():
            self._pending = self._pending or "reload"
        elif not self._under_nohup:
            self._pending = "stop"
        self._wake()

    async def serve(
        self, reload: Callable[[], Awaitable[object]], stop: Callable[[], None]
    ) -> None:
        """Signals that come during a reload cause one more."""
        from sayso.runtime.background import wait_event
        from sayso.runtime.errors import cause_of

        loop, signalled = asyncio.get_running_loop(), asyncio.Event()
        self._wake, self._is_serving = lambda: loop.call_soon_threadsafe(signalled.set), True
        try:
            while self._pending != "stop":
                signalled.clear()
                if self._terminal_seen_at is not None and _has_terminal():
                    self._terminal_seen_at = time.monotonic()
                if self._pending != "reload":
                    await wait_event(signalled, WATCH_SECONDS if self._terminal_seen_at else None)
                    continue
                self._pending = None
                try:
                    await reload()
                except Exception as error:
                    log.error("The reload failed: %s", cause_of(error))
            stop()
        finally:
            self._wake = lambda: None


def _has_terminal() -> bool:
    with suppress(OSError):
        os.close(os.open("/dev/tty", os.O_RDONLY))
        return True
    return False
