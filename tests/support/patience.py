"""Controls Sayso's time limits, so that a stalled machine fails no test."""

import asyncio
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

LONG = 600
"""Longer than a test lasts."""
ISSUER_LIMITS = (
    "sayso.api.auth.discovery.TIMEOUT_SECONDS",
    "sayso.api.auth.discovery.BRIEF_WAIT_SECONDS",
    "sayso.api.auth.code_flow.TIMEOUT_SECONDS",
)


@contextmanager
def lengthened(*limits):
    """Sets each constant, given by its dotted name, to `LONG`."""
    with ExitStack() as stack:
        for name in limits:
            stack.enter_context(patch(name, LONG))
        yield


async def after_skipping(seconds, task):
    """Moves the event loop's clock ahead, and then awaits the task."""
    loop = asyncio.get_running_loop()
    now = loop.time
    loop.time = lambda: now() + seconds
    return await task
