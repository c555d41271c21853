"""Work that goes on in the background."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from sayso.store.errors import StoreError

log = logging.getLogger(__name__)


async def wait_event(event: asyncio.Event, seconds: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


@asynccontextmanager
async def in_background(*chores: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(chore) for chore in chores]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def repeat(
    chore: Callable[[], Awaitable[None]], seconds: float, sooner: asyncio.Event | None = None
) -> None:
    """For good, whatever fails. An outage is logged once, not at every try."""
    sooner, failing = sooner or asyncio.Event(), False
    while True:
        sooner.clear()
        try:
            await chore()
            failing = False
        except Exception as trouble:
            if not isinstance(trouble, StoreError):
                log.exception("A background task failed, and will be tried again.")
            elif not failing:
                log.warning("%s Trying again.", trouble)
            failing = True
            await asyncio.sleep(seconds)
        else:
            await wait_event(sooner, seconds)
