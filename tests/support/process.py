"""Sayso in a process of its own, which can be killed.

    async with sayso_process(world, die_at=CrashPoint("committed", "write")) as (process, ann):
        ...                                 # leaving the block is a SIGKILL too

Each one is forked from a parent that has done the imports, so it starts in a moment.
"""

import asyncio
import gc
import logging
import multiprocessing
import multiprocessing.forkserver
import os
import signal
import socket
import time
from contextlib import asynccontextmanager, chdir
from pathlib import Path
from typing import NamedTuple

import httpx2
import uvicorn

from sayso.api.app import create_app
from sayso.api.auth.tokens import Tokens
from sayso.cli.server.logs import set_up_logging
from sayso.cli.server.process import run_process
from sayso.contracts.roles import User
from sayso.runtime.bootstrap import master_key, open_service
from sayso.runtime.cluster import lease
from sayso.runtime.engine.runner import CONCURRENCY
from sayso.runtime.notices.notifier import DEFAULT_URL
from tests.support.world import Client

ROOT = Path(__file__).parents[2]
IMPORTED_LATE = ["httptools", "sayso.runtime.cluster.replica", "uvloop", "pytest"]
"""What a child would import later. It imports the main script again, which needs pytest."""


class CrashPoint(NamedTuple):
    """The `nth` time that the process sees an event of this kind at this moment."""

    moment: str
    kind: str
    nth: int = 1


class ActAt:
    """A watcher that calls `act` when the process reaches the point."""

    def __init__(self, point, act):
        self._point, self._act, self._seen = point, act, 0

    def __call__(self, moment, logged):
        if (moment, logged.event.kind) == self._point[:2]:
            self._seen += 1
            if self._seen == self._point.nth:
                self._act()


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def freeze():
    os.kill(os.getpid(), signal.SIGSTOP)


def burn_cpu(seconds):
    """Keeps the event loop and a core busy."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def thaw(process):
    os.kill(process.pid, signal.SIGCONT)


@asynccontextmanager
async def sayso_process(world, die_at=None, *, watch=None, concurrency=CONCURRENCY):
    """Yields the process, and a client whose requests wait in the socket until it serves."""
    watch = ActAt(die_at, kill) if die_at else watch
    world.save()
    tokens = Tokens(master_key(world.settings))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        arguments = world.settings, listener, watch, concurrency, lease.SECONDS
        process = _forks().Process(target=_main, args=arguments)
        process.start()
    try:
        limits = httpx2.Limits(max_connections=None)
        async with httpx2.AsyncClient(
            base_url=url, timeout=60, limits=limits, verify=False
        ) as http:
            yield process, Client(http, tokens, User(id="ann", roles=("customer",)))
    finally:
        process.kill()
        process.join()


async def assert_killed(process):
    await asyncio.to_thread(process.join, 60)
    assert process.exitcode == -signal.SIGKILL


def _forks():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, *IMPORTED_LATE])
    with chdir(ROOT):  # The parent finds `tests` only through its working directory.
        multiprocessing.forkserver.ensure_running()
    return context


def _main(settings, listener, watch, concurrency, lease_seconds):
    gc.freeze()  # Or a collection would copy every page of the parent.
    set_up_logging(logging.ERROR)
    lease.SECONDS = lease_seconds
    run_process(_serve(settings, listener, watch, concurrency))


async def _serve(settings, listener, watch, concurrency):
    async with (
        open_service(settings, watch, concurrency) as service,
        service.notifier.delivering(settings.public_url or DEFAULT_URL),
    ):
        app = create_app(service, Tokens(master_key(settings)))
        await uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off")).serve([listener])
