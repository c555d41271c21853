"""Opens the sender that a receiver needs, and limits how long it may take."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from sayso.contracts.notify import Receiver
from sayso.notify.notice import TIMEOUT_SECONDS, NotDelivered, Notice, Sender
from sayso.notify.webhook import WebhookSender

MAX_IN_FLIGHT = 8  # For one receiver, from one process.

Send = Callable[[Notice], Awaitable[None]]


@asynccontextmanager
async def open_sender(receiver: Receiver) -> AsyncIterator[Send]:
    sender = await asyncio.to_thread(_sender_for, receiver)  # It loads certificates or plugins.

    async def send(notice: Notice) -> None:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await sender.send(notice)
        except TimeoutError:
            raise NotDelivered(f"it did not answer within {TIMEOUT_SECONDS} seconds") from None

    try:
        yield send
    finally:
        await sender.close()


def _sender_for(receiver: Receiver) -> Sender:
    if receiver.secret:
        return WebhookSender(receiver.url, receiver.secret.get_secret_value())
    from sayso.notify.apprise_sender import AppriseSender  # Slow to import.

    return AppriseSender(receiver.url, MAX_IN_FLIGHT)
