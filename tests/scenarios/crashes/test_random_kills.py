"""Kills Sayso at random moments under load, and counts the effects at a bank that outlives it.

Clients start runs of two payments and a deposit, approve them, and repeat under the same
Idempotency-Key whatever went unanswered. The bank deduplicates nothing, and now and then answers
falsely. `--seed` fixes the pauses and the bank's faults, but not where in its work a kill finds
the process.
"""

import asyncio
import random
import time
from bisect import bisect
from collections import Counter, deque
from contextlib import suppress
from datetime import datetime
from itertools import count

import httpx2
import pytest

from tests.support.bank import until
from tests.support.invariants import Json, print_outcomes, violations_of
from tests.support.process import sayso_process
from tests.support.run_fields import outcome_or_wait
from tests.support.world import INTENT, Client, World

pytestmark = [pytest.mark.anyio, pytest.mark.slow, pytest.mark.timeout(1200)]

KILLS, FULL_KILLS = 60, 200
CLIENTS = 4
MAX_CALLS, MAX_PAUSE_SECONDS = 24, 0.05
"""A server lives for a random number of tool calls, and then for a random pause. Counting calls
lets a slow machine get as far between kills as a quick one."""
EARLY_KILL_SHARE, START_UP_SECONDS = 0.05, 0.4
"""Some kills come instead at a random moment of the server's start-up."""
FAULTS, FAULT_RATE = ("lie", "error", "error_after_effect", "malformed"), 0.05
PLAN = """
bank.pay(payee_id="payee_rent", cents=100)
bank.deposit(cents=20)
bank.pay(payee_id="payee_power", cents=3)
"""


class PaymentLoad:
    """Each run has a user of its own, so an account shows exactly that run's effects."""

    def __init__(self) -> None:
        self.accepted: dict[str, Json] = {}
        self.unfinished: deque[str] = deque()
        self._users = (f"user{number}" for number in count())

    async def run_client(self, server: Client) -> None:
        """Completes one run after another, until the server dies."""
        while True:
            user = self.unfinished.popleft() if self.unfinished else next(self._users)
            try:
                await self.complete_run(server, user)
            except httpx2.TransportError:
                return self.unfinished.append(user)

    async def complete_run(self, server: Client, user: str) -> None:
        client = server.named(user, "customer")
        if user not in self.accepted:
            body, key = {"intent": INTENT, "plan": PLAN}, {"Idempotency-Key": user}
            self.accepted[user] = await client.json("POST", "/v1/runs", json=body, headers=key)
        run = await client.settled(self.accepted[user])
        while outcome_or_wait(run) == "approval":
            run = await client.decide(run)


async def kill_repeatedly(
    world: World, load: PaymentLoad, kills: int, rng: random.Random
) -> list[float]:
    """Returns the time of each kill."""
    kill_times = []
    for _ in range(kills):
        async with sayso_process(world) as (process, server), asyncio.TaskGroup() as clients:
            for _ in range(CLIENTS):
                clients.create_task(load.run_client(server))
            if rng.random() < EARLY_KILL_SHARE:
                await asyncio.sleep(rng.uniform(0, START_UP_SECONDS))
            else:
                await wait_for_calls(world, rng.randint(1, MAX_CALLS))
                await asyncio.sleep(rng.uniform(0, MAX_PAUSE_SECONDS))
            assert process.is_alive(), "The server died of something else."
            process.kill()
            kill_times.append(time.time())
    return kill_times


async def wait_for_calls(world: World, calls: int) -> None:
    def so_far() -> int:
        return int(world.bank.sql("SELECT coalesce(max(id), 0) AS calls FROM calls")[0]["calls"])

    enough = so_far() + calls
    await until(lambda: so_far() >= enough)


async def finish_and_collect(
    world: World, load: PaymentLoad
) -> tuple[list[Json], list[list[Json]]]:
    """Lets one more server finish the work, and returns every run and its events."""
    async with sayso_process(world) as (_, server):
        for user in load.unfinished:
            with suppress(AssertionError):  # A run that is lost or stuck is counted below.
                await load.complete_run(server, user)
        auditor, runs, params = server.named("auditor", "auditor"), [], {"limit": 100}
        while True:
            page = await auditor.json("GET", "/v1/runs", params=params)
            runs += [
                run if outcome_or_wait(run) else await auditor.get(run, wait=5)
                for run in page["items"]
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


def violations(world: World, load: PaymentLoad, runs: list[Json]) -> dict[str, list[str]]:
    """For each invariant, the users for whom it was broken."""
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
        for what, found in violations_of(run, effects_at_the_bank(world, run["user"])).items():
            broken.setdefault(what, []).extend([run["user"]] * found)
    return broken


def interrupted_writes(journals: list[list[Json]], kill_times: list[float]) -> list[int]:
    """For each write that was journaled and whose answer was not, the kill that came between."""
    kills = []
    for events in journals:
        answered = {each["data"]["call"] for each in events if each["event"] == "tool_result"}
        for call in (each["data"] for each in events if each["event"] == "tool_call"):
            if call["purpose"] == "step" and call["call"] not in answered:
                kills.append(bisect(kill_times, datetime.fromisoformat(call["at"]).timestamp()))
    return kills


async def test_random_kills_duplicate_no_effect_and_lose_no_run(world, seed, full):
    kills, rng = FULL_KILLS if full else KILLS, random.Random(seed)
    began, load = time.monotonic(), PaymentLoad()
    world.contract("pay", approval=[{"when": 'args.payee_id == "payee_rent"'}])
    for tool in ("pay", "deposit"):
        for _ in range(kills):
            world.bank.arm(tool, rng.choice(FAULTS), skip=int(rng.expovariate(FAULT_RATE)))
    kill_times = await kill_repeatedly(world, load, kills, rng)
    runs, journals = await finish_and_collect(world, load)
    broken, in_flight = violations(world, load, runs), interrupted_writes(journals, kill_times)
    effects = sum(sum(effects_at_the_bank(world, run["user"]).values()) for run in runs)

    print(f"{len(kill_times)} kills in {time.monotonic() - began:.0f} s")
    print(f"{len(set(in_flight))} of them hit a write in flight, {len(in_flight)} writes in all")
    print(f"{len(load.accepted)} runs accepted, {effects} effects at the bank")
    print_outcomes(runs)
    assert {what: users for what, users in broken.items() if users} == {}
    assert in_flight, "No kill hit a write in flight, so the test showed nothing."
