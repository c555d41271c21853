"""SIGKILL Sayso at random moments under load, and count the effects at a bank that outlives it.

Usage: python checks/kills.py [--kills 200] [--seed 0]

Clients start runs of two payments and a deposit, approve them, and repeat under the same
Idempotency-Key whatever went unanswered. The bank deduplicates nothing, and now and then answers
falsely. The seed fixes the pauses and the bank's faults, but not where in its work a kill finds
the process.
"""

import argparse
import asyncio
import random
import sys
import tempfile
import time
from bisect import bisect
from collections import Counter, deque
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

import httpx2
import pytest

sys.path.insert(0, str(Path(__file__).parents[1]))

from checks.promises import Json, broken_by, report
from tests.support.bank import until
from tests.support.observed import standing
from tests.support.process import running
from tests.support.world import INTENT, Client, World

CLIENTS = 4
MOST_CALLS, LONGEST_PAUSE = 24, 0.05
"""A server lives for a random number of tool calls, then for a random part of so many seconds.
Calls, not seconds, so that a slow machine gets as far between kills as a quick one."""
EARLY, START_UP = 0.05, 0.4
"""The share of kills that come instead at a random moment of the first so many seconds."""
FAULTS, FAULTY = ("lie", "error", "error_after_effect", "malformed"), 0.05
PLAN = """
bank.pay(payee_id="payee_rent", cents=100)
bank.deposit(cents=20)
bank.pay(payee_id="payee_power", cents=3)
"""


class Load:
    """Each run has a user of its own, so an account shows exactly that run's effects."""

    def __init__(self) -> None:
        self.accepted: dict[str, Json] = {}
        self.unfinished: deque[str] = deque()
        self._users = (f"user{number}" for number in count())

    async def press(self, server: Client) -> None:
        """One client's work, until the server dies under it."""
        while True:
            user = self.unfinished.popleft() if self.unfinished else next(self._users)
            try:
                await self.see_through(server, user)
            except httpx2.TransportError:
                return self.unfinished.append(user)

    async def see_through(self, server: Client, user: str) -> None:
        client = server.named(user, "customer")
        if user not in self.accepted:
            body, key = {"intent": INTENT, "plan": PLAN}, {"Idempotency-Key": user}
            self.accepted[user] = await client.json("POST", "/v1/runs", json=body, headers=key)
        run = await client.settled(self.accepted[user])
        while standing(run) == "approval":
            run = await client.decide(run)


async def kill_repeatedly(world: World, load: Load, kills: int, rng: random.Random) -> list[float]:
    """When each server died."""
    crash_count = []
    for _ in range(kills):
        async with running(world) as (process, server), asyncio.TaskGroup() as clients:
            for _ in range(CLIENTS):
                clients.create_task(load.press(server))
            if rng.random() < EARLY:
                await asyncio.sleep(rng.uniform(0, START_UP))
            else:
                await more_calls(world, rng.randint(1, MOST_CALLS))
                await asyncio.sleep(rng.uniform(0, LONGEST_PAUSE))
            assert process.is_alive(), "The server died of something else."
            process.kill()
            crash_count.append(time.time())
    return crash_count


async def more_calls(world: World, calls: int) -> None:
    def so_far() -> int:
        return int(world.bank.sql("SELECT coalesce(max(id), 0) AS calls FROM calls")[0]["calls"])

    enough = so_far() + calls
    await until(lambda: so_far() >= enough)


async def last_word(world: World, load: Load) -> tuple[list[Json], list[list[Json]]]:
    """Every run and its events, from a server that is left to finish the work."""
    async with running(world) as (_, server):
        for user in load.unfinished:
            with suppress(AssertionError):  # A run that is lost or stuck is counted below.
                await load.see_through(server, user)
        auditor, runs, params = server.named("auditor", "auditor"), [], {"limit": 100}
        while True:
            page = await auditor.json("GET", "/v1/runs", params=params)
            runs += [
                run if standing(run) else await auditor.get(run, wait=5) for run in page["items"]
            ]
            if not page["next"]:
                return runs, [await auditor.events(run) for run in runs]
            params["cursor"] = page["next"]


def effects_at_the_bank(world: World, user: str) -> dict[str, int]:
    account = world.bank.account(user)
    paid = Counter(payment["payee_id"] for payment in account["payments"])
    spent = sum(payment["cents"] for payment in account["payments"])
    deposits = (account["balance_cents"] + spent - 100_000) // 20
    return {"s1": paid["payee_rent"], "s2": deposits, "s3": paid["payee_power"]}


def violations(world: World, load: Load, runs: list[Json]) -> dict[str, list[str]]:
    """For each promise, the users for whom it was broken."""
    by_id = {run["id"]: run for run in runs}
    calls = Counter(
        (call["args"]["owner"], call["tool"], call["args"]["cents"])
        for call in world.bank.calls()
        if call["tool"] != "account"
    )
    broken = {
        "writes sent twice": [user for (user, *_), times in calls.items() if times > 1],
        "requests that started two runs": [
            user for user, times in Counter(run["user"] for run in runs).items() if times > 1
        ],
        "accepted runs lost": [
            user for user, run in load.accepted.items() if run["id"] not in by_id
        ],
    }
    for run in runs:
        for what, found in broken_by(run, effects_at_the_bank(world, run["user"])).items():
            broken.setdefault(what, []).extend([run["user"]] * found)
    return broken


def cut_off(journals: list[list[Json]], crash_count: list[float]) -> list[int]:
    """For each write that was journaled and whose answer was not, the kill that came between."""
    kills = []
    for events in journals:
        answered = {each["data"]["call"] for each in events if each["event"] == "tool_result"}
        for call in (each["data"] for each in events if each["event"] == "tool_call"):
            if call["purpose"] == "step" and call["call"] not in answered:
                kills.append(bisect(crash_count, datetime.fromisoformat(call["at"]).timestamp()))
    return kills


async def check(world: World, kills: int, rng: random.Random) -> bool:
    began, load = time.monotonic(), Load()
    world.contract("pay", approval=[{"when": 'args.payee_id == "payee_rent"'}])
    for tool in ("pay", "deposit"):
        for _ in range(kills):
            world.bank.arm(tool, rng.choice(FAULTS), skip=int(rng.expovariate(FAULTY)))
    crash_count = await kill_repeatedly(world, load, kills, rng)
    runs, journals = await last_word(world, load)
    broken, in_flight = violations(world, load, runs), cut_off(journals, crash_count)
    effects = sum(sum(effects_at_the_bank(world, run["user"]).values()) for run in runs)

    print(f"{len(crash_count)} kills in {time.monotonic() - began:.0f} s")
    print(f"{len(set(in_flight))} of them hit a write in flight, {len(in_flight)} writes in all")
    print(f"{len(load.accepted)} runs accepted, {effects} effects at the bank")
    kept = report(runs, broken)
    if not in_flight:
        print("No kill hit a write in flight, so nothing was shown. Use more kills.")
    return bool(in_flight) and kept


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.kills < 1:
        parser.error("--kills must be at least 1")
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        world = World(Path(folder), patch)
        with world.bank.http() as served:
            world.agent = {"url": served.url}
            return 0 if asyncio.run(check(world, options.kills, random.Random(options.seed))) else 1


if __name__ == "__main__":
    sys.exit(main())
