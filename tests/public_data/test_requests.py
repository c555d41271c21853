"""Sends public requests to the demo shop, through the whole runtime, to see what they call.

The shopper has a filled cart and an open order, so that a misread request has something to change.
"""

import asyncio
import time
from collections import Counter

import pytest

from sayso.config.loader import load_configuration
from sayso.config.settings import Settings
from sayso.contracts.roles import User
from sayso.core.events import Called, Decided, LoggedEvent
from sayso.core.request import Request
from sayso.runtime.bootstrap import open_service
from sayso.runtime.service import Service
from sayso.views.schemas import RunView
from sayso_shop import CONFIGURATION
from tests.public_data.jsonl import read_jsonl

pytestmark = [pytest.mark.data, pytest.mark.anyio, pytest.mark.timeout(1800)]

SHOPPER = User(id="shopper", roles=("shopper",))
SETUP = (
    "add a kettle and check out to 12 Mill Lane, Leeds",
    "add a wall clock",
    "add a desk lamp",
    "add a bluetooth speaker",
    "add a weekly planner",
    "add two medium roast coffee and apply the best offer",
)
CONCURRENT_REQUESTS = 16
SEARCH = "search.search_products"


async def run_intent(service: Service, intent: str) -> RunView:
    run = await service.start(SHOPPER, Request(intent=intent))
    return await service.queries.wait(SHOPPER, run.id, 60)


async def fill_cart_and_order(service: Service) -> None:
    for intent in SETUP:
        run = await run_intent(service, intent)
        if run.waiting:
            approval = Decided(digest=run.waiting.digest, action="approve", by=SHOPPER.id)
            await service.decide(SHOPPER, run.id, approval)
            run = await service.queries.wait(SHOPPER, run.id, 60)
        assert run.outcome == "VERIFIED_SUCCESS", (intent, run.answer)


async def cart_and_orders(service: Service) -> list[object]:
    return [
        (await run_intent(service, intent)).shown for intent in ("show my cart", "show my orders")
    ]


def write_tools() -> set[str]:
    return {
        f"{name}.{tool}"
        for name, agent in load_configuration(CONFIGURATION).agents.items()
        for tool, contract in agent.tools.items()
        if contract.effect == "write"
    }


@pytest.mark.parametrize(
    ("name", "min_share_searched"),
    [("hwu64/out_of_domain.jsonl", 0), ("webshop/instructions.jsonl", 0.8)],
    ids=["hwu64", "webshop"],
)
async def test_no_request_writes_and_shopping_requests_reach_a_search(
    data, tmp_path, monkeypatch, name, min_share_searched
):
    intents = [row["text"] for row in read_jsonl(data / name)]
    queue, called, outcomes, searched = iter(intents), set(), Counter(), []

    def watch(moment: str, logged: LoggedEvent) -> None:
        if moment == "recorded" and isinstance(logged.event, Called):
            called.add(logged.event.tool)

    async def send_requests() -> None:
        for intent in queue:
            run = await run_intent(service, intent)
            assert run.status == "finished" and not run.effects, intent
            outcomes[run.outcome] += 1
            steps = run.plan.steps if run.plan else []
            searched.append(any(s.tool == SEARCH and s.status == "done" for s in steps))

    monkeypatch.setenv("SAYSO_DATA_DIR", str(tmp_path))
    settings = Settings(config=CONFIGURATION, database_url=None, master_key=None)
    async with open_service(settings, watch) as service:
        await fill_cart_and_order(service)
        assert called & write_tools(), "The watcher does not see writes."
        before, started = await cart_and_orders(service), time.monotonic()
        called.clear()
        async with asyncio.TaskGroup() as senders:
            for _ in range(CONCURRENT_REQUESTS):
                senders.create_task(send_requests())
        assert not called & write_tools()
        assert await cart_and_orders(service) == before

    print(f"{name}: {len(intents):,} requests in {time.monotonic() - started:.0f} s, and no write")
    print(f"  reached a search: {sum(searched):,} ({sum(searched) / len(intents):.1%})")
    print("  outcomes:", ", ".join(f"{outcome} {n:,}" for outcome, n in outcomes.most_common()))
    assert sum(searched) >= min_share_searched * len(intents)
