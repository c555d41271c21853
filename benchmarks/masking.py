"""Large results full of personal data: what they cost, and how long others wait meanwhile."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any

import httpx2
import yaml

from benchmarks.figures import Measurement, Samples, temporary_folder, time_ms
from benchmarks.serving import output_of, serve

SIZES = 600, 6000
ROUNDS = 3
MAX_STALL_MS = 500
PLAN = """rows = contacts.page(first={first}, rows={rows}).rows
answer(f"{{len(rows)}} contacts, from {{rows[0].email}}", show=rows)"""
CONFIGURATION = {
    "roles": {"customer": ["contacts:*"], "auditor": ["runs:audit"]},
    "agents": {
        "contacts": {
            "python": "benchmarks.contacts:server",
            "trusted": True,
            "tools": {"page": {"effect": "read", "personal": ["nickname"]}},
        }
    },
    "limits": {"requests_per_minute": 100_000_000},
}


async def masking() -> AsyncIterator[Measurement]:
    with temporary_folder() as folder:
        (folder / "sayso.yaml").write_text(yaml.safe_dump(CONFIGURATION))
        configured, headers = ("--config", str(folder / "sayso.yaml")), {}
        for role in ("customer", "auditor"):
            token = await output_of(folder, "token", role, "--role", role, *configured)
            headers[role] = {"Authorization": f"Bearer {token}"}
        async with serve(folder, *configured) as (_, client):
            await _session(client, headers, first=0, rows=10)  # The detector loads on first use.
            first, medians = 10, dict[str, float]()
            for rows in SIZES:
                rounds = []
                for _ in range(ROUNDS):
                    rounds.append(await _session(client, headers, first, rows))
                    first += rows
                for what in rounds[0]:
                    took = Samples([each[what][0] for each in rounds], "ms")
                    stall = max(each[what][1] for each in rounds)
                    linear = took.median <= 15 * medians.setdefault(what, took.median)
                    yield Measurement(
                        f"{what}, {rows:,} rows of personal data",
                        f"{took}; `/healthz` took at most {stall:.0f} ms",
                        f"linear, and no stall over {MAX_STALL_MS} ms",
                        linear and stall <= MAX_STALL_MS,
                    )


async def _session(
    client: httpx2.AsyncClient, headers: dict[str, dict[str, str]], first: int, rows: int
) -> dict[str, tuple[float, float]]:
    """One user's values pile up from session to session, as they would."""
    runs: list[dict[str, Any]] = []

    async def run(plan: str) -> None:
        asked = {"intent": "my contacts", "plan": plan, "conversation_id": f"c{first}"}
        started = await client.post("/v1/runs", json=asked, headers=headers["customer"])
        path = f"/v1/runs/{started.json()['id']}?wait=600"
        runs.append((await client.get(path, headers=headers["customer"])).json())
        assert runs[-1]["outcome"] == "ANSWERED", runs[-1]["answer"]

    async def audit() -> None:
        path, accept = f"/v1/runs/{runs[0]['id']}/events", {"Accept": "application/json"}
        seen = await client.get(path, headers=headers["auditor"] | accept)
        assert seen.is_success
        assert "@example.com" not in seen.text

    return {
        "A read": await _watched(client, partial(run, PLAN.format(first=first, rows=rows))),
        "An auditor's view": await _watched(client, audit),
        "The next turn": await _watched(client, partial(run, "answer(shown[0].email)")),
    }


async def _watched(
    client: httpx2.AsyncClient, work: Callable[[], Awaitable[None]]
) -> tuple[float, float]:
    """How long it took, and the longest that `/healthz` took meanwhile."""
    task, longest = asyncio.create_task(time_ms(work)), 0.0
    while not task.done():
        longest = max(longest, await time_ms(partial(client.get, "/healthz")))
        await asyncio.wait([task], timeout=0.01)
    return task.result(), longest
