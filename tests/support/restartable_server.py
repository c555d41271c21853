"""Sayso in a process that can be restarted on the same port, for tests that are not async."""

import asyncio
import functools
import gc
import multiprocessing
import multiprocessing.forkserver
import os
from contextlib import chdir

import httpx2

from sayso.cli.data_folder import DataFolder
from sayso.cli.server.hosting import hosting, listen, url_of
from sayso.contracts.roles import User
from tests.support.jitter import jittery
from tests.support.process import IMPORTED_LATE, ROOT
from tests.support.timeouts import ISSUER_TIMEOUTS, long_limits
from tests.support.world import Client

SHOP_SERVERS = [f"sayso_shop.servers.{name}" for name in ("search", "cart", "offers")]
MODEL_CLIENT = ["pydantic_ai.direct", "pydantic_ai.models.openai"]


class RestartableServer:
    def __init__(self, world, portal):
        self.world, self.portal = world, portal
        self.url, self._port, self._process = None, 0, None
        limits = httpx2.Limits(max_keepalive_connections=0)  # None is left over from a restart.
        self._http = httpx2.AsyncClient(timeout=60, limits=limits, verify=False, trust_env=False)

    def start(self):
        """Returns once it serves, with the world's configuration as it now stands."""
        self.world.save()
        self.tokens = DataFolder(self.world.settings).tokens()
        with listen("127.0.0.1", self._port) as listener:
            self.url, self._port = url_of(listener), listener.getsockname()[1]
            arguments = (self.world.settings, listener, dict(os.environ))
            self._process = _forks().Process(target=_main, args=arguments)
            self._process.start()
        self._http.base_url = self.url
        self.portal.call(self._http.get, "/healthz").raise_for_status()

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.join()

    def client(self, user, *roles):
        """The `Client` of tests.support.world, with methods that block."""
        if self.url is None:
            self.start()
        return _Blocking(Client(self._http, self.tokens, User(id=user, roles=roles)), self.portal)

    def close(self):
        self.kill()
        self.portal.call(self._http.aclose)


class _Blocking:
    def __init__(self, client, portal):
        self._client, self._portal = client, portal

    def __getattr__(self, name):
        method = getattr(self._client, name)
        return lambda *args, **options: self._portal.call(
            functools.partial(method, *args, **options)
        )


def _forks():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, *IMPORTED_LATE, *SHOP_SERVERS, *MODEL_CLIENT])
    with chdir(ROOT):  # The parent finds `tests` only through its working directory.
        multiprocessing.forkserver.ensure_running()
    return context


def _main(settings, listener, environment):
    async def serve():
        async with hosting(DataFolder(settings), listener):
            await asyncio.Event().wait()

    gc.freeze()  # Or a collection would copy every page of the parent.
    os.environ.update(environment)
    with long_limits(*ISSUER_TIMEOUTS), jittery():
        asyncio.run(serve())
