"""Send public requests to the demo shop, through the whole runtime, and see which tools they reach.

Usage: python checks/public_requests.py DATA_DIR

DATA_DIR holds hwu64/out_of_domain.jsonl and webshop/instructions.jsonl. The shopper has a filled
cart and an open order. No request may send a write or ask to have one approved, and at least 80%
of the shopping requests must reach a search.
"""

import argparse
import asyncio
import json
import os
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from sayso.config.loader import load_configuration
from sayso.config.settings import Settings
from sayso.contracts.roles import User
from sayso.core.events import Called, Decided, LoggedEvent
from sayso.core.request import Request
from sayso.runtime.bootstrap import open_service
from sayso.runtime.service import Service
from sayso.views.schemas import RunView
from sayso_shop import CONFIGURATION

SHOPPER = User(id="shopper", roles=("shopper",))
SETUP = (
    "add a kettle and check out to 12 Mill Lane, Leeds",
    "add a wall clock",
    "add a desk lamp",
    "add a bluetooth speaker",
    "add a weekly planner",
    "add two medium roast coffee and apply the best offer",
)
LEAST_SEARCHED = {"hwu64/out_of_domain.jsonl": 0, "webshop/instructions.jsonl": 0.8}
PROCESSES = min(os.cpu_count() or 1, 4)
AT_ONCE = 16
SEARCH = "search.search_products"
WRITES = {
    f"{name}.{tool}"
    for name, agent in load_configuration(CONFIGURATION).agents.items()
    for tool, contract in agent.tools.items()
    if contract.effect == "write"
}


@dataclass
class Tally:
    searched: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)


async def say(service: Service, intent: str) -> RunView:
    run = await service.start(SHOPPER, Request(intent=intent))
    return await service.queries.wait(SHOPPER, run.id, 60)


async def prepare(service: Service) -> None:
    for intent in SETUP:
        run = await say(service, intent)
        if run.waiting:
            yes = Decided(digest=run.waiting.digest, action="approve", by=SHOPPER.id)
            await service.decide(SHOPPER, run.id, yes)
            run = await service.queries.wait(SHOPPER, run.id, 60)
        if run.outcome != "VERIFIED_SUCCESS":
            raise RuntimeError(f"Preparing the shop, {intent!r} ended {run.outcome}: {run.answer}")


async def holdings(service: Service) -> list[object]:
    return [(await say(service, intent)).shown for intent in ("show my cart", "show my orders")]


async def measure(service: Service, intents: list[str], calls: Counter[str]) -> Tally:
    tally, queue = Tally(), iter(intents)

    async def work() -> None:
        for intent in queue:
            run = await say(service, intent)
            tally.outcomes[run.outcome or run.status] += 1
            if run.status != "finished" or run.effects:
                tally.faults.append(f"wrote, or waits to: {intent}")
            steps = run.plan.steps if run.plan else []
            tally.searched += any(s.tool == SEARCH and s.status == "done" for s in steps)

    before = await holdings(service)
    calls.clear()
    await asyncio.gather(*(work() for _ in range(AT_ONCE)))
    tally.faults += (f"{tool} was sent {calls[tool]} times" for tool in calls.keys() & WRITES)
    if await holdings(service) != before:
        tally.faults.append("the cart or the orders changed")
    return tally


async def in_new_shop(intents: list[str]) -> Tally:
    calls: Counter[str] = Counter()

    def watch(moment: str, logged: LoggedEvent) -> None:
        if moment == "recorded" and isinstance(logged.event, Called):
            calls[logged.event.tool] += 1

    settings = Settings(config=CONFIGURATION, database_url=None, master_key=None)
    async with open_service(settings, watch) as service:
        await prepare(service)
        assert calls.keys() & WRITES, "writes are not being seen"
        return await measure(service, intents, calls)


def run_share(intents: list[str]) -> Tally:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SAYSO_DATA_DIR"] = folder
        return asyncio.run(in_new_shop(intents))


def check(pool: Executor, path: Path, least_searched: float) -> bool:
    intents = [json.loads(line)["text"] for line in path.read_text("utf-8").splitlines()]
    started = time.monotonic()
    counters = list(pool.map(run_share, [intents[i::PROCESSES] for i in range(PROCESSES)]))
    searched = sum(tally.searched for tally in counters)
    outcomes = sum((tally.outcomes for tally in counters), Counter[str]())
    faults = [fault for tally in counters for fault in tally.faults]
    print(f"{path.parent.name}: {len(intents):,} requests in {time.monotonic() - started:.0f} s")
    print(f"  reached a search: {searched:,} ({searched / len(intents):.1%})")
    print("  outcomes:", ", ".join(f"{name} {n:,}" for name, n in outcomes.most_common()))
    print(f"  signs of a write: {len(faults)}", *faults, sep="\n    ")
    return not faults and searched >= least_searched * len(intents)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    data = parser.parse_args().data
    with ProcessPoolExecutor(PROCESSES) as pool:
        passed = [check(pool, data / name, least) for name, least in LEAST_SEARCHED.items()]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
