"""Controls Sayso's time limits, so that a stalled machine fails no test."""

import asyncio
from contextlib import ExitStack, contextmanager
from functools import partial
from unittest.mock import patch

import pytest

from sayso.agents import agents
from sayso.agents.connection import Connection

LONG_SECONDS = 600
"""Longer than a test lasts."""
ISSUER_TIMEOUTS = (
    "sayso.api.auth.discovery.TIMEOUT_SECONDS",
    "sayso.api.auth.discovery.BRIEF_WAIT_SECONDS",
    "sayso.api.auth.code_flow.TIMEOUT_SECONDS",
)


@contextmanager
def long_limits(*limits):
    """Sets each constant, given by its dotted name, to `LONG_SECONDS`."""
    with ExitStack() as stack:
        for name in limits:
            stack.enter_context(patch(name, LONG_SECONDS))
        yield


async def after_skipping(seconds, task):
    """Moves the event loop's clock ahead, and then awaits the task."""
    loop = asyncio.get_running_loop()
    now = loop.time
    loop.time = lambda: now() + seconds
    return await task


RUNTIME_TIMEOUTS = (
    "sayso.agents.http._CONNECT_SECONDS",
    "sayso.runtime.engine.supervisor.SHUTDOWN_GRACE_SECONDS",
    "sayso.runtime.cluster.lease.SECONDS",
    "sayso.store.db.pools._WAIT_SECONDS",
    "sayso.store.db.postgresql._CONNECT_SECONDS",
    "sayso.store.db.postgresql.STALLED_SECONDS",
    "sayso.store.db.sqlite.LOCK_WAIT_SECONDS",
)


@pytest.fixture(autouse=True)
def no_timeouts(monkeypatch):
    """Import it in a folder's conftest.py to lengthen the limits for all its tests."""
    call, timing = (
        Connection.call,
        dict.fromkeys(("start", "connect", "reconnect", "check"), LONG_SECONDS),
    )
    monkeypatch.setattr(
        Connection, "call", lambda self, tool, args, *_: call(self, tool, args, LONG_SECONDS)
    )
    monkeypatch.setattr(agents, "Timing", partial(agents.Timing, **timing))
    with long_limits(*RUNTIME_TIMEOUTS):
        yield
