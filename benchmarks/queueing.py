"""Long loops of reads: on a server that answers one at a time, and on one that answers at once."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from mcp.server.mcpserver import MCPServer

from benchmarks.contenders import finish, settings, user
from benchmarks.figures import Measurement, Samples, temporary_folder, time_ms
from sayso.core.request import Request
from sayso.runtime.bootstrap import open_service
from sayso.runtime.service import Service

CALL_MS = 50
server = MCPServer("archive", log_level="WARNING")
_one_at_a_time = asyncio.Lock()


@server.tool()
async def concurrent(number: int) -> int:
    await asyncio.sleep(CALL_MS / 1000)
    return number


@server.tool()
async def serial(number: int) -> int:
    async with _one_at_a_time:
        return int(await concurrent(number))


async def _loop(service: Service, requester: int, tool: str, reads: int) -> None:
    plan = f'found = [archive.{tool}(number=n) for n in {[*range(reads)]}]\nanswer("Read.")'
    await finish(service, user(requester), Request(intent="Read", plan=plan), "ANSWERED")


async def queueing() -> AsyncIterator[Measurement]:
    configuration = Path(__file__).with_name("queueing.yaml")
    for reads in (150, 1500):
        with temporary_folder() as folder:
            async with open_service(settings(folder, config=configuration)) as service:
                long = asyncio.create_task(time_ms(partial(_loop, service, 0, "serial", reads)))
                others: list[float] = []
                while not (await asyncio.wait([long], timeout=1))[0]:
                    others.append(await time_ms(partial(_loop, service, 1, "serial", 1)) / CALL_MS)
                at_once = await time_ms(partial(_loop, service, 0, "concurrent", reads))
        loop, other = f"{reads:,} reads of {CALL_MS} ms", Samples(others, "calls' time")
        ratio = long.result() / (CALL_MS * (reads + len(others)))
        found = f"{ratio:.2f} times the server's own time"
        yield Measurement(f"{loop}, served one at a time", found, "at most 1.2 times", ratio <= 1.2)
        yield Measurement(
            "Another user's read meanwhile", str(other), "at most 4", other.median <= 4
        )
        each = at_once / reads
        yield Measurement(
            f"{loop}, served at once", f"{each:.1f} ms each", "at most 5 ms", each <= 5
        )
