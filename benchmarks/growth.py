"""What changes as runs pile up: memory, and the time to start, list and read one."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial

from benchmarks.contenders import finish, request, run_concurrently, settings, user
from benchmarks.figures import Measurement, Samples, resident_mb, temporary_folder, time_ms
from sayso.core.request import Request
from sayso.runtime.bootstrap import open_service
from sayso.runtime.service import Service

GREETING = Request(intent="Say hello", plan='answer("Hello.")')
MAX_GROWTH_MB = 5


async def _task(service: Service, number: int) -> None:
    await finish(service, user(number), request(number), "VERIFIED_SUCCESS")


async def _greet(service: Service, number: int) -> None:
    await finish(service, user(number), GREETING, "ANSWERED")


async def _review(service: Service, number: int) -> None:
    await finish(service, user(number), request(number).model_copy(update={"mode": "review"}), None)


async def waiting() -> AsyncIterator[Measurement]:
    with temporary_folder() as folder:
        async with open_service(settings(folder)) as service:
            await run_concurrently(partial(_task, service), range(2000))  # Caches fill first.
            memory, tasks = resident_mb(), len(asyncio.all_tasks())
            await run_concurrently(partial(_review, service), range(10_000))
            await asyncio.sleep(1)
            grown, more = resident_mb() - memory, max(len(asyncio.all_tasks()) - tasks, 0)
    found = f"{grown:.1f} MB more, and {more} more tasks"
    yield Measurement(
        "10,000 waiting runs", found, "under 20 MB, no task each", grown < 20 and more < 10
    )


async def growth() -> AsyncIterator[Measurement]:
    with temporary_folder() as large_folder, temporary_folder() as small_folder:
        async with open_service(settings(large_folder)) as large:
            memory = []
            for first in range(0, 50_000, 10_000):
                await run_concurrently(partial(_task, large), range(first, first + 10_000))
                memory.append(resident_mb())
            found = ", ".join(f"{mb:.0f}" for mb in memory) + " MB, after each 10,000"
            flat = memory[-1] - memory[0] < MAX_GROWTH_MB
            yield Measurement(
                "Memory over 50,000 runs", found, f"flat: within {MAX_GROWTH_MB} MB", flat
            )

            await run_concurrently(partial(_greet, large), range(50_000))
            async with open_service(settings(small_folder)) as small:
                await run_concurrently(partial(_greet, small), range(1000))
                rounds = [[await _use(each, n) for each in (small, large)] for n in range(200)]
    ratios = {}
    for action in ("start", "list", "read"):
        few, many = (Samples([each[i][action] for each in rounds], "ms") for i in (0, 1))
        ratios[f"{action} {many} against {few}"] = many.median / few.median
    worst = max(ratios.values())
    found = f"At most {worst:.2f} times: {'; '.join(ratios)}"
    yield Measurement("100,000 stored runs against 1,000", found, "within 1.5 times", worst <= 1.5)


async def _use(service: Service, number: int) -> dict[str, float]:
    requester, ids = user(number), []

    async def list_runs() -> None:
        rows, _ = await service.queries.list_runs(requester, limit=10)
        ids.extend([(await service.queries.get(requester, row.id)).id for row in rows])

    return {
        "start": await time_ms(partial(_greet, service, number)),
        "list": await time_ms(list_runs),
        "read": await time_ms(partial(service.queries.get, requester, ids[-1])),
    }
