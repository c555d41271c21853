"""The real `sayso` command in a process of its own: how soon it is ready, and open streams."""

import asyncio
import os
import re
import resource
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2

from benchmarks.contenders import CONFIGURATION, in_flight, request
from benchmarks.figures import Result, Samples, ms, resident_mb, scratch

SAYSO = Path(sys.executable).with_name("sayso")
STREAMS = 2000


async def _sayso(folder: Path, *args: str) -> asyncio.subprocess.Process:
    env = os.environ | {"SAYSO_DATA_DIR": str(folder), "PYTHONPATH": str(CONFIGURATION.parents[1])}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    output = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.DEVNULL}
    return await asyncio.create_subprocess_exec(SAYSO, *args, env=env, cwd=folder, **output)


async def _output(folder: Path, *args: str) -> str:
    process = await _sayso(folder, *args)
    text, _ = await process.communicate()
    assert process.returncode == 0
    return text.decode().strip()


@asynccontextmanager
async def serve(folder: Path, *args: str) -> AsyncIterator[tuple[int, httpx2.AsyncClient]]:
    server = await _sayso(folder, "serve", "--port", "0", *args)
    try:
        assert server.stdout
        [url] = re.findall(r"http\S+", (await server.stdout.readline()).decode())
        async with httpx2.AsyncClient(base_url=url, timeout=600, trust_env=False) as client:
            (await client.get("/readyz")).raise_for_status()
            yield server.pid, client
    finally:
        server.terminate()
        await server.communicate()


async def starting() -> AsyncIterator[Result]:
    clock, ready = asyncio.get_running_loop().time, []
    with scratch() as folder:
        helped = Samples([await ms(lambda: _output(folder, "--help")) for _ in range(9)], "ms")
        for _ in range(5):
            began = clock()
            async with serve(folder):
                ready.append(clock() - began)
    served = Samples(ready, "s")
    yield Result("`sayso --help`", str(helped), "at most 300 ms", helped.median <= 300)
    yield Result("`sayso serve` until ready", str(served), "at most 3 s", served.median <= 3)


async def streams() -> AsyncIterator[Result]:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 4 * STREAMS), most))
    with scratch() as folder:
        configured = "--config", str(CONFIGURATION)
        token = await _output(folder, "token", "customer", "--role", "customer", *configured)
        async with serve(folder, *configured) as (pid, client):
            client.headers["Authorization"] = f"Bearer {token}"
            kb, whole = await _follow_many(pid, client)
    found = f"{kb:.0f} kB each; {whole:,} of {STREAMS:,} had every event once"
    met = kb < 100 and whole == STREAMS
    yield Result("2,000 open streams", found, "under 100 kB, none lost", met)


async def _follow_many(pid: int, client: httpx2.AsyncClient) -> tuple[float, int]:
    """Each stream follows a run of its own, which waits for review until all are open."""
    runs, opened, whole = {}, {}, []

    async def start(number: int) -> None:
        asked = request(number).model_dump(include={"intent", "plan"}) | {"mode": "review"}
        run = (await client.post("/v1/runs", json=asked)).json()
        runs[number] = (await client.get(f"/v1/runs/{run['id']}?wait=600")).json()

    async def connect(number: int) -> None:
        # Over HTTP/1.0 the body is not chunked, and a bare socket can read it.
        reader, writer = await asyncio.open_connection(client.base_url.host, client.base_url.port)
        head = f"GET /v1/runs/{runs[number]['id']}/events HTTP/1.0\r\nHost: localhost\r\n"
        writer.write(f"{head}Authorization: {client.headers['Authorization']}\r\n\r\n".encode())
        opened[number] = reader, writer, await reader.readuntil(b"event: waiting")

    async def approve(number: int) -> None:
        run, (reader, writer, text) = runs[number], opened[number]
        yes = {"digest": run["waiting"]["digest"], "action": "approve"}
        await client.post(f"/v1/runs/{run['id']}/decision", json=yes)
        ids = re.findall(rb"^id: (\d+)", text + await reader.read(), re.MULTILINE)
        writer.close()
        run = (await client.get(f"/v1/runs/{run['id']}")).json()
        every = [*map(int, ids)] == [*range(1, run["seq"] + 1)]
        whole.append(every and run["outcome"] == "VERIFIED_SUCCESS")

    await in_flight(start, range(STREAMS), 8)
    before = resident_mb(pid)
    await in_flight(connect, range(STREAMS), 8)
    kb = (resident_mb(pid) - before) * 1000 / STREAMS
    await in_flight(approve, range(STREAMS), 8)
    return kb, sum(whole)
