"""Hosts the API on a socket, for `serve`, for `worker`, or for the length of one command."""

import asyncio
import errno
import logging
import os
import signal
import socket
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
    suppress,
)

import typer
import uvicorn
from fastapi import FastAPI

from sayso.api.app import create_app, create_worker_app
from sayso.api.auth.discovery import IssuerDown
from sayso.api.middleware.head_limit import HeadLimit
from sayso.cli.data_folder import FOLDER_WAIT_SECONDS, DataFolder, ServerInfo
from sayso.cli.environment import read_environment_again
from sayso.cli.errors import CommandError
from sayso.cli.server.hangups import Hangups
from sayso.cli.server.on_demand import last_port, until_unneeded
from sayso.cli.server.process import on_signals
from sayso.cli.ui.welcome import startup_warnings, welcome
from sayso.config.settings import Settings
from sayso.runtime.background import in_background
from sayso.runtime.bootstrap import (
    DatabaseInUse,
    exclusive_database_lock,
    open_service,
    refuse_beside_workers,
)
from sayso.runtime.engine.runner import CONCURRENCY
from sayso.runtime.notices.notifier import DEFAULT_URL
from sayso.runtime.service import Service

log = logging.getLogger(__name__)

SHUTDOWN_GRACE_SECONDS = 0.5  # For open requests. Runs do not depend on them.


async def serve_until_stopped(
    settings: Settings, host: str, port: int, concurrency: int, hangups: Hangups
) -> None:
    folder, stop = DataFolder(settings), asyncio.Event()
    with listen(host, port) as listener, on_signals(stop.set, signal.SIGINT, signal.SIGTERM):
        async with hosting(folder, listener, concurrency) as service:
            await _warm_up(service)
            with _announcing(folder, listener, service):
                typer.echo(welcome(url_of(listener), folder, service.configuration))
                await _reload_until(stop, hangups, service)
            log.info("Stopping. Writes in flight settle first.")


async def serve_on_demand(settings: Settings, hangups: Hangups) -> None:
    """Serves until a signal comes, or until no `sayso mcp` needs it."""
    folder, stop = DataFolder(settings), asyncio.Event()
    deadline = time.monotonic() + FOLDER_WAIT_SECONDS
    async with AsyncExitStack() as stack:
        stack.enter_context(on_signals(stop.set, signal.SIGINT, signal.SIGTERM))
        await refuse_beside_workers(settings)
        while not _is_free(settings):  # A command may be using it, or the last server stopping.
            if folder.server():
                return
            if time.monotonic() > deadline:
                break
            await asyncio.sleep(0.1)
        try:
            listener = stack.enter_context(listen("127.0.0.1", last_port(folder)))
        except CommandError:
            listener = stack.enter_context(listen("127.0.0.1", 0))
        service = await stack.enter_async_context(hosting(folder, listener))
        await _warm_up(service)
        with _announcing(folder, listener, service):
            log.info("Serving on %s", url_of(listener))
            unneeded = until_unneeded(folder, service.queries.any_unfinished, service.reloads.next)
            watcher = asyncio.create_task(unneeded)
            watcher.add_done_callback(lambda _: stop.set())
            await _reload_until(stop, hangups, service)
            watcher.cancel()
        log.info("Stopping. Writes in flight settle first.")


def _is_free(settings: Settings) -> bool:
    with suppress(DatabaseInUse), exclusive_database_lock(settings):
        return True
    return False


def _open_service(settings: Settings, concurrency: int) -> AbstractAsyncContextManager[Service]:
    return open_service(settings, concurrency=concurrency, variables=read_environment_again)


async def _reload_until(stop: asyncio.Event, hangups: Hangups, service: Service) -> None:
    async with in_background(hangups.serve(service.reloads.reload, stop.set)):
        await stop.wait()


@contextmanager
def _announcing(folder: DataFolder, listener: socket.socket, service: Service) -> Iterator[None]:
    info = _info(folder.settings, listener, service)
    with folder.announcing(info):
        service.on_configuration(
            lambda new: folder.announce_again(info.model_copy(update={"roles": new.roles}))
        )
        yield


def _info(settings: Settings, listener: socket.socket, service: Service) -> ServerInfo:
    return ServerInfo(
        url=url_of(listener),
        configuration=settings.configuration_path.resolve(),
        roles=service.configuration.roles,
        issuer=settings.oidc_issuer,
        pid=os.getpid(),
    )


async def work_until_stopped(
    settings: Settings, host: str, port: int | None, concurrency: int, hangups: Hangups
) -> None:
    stop = asyncio.Event()
    async with AsyncExitStack() as stack:
        listener = None if port is None else stack.enter_context(listen(host, port))
        stack.enter_context(on_signals(stop.set, signal.SIGINT, signal.SIGTERM))
        service = await stack.enter_async_context(_open_service(settings, concurrency))
        await _warm_up(service)
        if settings.public_url:  # Otherwise only the servers know where links lead, and deliver.
            await stack.enter_async_context(service.notifier.delivering(settings.public_url))
        if listener:
            app = create_worker_app(service, settings)
            await stack.enter_async_context(_serving(app, listener))
            log.info("Health checks are answered on %s", url_of(listener))
        log.info("Driving up to %d runs of %s", concurrency, service.database_name)
        await _reload_until(stop, hangups, service)
        log.info("Stopping. Writes in flight settle first.")


async def _warm_up(service: Service) -> None:
    for warning in await startup_warnings(service):
        log.warning("%s", warning)
    service.warm_up()


@asynccontextmanager
async def hosting(
    folder: DataFolder,
    listener: socket.socket,
    concurrency: int = CONCURRENCY,
    *,
    briefly: bool = False,
) -> AsyncIterator[Service]:
    """If it serves only `briefly`, the links in notices must not lead to its own port."""
    link_url = folder.settings.public_url or (DEFAULT_URL if briefly else url_of(listener))
    async with _open_service(folder.settings, concurrency) as service:
        app = create_app(service, folder.tokens(), folder.settings)
        if issuer := app.state.auth.issuer:
            with suppress(IssuerDown):  # Discovery logs it, and retries when a token arrives.
                await issuer.discovery.current()
        async with service.notifier.delivering(link_url), _serving(app, listener):
            yield service


@asynccontextmanager
async def _serving(app: FastAPI, listener: socket.socket) -> AsyncIterator[None]:
    config = uvicorn.Config(app, http=HeadLimit, ws="none", log_config=None, access_log=False)
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await serving


def listen(host: str, port: int) -> socket.socket:
    """Call this before starting anything else, so that a port in use fails fast."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # A TypeError is a name that cannot be encoded.
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            message = f"Port {port} is in use on {host}. Choose another with --port."
            raise CommandError(message) from None
        cause = getattr(error, "strerror", error)
        raise CommandError(f"Cannot listen on {host}, port {port}: {cause}.") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)  # A wildcard is no destination.
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Does nothing: uvicorn would re-raise the signal, and exit before writes settle."""
        yield

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        timer = asyncio.get_running_loop().call_later(SHUTDOWN_GRACE_SECONDS, self._abort_requests)
        await super().shutdown(sockets)
        timer.cancel()

    def _abort_requests(self) -> None:
        """Streams and long polls would never end. Their clients reconnect and resume."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        for request in self.server_state.tasks:
            request.cancel()
