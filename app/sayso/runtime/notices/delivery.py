"""Delivers one receiver's notices, and tries again those that it does not accept."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable

from sayso.backoff import backoff
from sayso.contracts.notify import Receiver
from sayso.notify.notice import TIMEOUT_SECONDS, NotDelivered, Notice
from sayso.notify.senders import MAX_IN_FLIGHT, Send, open_sender
from sayso.runtime.background import repeat
from sayso.runtime.dependencies import Dependencies
from sayso.runtime.errors import NoSuchRun, cause_of
from sayso.store.errors import Unavailable
from sayso.store.notices import NoticeRow

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
REOPEN_SECONDS = 60  # After a sender could not be set up, as with a wrong proxy setting.
CLAIM_SECONDS = TIMEOUT_SECONDS + 5  # After this, a crashed process's notices go to another.
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS, MAX_RETRY_AFTER_SECONDS = 1.0, 300, 3600
MAX_PAUSE_SECONDS = 5

Build = Callable[[NoticeRow], Awaitable[Notice]]


class Delivery:
    def __init__(self, deps: Dependencies, receiver: Receiver, build: Build) -> None:
        self._deps, self._pending, self._build = deps, deps.store.notices, build
        self.label, self.receiver = "", receiver
        self.key = self._pending.receiver_key(receiver.identity)
        self._woken, self._idle = asyncio.Event(), asyncio.Event()
        self._failed_rounds = 0
        self._logged_cause = ""

    def set_label(self, label: str) -> None:
        self.label = label
        for result in ("delivered", "failed", "dropped"):  # `increase()` misses a new series.
            self.count(result, 0)

    async def run(self) -> None:
        await repeat(self._open_and_deliver, REOPEN_SECONDS)

    async def _open_and_deliver(self) -> None:
        async with open_sender(self.receiver) as send:
            await repeat(lambda: self._deliver_due(send), POLL_SECONDS, self._woken)

    def wake(self) -> None:
        self._idle.clear()
        self._woken.set()

    async def finish(self) -> None:
        """Wait until nothing is due, or the receiver fails once more."""
        self.wake()
        await self._idle.wait()

    def count(self, result: str, notices: int = 1) -> None:
        self._deps.telemetry.metrics.notices.labels(self.label, result).inc(notices)

    async def _deliver_due(self, send: Send) -> None:
        while True:
            now = time.time()
            rows = await self._pending.take(self.key, MAX_IN_FLIGHT, now, now + CLAIM_SECONDS)
            if not rows:
                if not self._woken.is_set():
                    self._idle.set()
                return
            next_attempts = await asyncio.gather(*(self._attempt(send, row) for row in rows))
            await self._pending.record(dict(zip(rows, next_attempts, strict=True)))
            if None in next_attempts:
                self._failed_rounds = 0
                continue
            # However many notices wait for it, a receiver that is down gets few requests.
            self._failed_rounds += 1
            self._idle.set()
            await asyncio.sleep(backoff(self._failed_rounds, 0.05, MAX_PAUSE_SECONDS))

    async def _attempt(self, send: Send, row: NoticeRow) -> float | None:
        """Return when to try again, or None if there is no need."""
        try:
            await send(await self._build(row))
        except NoSuchRun:
            return None
        except Unavailable:
            return time.time()
        except NotDelivered as error:
            return self._failed(row, str(error), error.retry_after)
        except Exception as error:
            return self._failed(row, cause_of(error))
        self.count("delivered")
        if self._logged_cause:
            log.info("Notices reach %s again.", self.label)
            self._logged_cause = ""
        return None

    def _failed(self, row: NoticeRow, cause: str, retry_after: float = 0) -> float:
        self.count("failed")
        if cause != self._logged_cause:
            log.warning("A notice did not reach %s, and will be sent again: %s.", self.label, cause)
            self._logged_cause = cause
        pause = backoff(row.failures, FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS)
        asked = min(retry_after, MAX_RETRY_AFTER_SECONDS)
        return time.time() + max(pause * random.uniform(0.8, 1), asked)
