"""A connection to a REST service: its tools, its health, and calls to it."""

import math
from collections.abc import Callable
from contextlib import aclosing
from typing import Any

import anyio
import httpx2

from sayso.agents.connection import Connection
from sayso.agents.oauth import TokenSource
from sayso.agents.openapi.catalog import Catalog, CatalogLoader
from sayso.agents.openapi.client import RestClient, new_client, transmit
from sayso.agents.openapi.errors import BadArgument, BadDocument
from sayso.agents.openapi.requests import build_request
from sayso.agents.openapi.responses import reply_to
from sayso.agents.replies import TransitError
from sayso.contracts.configuration import Agent
from sayso.contracts.messages import ToolDefinition, ToolReply

PROBE_SECONDS = 10.0
"""How long an answer shows that the service is up. Services limit the rate of requests."""


class RestConnection(Connection):
    def __init__(
        self,
        agent: Agent,
        loader: CatalogLoader,
        request_check: Callable[[], None],
        tokens: TokenSource | None,
    ) -> None:
        self._loader, self._client = loader, RestClient(agent, tokens)
        self._catalog: Catalog | None = None
        self._heard_at = -math.inf
        super().__init__(agent, request_check)

    async def definitions(self) -> dict[str, ToolDefinition]:
        """This is also the health check."""
        try:
            await self._client.token()
            if anyio.current_time() > self._heard_at + PROBE_SECONDS:
                await self._probe()
            self._catalog = await self._loader.current(self._client)
        except BadDocument as error:
            raise TransitError("unsent", str(error)) from None
        return self._catalog.tools

    async def _probe(self) -> None:
        """Any status will do, since few services have anything at their base address."""
        address = httpx2.URL(self.agent.url or "").copy_with(userinfo=b"", query=None)
        try:
            async with new_client() as anonymous:
                await (await transmit(anonymous, anonymous.build_request("HEAD", address))).aclose()
        except TransitError:
            self._loader.expire()
            raise
        self._heard_at = anyio.current_time()

    async def _send(self, tool: str, args: dict[str, Any]) -> ToolReply:
        catalog, contracts = self._catalog, self.agent.contracts_for(tool)
        if catalog is None or (definition := catalog.tools.get(tool)) is None:
            return ToolReply("refused", "the service's document has no such operation")
        assert definition.route
        is_read = self.agent.only_reads_with(tool)
        bound = [name for contract in contracts for name in contract.bound_headers]
        try:
            request = build_request(
                self._client.http,
                self.agent.url or "",
                definition.route,
                catalog.paths,
                args,
                bound,
            )
        except BadArgument as error:
            return ToolReply("refused", str(error))
        heard_at = -math.inf  # Unless an answer comes, the next check must ask.
        try:
            async with aclosing(await self._client.send(request, is_read=is_read)) as response:
                reply = await reply_to(response, definition, is_read=is_read)
            heard_at = anyio.current_time()
        except TransitError:
            raise
        except httpx2.HTTPError:
            raise TransitError("lost", "the connection closed during the answer") from None
        finally:
            self._heard_at = heard_at
        return reply

    async def _hold_open(self) -> None:
        async with aclosing(self._client.http):
            await self._until_retired()
