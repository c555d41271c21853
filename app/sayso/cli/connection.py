"""Connects a command to the API: at --url, at the data folder's server, or at a temporary one."""

import asyncio
import getpass
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NoReturn

import typer

from sayso.cli.data_folder import FOLDER_WAIT_SECONDS, DataFolder
from sayso.cli.errors import CommandError, ExitCode
from sayso.cli.server.logs import set_up_logging
from sayso.cli.server.process import run_process
from sayso.cli.ui.text import command
from sayso.client import AsyncClient, SaysoError
from sayso.client.models import Caller
from sayso.client.transport import is_address, is_token
from sayso.contracts.roles import Permissions


@dataclass(frozen=True)
class ApiConnection:
    """The options that say which server to call, and as which user."""

    config: Path | None
    url: str | None
    token: str | None
    user: str | None
    roles: list[str]

    def __post_init__(self) -> None:
        if self.token and (self.user or self.roles):
            raise typer.BadParameter("a token names its user and roles.", param_hint="--token")
        if self.token and not is_token(self.token):
            raise typer.BadParameter("this is no token.", param_hint="--token")
        if self.url and self.config:
            raise typer.BadParameter("that server has its own --config.", param_hint="--url")
        if self.url and not self.token:
            raise typer.BadParameter("it needs --token, or SAYSO_TOKEN.", param_hint="--url")
        if self.url and not is_address(self.url):
            raise typer.BadParameter("write it as http://HOST:PORT.", param_hint="--url")

    @cached_property
    def _folder(self) -> DataFolder:
        return DataFolder.for_command(self.config)

    def run_and_exit(self, job: Callable[[AsyncClient, Caller], Awaitable[ExitCode]]) -> NoReturn:
        """Connects, runs `job`, and exits with the code that it returns."""

        async def connected() -> ExitCode:
            async with self._client() as client:
                try:
                    return await job(client, await client.me())
                except SaysoError as error:
                    raise CommandError(str(error)) from None

        set_up_logging(logging.ERROR)
        raise typer.Exit(run_process(connected()))

    def command(self, *arguments: str) -> str:
        """Builds a command line for the same server and user. It never contains the token."""
        identity = [*_option("--user", self.user), *_option("--role", *self.roles)]
        text = command(*arguments, *self._server_options(), *identity)
        return f'{text} --token "$SAYSO_TOKEN"' if self.token else text

    def command_for(self, permission: str, *arguments: str) -> str:
        """Like `command`, but for another user who has this permission."""
        if self.token:
            return command(*arguments, *self._server_options(), "--token", "THEIR_TOKEN")
        roles = self._folder.roles
        holders = [role for role in roles if Permissions.of([role], roles).allow(permission)]
        identity = "--user", "THEIR_NAME", *_option("--role", *holders[:1])
        return command(*arguments, *self._server_options(), *identity)

    def _server_options(self) -> list[str]:
        return [*_option("--config", self.config), *_option("--url", self.url)]

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[AsyncClient]:
        user = login_name() if self.user is None else self.user
        token = self.token or self._folder.bearer_token(user, self.roles)
        async with AsyncExitStack() as stack:
            url = self.url or await self._local_server(stack)
            # Proxy settings apply only to --url, never to a local server.
            async with AsyncClient(url, token, trust_env=bool(self.url)) as client:
                yield client

    async def _local_server(self, stack: AsyncExitStack) -> str:
        """The URL of the folder's server. If none runs, this hosts one until `stack` closes."""
        folder, deadline = self._folder, time.monotonic() + FOLDER_WAIT_SECONDS
        while (server := folder.server()) is None:
            from sayso.cli.server.hosting import hosting, listen, url_of
            from sayso.runtime.bootstrap import DatabaseInUse, refuse_beside_workers

            listener = stack.enter_context(listen("127.0.0.1", 0))
            try:
                await refuse_beside_workers(folder.settings)
                await stack.enter_async_context(hosting(folder, listener, briefly=True))
            except DatabaseInUse:
                if time.monotonic() > deadline:
                    raise
                listener.close()
                await asyncio.sleep(0.1)
            else:
                return url_of(listener)
        folder.require_same_configuration(server)
        return server.url


def _option(name: str, *values: object) -> Iterator[str]:
    return (word for value in values if value for word in (name, str(value)))


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "me"
