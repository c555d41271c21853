"""Many clients at once, on a real `sayso serve`: some that stall, and shoppers on PostgreSQL."""

import asyncio
import os
import resource
import secrets
import socket
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import httpx2

from benchmarks.figures import Measurement, resident_mb, temporary_folder
from benchmarks.serving import serve
from sayso.api.auth.tokens import Tokens
from sayso.config.settings import Settings
from sayso.contracts.roles import User
from sayso.runtime.bootstrap import master_key
from tests.support.postgresql import cluster, query

LIBRARY = Path(__file__).with_name("library.yaml")
SSE, JSON = "text/event-stream", "application/json"
SHOPPING = """\
hits = search.search_products(query="backpack")
pick = min(hits.products, key=lambda p: p.price_cents)
cart.add_item(product_id=pick.id, quantity=1)
answer("Added.")
"""


async def stalled() -> AsyncIterator[Measurement]:
    """Each case is a number of clients, the runs that they share, and the megabytes in each run."""
    for clients, runs, megabytes in (100, 1, 10), (100, 10, 10), (1000, 1, 10), (100, 1, 100):
        grown, longest = await _stall(clients, runs, megabytes)
        allowed = 100 + 3 * megabytes + clients // 5
        yield Measurement(
            f"{clients:,} stalled readers of {runs} x {megabytes} MB",
            f"{grown:.0f} MB more; `/healthz` within {longest:.2f} s",
            f"at most {allowed} MB and 0.5 s",
            grown <= allowed and longest <= 0.5,
        )


async def _stall(clients: int, runs: int, megabytes: int) -> tuple[float, float]:
    """Half ask for a stream and half for a list. None reads past the first byte."""
    plan = f"for n in range({2 * megabytes}):\n    library.chapter(number=n)\nanswer('Read.')"
    async with serving("--config", str(LIBRARY)) as (pid, client, tokens):
        client.headers["Authorization"] = bearer = _bearer(tokens, "ann", "reader")
        ids = []
        for _ in range(runs):
            run = (await client.post("/v1/runs", json={"intent": "read", "plan": plan})).json()
            run = (await client.get(f"/v1/runs/{run['id']}?wait=600")).json()
            assert run["outcome"] == "ANSWERED", run["answer"]
            ids.append(run["id"])
        loop, before = asyncio.get_running_loop(), resident_mb(pid)

        async def ask(connection: socket.socket, number: int) -> None:
            connection.setblocking(False)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            await loop.sock_connect(connection, (client.base_url.host, client.base_url.port))
            head = (
                f"GET /v1/runs/{ids[number // 2 % runs]}/events HTTP/1.1\r\nHost: localhost\r\n"
                f"Authorization: {bearer}\r\nAccept: {(SSE, JSON)[number % 2]}\r\n\r\n"
            )
            await loop.sock_sendall(connection, head.encode())
            assert await loop.sock_recv(connection, 12) == b"HTTP/1.1 200"

        async def stall(connections: list[socket.socket]) -> None:
            await asyncio.gather(
                *(ask(connection, number) for number, connection in enumerate(connections))
            )
            await _until_idle(pid)

        with ExitStack() as opened:
            connections = [opened.enter_context(socket.socket()) for _ in range(clients)]
            longest = await _longest_wait(client, stall(connections))
            return resident_mb(pid) - before, longest


async def _until_idle(pid: int) -> None:
    """Waits until the process has used almost no CPU time for a second. It needs Linux."""

    def ticks() -> int:
        return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15]))

    used = -100
    while (now := ticks()) - used > 10:
        used = now
        await asyncio.sleep(1)


async def _longest_wait(client: httpx2.AsyncClient, work: Awaitable[None]) -> float:
    """The slowest answer to `/healthz` during the work."""
    working, longest = asyncio.ensure_future(work), 0.0
    while not working.done():
        began = time.perf_counter()
        await client.get("/healthz")
        longest = max(longest, time.perf_counter() - began)
        await asyncio.wait([working], timeout=0.02)
    await working
    return longest


async def shoppers() -> AsyncIterator[Measurement]:
    for count in 200, 2000:
        with cluster(durable=True) as server, server.database() as url:
            began = time.perf_counter()
            ends = await _shop(url, count)
            seconds = time.perf_counter() - began
            # A connection reports its deadlocks when it closes, at the latest.
            [(deadlocks,)] = query(url, "SELECT sum(deadlocks) FROM pg_stat_database")
        counts = ", ".join(f"{number:,} {end}" for end, number in ends.most_common())
        yield Measurement(
            f"{count:,} shoppers at once on PostgreSQL",
            f"{counts}; {deadlocks} deadlocks; {seconds:.0f} s",
            "all verified, no deadlock",
            ends["VERIFIED_SUCCESS"] == count and not deadlocks,
        )


async def _shop(url: str, count: int) -> Counter[str]:
    """Each is a user of their own, who puts a backpack in their cart and waits for the verdict."""
    async with serving(database=url) as (_, client, tokens):

        async def shop(number: int) -> str:
            headers = {"Authorization": _bearer(tokens, f"shopper{number}", "shopper")}
            options: dict[str, Any] = {"timeout": 900, "trust_env": False, "verify": False}
            async with httpx2.AsyncClient(
                base_url=client.base_url, headers=headers, **options
            ) as own:
                answer = await own.post("/v1/runs", json={"intent": "backpack", "plan": SHOPPING})
                if answer.is_success:
                    answer = await own.get(f"/v1/runs/{answer.json()['id']}?wait=600")
            return str(answer.json()["outcome"] if answer.is_success else answer.status_code)

        return Counter(await asyncio.gather(*map(shop, range(count))))


@asynccontextmanager
async def serving(
    *args: str, database: str = ""
) -> AsyncIterator[tuple[int, httpx2.AsyncClient, Tokens]]:
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard_limit, 10_000), hard_limit))
    os.environ.update(SAYSO_MASTER_KEY=secrets.token_hex(32), SAYSO_DATABASE_URL=database)
    with temporary_folder() as folder:
        async with serve(folder, *args) as (pid, client):
            yield pid, client, Tokens(master_key(Settings(data_dir=folder)))


def _bearer(tokens: Tokens, name: str, role: str) -> str:
    return f"Bearer {tokens.issue(User(id=name, roles=(role,)))}"
