"""Two API replicas and three workers on one PostgreSQL, with everything going wrong under load.

One worker freezes between journaling a write and sending it, and thaws after its lease. One keeps a
core busy for longer than its lease. Others are killed, and PostgreSQL crashes. Each run makes one
write, at a bank that deduplicates nothing: a payment, some of them after an approval, or a deposit
under its user's lock. It is started on one replica and streamed from the other.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NamedTuple

import httpx2
import pytest

from sayso.cli.server.process import run_process
from sayso.runtime.cluster import lease
from tests.support.invariants import Json, print_outcomes, violations_of
from tests.support.postgresql import Cluster, cluster, query
from tests.support.process import ActAt, CrashPoint, burn_cpu, freeze, sayso_process, thaw
from tests.support.world import INTENT, Client, World, read_events

pytestmark = [pytest.mark.system, pytest.mark.timeout(900)]

RUNS, FULL_RUNS = 400, 2000
"""More than 15,000 would overdraw the accounts."""
IN_FLIGHT, RUNS_PER_USER, APPROVE_EVERY = 24, 6, 10
MAX_TAKEOVER_SECONDS = 30
TIMEOUT_SECONDS = 600


class ClusterLoad:
    """Run `n` moves `n` cents, so each call at the bank is known as one run's."""

    def __init__(self, world: World, replicas: list[Client], runs: int) -> None:
        self.world, self.replicas, self.runs = world, replicas, runs
        self.accepted: dict[int, Json] = {}
        self.streams: dict[int, list[Json]] = {}
        self.share = 0.0
        """The share of the runs that may be started so far."""
        self.faults_over = asyncio.Event()
        self.retries = self.doubts = 0

    async def send_all(self) -> None:
        slots = asyncio.Semaphore(IN_FLIGHT)

        async def one(number: int) -> None:
            work = group.create_task(self.complete_run(number))
            await asyncio.wait([work], timeout=5)  # A dead worker's run does not hold others up.
            slots.release()

        async with asyncio.TaskGroup() as group:
            for number in range(1, self.runs + 1):
                await slots.acquire()
                await until(lambda: number <= self.share * self.runs)  # noqa: B023
                group.create_task(one(number))

    async def advance_to(self, share: float) -> None:
        """Returns once this share of the runs is accepted, while more are still being sent."""
        self.share = max(self.share, share + 0.1)
        await until(lambda: len(self.accepted) >= share * self.runs)

    async def complete_run(self, number: int) -> None:
        # A payment takes no lock, so it would disturb the read-back of the same user's deposit.
        user = f"{'saver' if number % 2 else 'payer'}{number // (2 * RUNS_PER_USER)}"
        clients = [each.named(user, "customer") for each in self.replicas]
        requester, subscriber = clients if number % 4 < 2 else reversed(clients)
        plan = f'bank.pay(payee_id="payee_rent", cents={number})'
        body = {"intent": INTENT, "plan": f"bank.deposit(cents={number})" if number % 2 else plan}
        key = {"Idempotency-Key": str(number)}
        answer = await self.with_retries(
            partial(requester.request, "POST", "/v1/runs", key, json=body)
        )
        self.accepted[number] = run = answer.raise_for_status().json()
        self.streams[number] = events = []
        async with asyncio.TaskGroup() as decisions:

            async def stream_events() -> httpx2.Response:
                resume = {"Last-Event-ID": str(events[-1]["id"])} if events else {}
                path, headers = f"/v1/runs/{run['id']}/events", subscriber.headers | resume
                async with subscriber.http.stream("GET", path, headers=headers) as response:
                    if not response.is_success:
                        return response
                    async for event in read_events(response):
                        events.append(event)
                        if event["event"] == "waiting":
                            decisions.create_task(self.decide(requester, number, event["data"]))
                return response

            await self.with_retries(stream_events)

    async def decide(self, client: Client, number: int, waiting: Json) -> None:
        action = "approve"
        if waiting["kind"] == "in_doubt":
            # Decide as a person should: once no worker is frozen, and after a look at the bank.
            self.doubts += 1
            await self.faults_over.wait()
            action = "happened" if writes_at_the_bank(self.world)[number] else "did_not_happen"
        run = self.accepted[number] | {"waiting": waiting}
        answer = await self.with_retries(partial(client.post_decision, run, action))
        assert answer.status_code in (200, 409), answer.text

    async def with_retries(self, ask: Callable[[], Awaitable[httpx2.Response]]) -> httpx2.Response:
        while True:
            with suppress(httpx2.TransportError):
                if (answer := await ask()).status_code != 503:
                    return answer
            self.retries += 1
            await asyncio.sleep(0.5)


class WorkerProcess(NamedTuple):
    process: BaseProcess
    id: int


class Chaos:
    def __init__(self, world: World, postgresql: Cluster, processes: AsyncExitStack) -> None:
        self.world, self.postgresql, self.processes = world, postgresql, processes
        self.sql = partial(query, world.settings.database)
        self.takeovers: list[tuple[int, float]] = []
        """For each kill: the runs that it orphaned, and the seconds until all had a worker."""
        self.wrongly_reaped: list[str] = []

    async def inject_faults(self, load: ClusterLoad) -> None:
        busy, soon = self.world.folder / "was busy", CrashPoint("committed", "write", 3)
        frozen = await self.start_worker(ActAt(soon, freeze))
        slow = await self.start_worker(ActAt(soon, partial(block_past_lease, busy)))
        async with asyncio.TaskGroup() as takeovers:
            for share in (0.05, 0.1, 0.15, 0.2):
                victim = await self.start_worker()
                await load.advance_to(share)
                takeovers.create_task(await self.kill(victim))
            last = await self.start_worker()
            load.share = 0.5
            await until(lambda: not self.is_registered(frozen) and busy.exists())
            thaw(frozen.process)
        await load.advance_to(0.55)
        await asyncio.to_thread(self.postgresql.stop)
        await asyncio.sleep(1)
        await asyncio.to_thread(self.postgresql.start)
        load.faults_over.set()
        await load.advance_to(0.7)
        takeover = await self.kill(last)
        last, load.share = await self.start_worker(), 1
        await takeover
        self.wrongly_reaped += [
            str(each.id) for each in (slow, last) if not self.is_registered(each)
        ]
        assert len(self.workers()) == 3, "The thawed worker should be at work again."

    async def start_worker(self, watch: ActAt | None = None) -> WorkerProcess:
        known = self.workers()
        worker = sayso_process(self.world, watch=watch, concurrency=IN_FLIGHT * 2)
        process, client = await self.processes.enter_async_context(worker)
        await client.json("GET", "/healthz")
        return WorkerProcess(process, max(self.workers() - known))

    async def kill(self, worker: WorkerProcess) -> Awaitable[None]:
        """Kills the worker, and returns a coroutine that waits for the takeover of its jobs."""
        if not self.is_registered(worker):
            self.wrongly_reaped.append(str(worker.id))
        worker.process.kill()
        killed, its = time.monotonic(), f"worker_id = {worker.id}"
        jobs = [job for (job,) in self.sql(f"SELECT id FROM procrastinate_jobs WHERE {its}")]
        orphans = (
            f"SELECT FROM procrastinate_jobs WHERE id = ANY (ARRAY{jobs}::bigint[])"
            f" AND (status = 'todo' OR worker_id IS NULL OR {its})"
        )

        async def takeover() -> None:
            await until(lambda: not (self.is_registered(worker) or self.sql(orphans)), every=0.5)
            self.takeovers.append((len(jobs), time.monotonic() - killed))

        return takeover()

    def workers(self) -> set[int]:
        return {worker for (worker,) in self.sql("SELECT id FROM procrastinate_workers")}

    def is_registered(self, worker: WorkerProcess) -> bool:
        return worker.id in self.workers()


def block_past_lease(note: Path) -> None:
    burn_cpu(lease.SECONDS + 3)
    note.touch()


async def until(condition: Callable[[], object], every: float = 0.2) -> None:
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(every)


def writes_at_the_bank(world: World) -> Counter[int]:
    """The bank has no faults here, so each call is an effect."""
    calls = world.bank.calls("pay") + world.bank.calls("deposit")
    return Counter(call["args"]["cents"] for call in calls)


def violations(load: ClusterLoad, chaos: Chaos, ends: dict[int, Json]) -> dict[str, list[str]]:
    made, stored = writes_at_the_bank(load.world), dict(chaos.sql("SELECT id, last_seq FROM runs"))
    accepted = {run["id"] for run in load.accepted.values()}
    broken = {
        "accepted runs lost": [run["id"] for n, run in load.accepted.items() if n not in ends],
        "requests that started two runs": [*stored.keys() - accepted],
        "live workers taken over": chaos.wrongly_reaped,
        f"takeovers slower than {MAX_TAKEOVER_SECONDS} s": [
            f"{seconds:.0f}s" for _, seconds in chaos.takeovers if seconds > MAX_TAKEOVER_SECONDS
        ],
    }
    for number, run in ends.items():
        whole = list(range(1, stored[run["id"]] + 1))
        for what, found in {
            **violations_of(run, {"s1": made[number]}),
            "runs that ended without their write": not made[number],
            "streams with a gap or a repeat": [e["id"] for e in load.streams[number]] != whole,
        }.items():
            broken.setdefault(what, []).extend([run["id"]] * found)
    return broken


async def run_under_faults(world: World, postgresql: Cluster, runs: int) -> None:
    began = time.monotonic()
    world.contract("pay", approval=[{"when": f"args.cents % {APPROVE_EVERY} == 0"}])
    async with AsyncExitStack() as processes:
        replicas = [
            (await processes.enter_async_context(sayso_process(world, concurrency=0)))[1]
            for _ in range(2)
        ]
        load, chaos = ClusterLoad(world, replicas, runs), Chaos(world, postgresql, processes)
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await asyncio.gather(load.send_all(), chaos.inject_faults(load))
        except TimeoutError:
            print(f"It had not finished after {TIMEOUT_SECONDS} s.")
    ends = {
        number: events[-1]["data"]
        for number, events in load.streams.items()
        if events and events[-1]["event"] == "complete"
    }
    orphans = sum(count for count, _ in chaos.takeovers)
    slowest = max((seconds for _, seconds in chaos.takeovers), default=0)
    print(f"{len(load.accepted)} runs accepted in {time.monotonic() - began:.0f} s")
    print(
        f"{len(chaos.takeovers)} kills orphaned {orphans} jobs, all taken over in {slowest:.0f} s"
    )
    print(f"{load.retries} requests were repeated, and {load.doubts} writes were in doubt")
    print(f"{writes_at_the_bank(world).total()} effects at the bank")
    print_outcomes(list(ends.values()))
    assert {what: ids for what, ids in violations(load, chaos, ends).items() if ids} == {}
    assert len(ends) == runs
    assert orphans, "No kill hit a worker with a job, so the test showed nothing."


def test_every_run_makes_its_write_once_and_streams_every_event(tmp_path, monkeypatch, full):
    with cluster(durable=True) as postgresql, postgresql.database() as url:
        world = World(tmp_path, monkeypatch, url)
        with world.bank.http() as served:
            world.agent = {"url": served.url}
            run_process(run_under_faults(world, postgresql, FULL_RUNS if full else RUNS))
