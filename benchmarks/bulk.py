"""A loop of verified updates under one approval, followed by a stream, at 100 rows and at 1,000."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from pydantic_core import to_json

from benchmarks import prices
from benchmarks.contenders import finish, settings, user
from benchmarks.figures import Measurement, figure, temporary_folder
from sayso.core.events import Decided
from sayso.core.request import Request
from sayso.runtime.bootstrap import open_service
from sayso.runtime.service import Service

PLAN = "for item in db.items().result:\n    attempt(db.reprice(id=item.id, cents=item.cents + 1))"
GREETING = Request(intent="Say hello", plan='answer("Hello.")')
MAX_GROWTH, MAX_STALL_SECONDS, PROBE_PAUSE_SECONDS = 12, 0.5, 0.05


@dataclass
class Cost:
    cpu_seconds: float
    events: int
    stream_bytes: int


async def _job(service: Service, rows: int) -> Cost:
    prices.table.clear()
    prices.table.update({f"item_{number}": 100 for number in range(rows)})
    began, requester, streamed = time.process_time(), user(0), 0
    run = await finish(service, requester, Request(intent="Raise the prices", plan=PLAN), None)
    assert run.waiting
    yes = Decided(digest=run.waiting.digest, action="approve", by=requester.id)
    await service.decide(requester, run.id, yes)
    with service.queries.watch(requester, run.id) as watch:
        while (batch := await watch.next_batch(lambda event: to_json(event.data))) is not None:
            streamed += len(batch)
    run = await service.queries.get(requester, run.id)
    assert (run.outcome, len(run.decisions), run.progress.done) == ("VERIFIED_SUCCESS", 1, rows)
    return Cost(time.process_time() - began, run.seq, streamed)


async def _slowest_other_run(service: Service, job: asyncio.Task[Cost]) -> float:
    """In CPU time. The pause counts too, since the event loop may be blocked during it."""
    slowest = 0.0
    while not job.done():
        began = time.process_time()
        await asyncio.sleep(PROBE_PAUSE_SECONDS)
        await finish(service, user(1), GREETING, "ANSWERED")
        slowest = max(slowest, time.process_time() - began)
    return slowest


async def bulk() -> AsyncIterator[Measurement]:
    with temporary_folder() as folder:
        ours = settings(folder, config=Path(__file__).with_name("bulk.yaml"))
        async with open_service(ours) as service:
            _, small, large = [await _job(service, rows) for rows in (20, 100, 1000)]
            stall = await _slowest_other_run(service, asyncio.create_task(_job(service, 1000)))
    for measure, name, unit in (
        ("CPU", "cpu_seconds", " s"),
        ("journal", "events", " events"),
        ("stream", "stream_bytes", " bytes"),
    ):
        few, many = getattr(small, name), getattr(large, name)
        yield Measurement(
            f"1,000 updates against 100: {measure}",
            f"{many / few:.1f} times: {figure(many)}{unit} against {figure(few)}",
            f"within {MAX_GROWTH} times",
            many <= MAX_GROWTH * few,
        )
    found, target = f"{figure(stall)} s of CPU", f"under {MAX_STALL_SECONDS} s"
    yield Measurement("Slowest other run meanwhile", found, target, stall < MAX_STALL_SECONDS)
