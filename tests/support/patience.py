"""So that a machine that stalls fails no test: a time limit passes only when the test says so."""

import asyncio
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

LONG = 600
"""Seconds. No test lasts that long."""
ISSUER_LIMITS = (
    "sayso.api.auth.discovery.TIMEOUT_SECONDS",
    "sayso.api.auth.discovery.BRIEF_WAIT_SECONDS",
    "sayso.api.auth.code_flow.TIMEOUT_SECONDS",
)


@contextmanager
def lengthened(*limits):
    """Sayso's own short time limits, by their dotted names."""
    with ExitStack() as stack:
        for name in limits:
            stack.enter_context(patch(name, LONG))
        yield


async def after_skipping(seconds, task):
    """What a task comes to, once the event loop's clock has jumped ahead."""
    loop = asyncio.get_running_loop()
    now = loop.time
    loop.time = lambda: now() + seconds
    return await task
