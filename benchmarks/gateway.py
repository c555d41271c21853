"""Calls through the gateway over HTTP, early in a session and late in it."""

from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from benchmarks.crowds import serving
from benchmarks.figures import Measurement, Samples, time_ms
from sayso.contracts.roles import User

CALLS, SAMPLE = 1000, 50
ACCEPT = "application/json, text/event-stream"


async def gateway() -> AsyncIterator[Measurement]:
    async with serving("--config", str(Path(__file__).with_name("sayso.yaml"))) as (
        _,
        http,
        tokens,
    ):

        async def call(token: str, tool: str, **arguments: object) -> None:
            params = {"name": f"ledger__{tool}", "arguments": arguments}
            message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            headers = {"Authorization": f"Bearer {token}", "Accept": ACCEPT}
            result = (await http.post("/mcp/tools", json=message, headers=headers)).json()["result"]
            assert not result["isError"], result

        async def session(pairs: int) -> tuple[list[float], list[float]]:
            token = tokens.issue(User(id="ann", roles=("customer",)), mcp_only=True)
            reads, writes = [], []
            for number in range(pairs):
                reads.append(await time_ms(partial(call, token, "account", number=number)))
                deposit = {"account_id": f"acc_{number}", "cents": number + 1}
                writes.append(await time_ms(partial(call, token, "deposit", **deposit)))
            return reads, writes

        await session(SAMPLE)  # Warms the server up.
        for kind, times in zip(("read", "verified write"), await session(CALLS), strict=True):
            early, late = Samples(times[:SAMPLE], "ms"), Samples(times[-SAMPLE:], "ms")
            yield Measurement(
                f"A {kind} through the gateway, after {CALLS:,} of each in its session",
                f"{late}, against {early} at first",
                "at most 1.2 times",
                late.median <= 1.2 * early.median,
            )
