"""Loads an agent's document, and keeps the tools that were made from it."""

import asyncio
import hashlib
import math
import re
import time
from collections.abc import Collection
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass
from pathlib import Path

import httpx2

from sayso.agents.openapi import parsing
from sayso.agents.openapi.client import RestClient, same_origin
from sayso.agents.openapi.document import OpenApiDocument
from sayso.agents.openapi.errors import BadDocument, BadOperation
from sayso.agents.openapi.operations import ToolBuilder
from sayso.agents.openapi.outline import Outline
from sayso.agents.openapi.paths import Paths
from sayso.agents.openapi.responses import Unreadable, read_body
from sayso.agents.replies import TransitError
from sayso.contracts.configuration import Agent
from sayso.contracts.messages import ToolDefinition

REFETCH_SECONDS = 60.0
FETCH_SECONDS = 30.0


@dataclass(frozen=True, slots=True)
class Catalog:
    tools: dict[str, ToolDefinition]
    left_out: dict[str, str]
    """The place and the cause, by the name that the tool would have had."""
    paths: Paths
    outline: Outline


def catalog_of(content: bytes, agent: Agent, names: Collection[str] | None = None) -> Catalog:
    """Resolves only the operations with these names, or else all. Raises `BadDocument`."""
    document = OpenApiDocument(content)
    builder, tools = ToolBuilder(document, agent), {}
    left_out = {path: f"{path[:200]}: {why}" for path, why in document.unreadable.items()}
    for name, operation in document.operations.items():
        if names is None or name in names:
            try:
                tools[name] = builder.definition(name, operation)
            except BadOperation as error:
                left_out[name] = f"{operation}: {error}"
    return Catalog(tools, left_out, Paths(document.operations.values()), Outline.of(document))


def is_url(source: str) -> bool:
    return bool(re.match(r"https?://", source, re.IGNORECASE))


class CatalogLoader:
    """One per agent. It outlives connections, and all users' sessions share it."""

    def __init__(self, agent: Agent, base_dir: Path, names: Collection[str] | None) -> None:
        self._agent, self._names, self._source = agent, names, agent.openapi or ""
        self._file = None if is_url(self._source) else base_dir / Path(self._source).expanduser()
        self._mutex = asyncio.Lock()
        self._catalog: Catalog | None = None
        self._digest = b""
        self._fetched_at = -math.inf
        self._stamp: tuple[int, int] | None = None

    def expire(self) -> None:
        """A service that was down may come back in another version."""
        self._fetched_at = -math.inf

    async def current(self, client: RestClient) -> Catalog:
        """Raises `BadDocument`. If the document is only out of reach, the last one serves."""
        async with self._mutex:
            try:
                content = await (self._read(self._file) if self._file else self._fetch(client))
                if content is not None:
                    await self._parse(content)
            except (BadDocument, Unreadable, TransitError) as error:
                if self._catalog is None:
                    raise BadDocument(f"{self._shown_source}: {error}") from None
            assert self._catalog
            return self._catalog

    @property
    def _shown_source(self) -> str:
        return self._source if self._file else re.sub(r"(?<=//)[^/]*@|\?.*", "", self._source)

    async def _parse(self, content: bytes) -> None:
        digest = hashlib.sha256(content).digest()
        if self._catalog is None or digest != self._digest:
            try:
                catalog = await asyncio.to_thread(catalog_of, content, self._agent, self._names)
            except BaseException:
                self._catalog = None
                raise
            self._catalog, self._digest = catalog, digest

    async def _read(self, file: Path) -> bytes | None:
        """None if the file has not changed."""

        def read() -> bytes | None:
            status = file.stat()
            if (stamp := (status.st_mtime_ns, status.st_size)) == self._stamp and self._catalog:
                return None
            if not file.is_file():
                raise BadDocument("this is not a file")
            with file.open("rb") as opened:
                content, self._stamp = opened.read(parsing.MAX_BYTES + 1), stamp
            return content

        try:
            return await asyncio.to_thread(read)
        except OSError as error:
            raise BadDocument(f"it cannot be read: {error.strerror}") from None

    async def _fetch(self, client: RestClient) -> bytes | None:
        """None if it was fetched recently. Only the agent's own origin gets its credentials."""
        if self._catalog and time.monotonic() < self._fetched_at + REFETCH_SECONDS:
            return None
        self._fetched_at = time.monotonic()
        try:
            async with AsyncExitStack() as stack, asyncio.timeout(FETCH_SECONDS):
                address = httpx2.URL(self._source)
                if not same_origin(address, httpx2.URL(self._agent.url or "")):
                    client = RestClient(Agent(tools={}), None)
                    await stack.enter_async_context(client.http)
                request = client.http.build_request("GET", address)
                async with aclosing(await client.send(request, is_read=True)) as response:
                    if not response.is_success:
                        raise BadDocument(_refusal(response))
                    return await read_body(response, parsing.MAX_BYTES, parsing.TOO_LARGE)
        except TimeoutError:
            raise BadDocument(f"it did not arrive within {FETCH_SECONDS:g} s") from None
        except TransitError:
            raise
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise BadDocument(f"it cannot be fetched ({type(error).__name__})") from None


def _refusal(response: httpx2.Response) -> str:
    if following := response.next_request:
        return f"it redirects to {following.url.netloc.decode()}. Name the final address"
    return f"the server answered HTTP {response.status_code}"
