"""Runs that go right and wrong in most ways, so that every panel has something to show.

The shop never lies and needs no model, so the demo adds a bank that does, and a scripted model.

    async with demo(folder) as load:
        configuration = load.extend(the_shops_configuration)    # start Sayso with this
        runs = await load.send(url, tokens)                     # as often as you like
"""

import copy
import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import httpx2

from sayso.api.auth.tokens import Tokens
from sayso.contracts.roles import User
from tests.support.bank import Bank
from tests.support.scripted_model import Refusal, ScriptedModel, fenced, scripted_model
from tests.support.world import PAY, ROLES, TOOLS, Client

ADDRESS = "12 Mill Lane, Leeds"
EXPECTED = {
    "search": "ANSWERED",
    "add": "VERIFIED_SUCCESS",
    "checkout": "VERIFIED_SUCCESS",
    "rejected": "REJECTED",
    "lie": "VERIFIED_FAILURE",
    "doubt": "UNKNOWN",
    "planned": "VERIFIED_SUCCESS",
    "forbidden": "AUTHORIZATION_DENIED",
    "no_model": "EXECUTION_BLOCKED",
}
_FINDING = {"defect": "missing_check", "severity": "warning", "evidence": "line 1"}


class DemoLoad:
    def __init__(self, bank: Bank, bank_url: str, model: ScriptedModel) -> None:
        self._bank, self._bank_url, self._model = bank, bank_url, model

    @property
    def model_calls(self) -> int:
        return len(self._model.requests)

    def extend(self, shop: dict[str, Any]) -> dict[str, Any]:
        """Adds the bank, and a model that can answer only the requests that `send` makes."""
        tools = copy.deepcopy(TOOLS)
        del tools["deposit"]["settle"]  # So that a deposit that does not show is in doubt.
        model = {"url": self._model.url, "prices": {"input": 3, "output": 15}}
        return shop | {
            "agents": shop["agents"]
            | {"bank": {"url": self._bank_url, "trusted": True, "tools": tools}},
            "roles": shop["roles"] | {"customer": ROLES["customer"]},
            "models": {role: model | {"name": f"openai:{role}"} for role in ("planner", "critic")},
        }

    async def send(self, url: str, tokens: Tokens) -> dict[str, dict[str, Any]]:
        """One finished run for each name in `EXPECTED`, by a new user."""
        user = User(id=f"demo-{secrets.token_hex(4)}", roles=("shopper", "customer"))
        async with httpx2.AsyncClient(base_url=url, timeout=60, trust_env=False) as http:
            client = Client(http, tokens, user)
            runs = await _shop(client) | await self._pay(client) | await self._plan(client)
        outcomes = {name: run["outcome"] for name, run in runs.items()}
        assert outcomes == EXPECTED
        return runs

    async def _pay(self, client: Client) -> dict[str, Any]:
        rejected = await client.decide(await client.run(PAY), "reject")
        self._bank.arm("pay", "lie")
        lie = await client.decide(await client.run(PAY))
        self._bank.arm("deposit", "error")
        doubt = await client.decide(await client.run("bank.deposit(cents=500)"), "reject")
        return {"rejected": rejected, "lie": lie, "doubt": doubt}

    async def _plan(self, client: Client) -> dict[str, Any]:
        say, too_much = self._model.say, PAY.replace("1200", "99999999")
        say("planner", *map(fenced, ("bank.wire(cents=1200)", too_much, PAY)))
        say("critic", *(json.dumps({"findings": found}) for found in ([_FINDING], [], [])))
        planned = await client.decide(await client.run(intent="settle up with payee_rent"))
        say("planner", fenced(PAY), fenced(PAY))
        forbidden = await client.named("demo-guest", "guest").run(
            intent="settle up with payee_rent"
        )
        say("planner", Refusal(400))
        no_model = await client.run(intent="settle up with everyone")
        return {"planned": planned, "forbidden": forbidden, "no_model": no_model}


async def _shop(client: Client) -> dict[str, Any]:
    search = await client.run(intent="Find trail shoes under $100")
    add = await client.run(intent="Find the cheapest backpack under $100 and add it to my cart")
    checkout = await client.decide(await client.run(intent=f"Check out to {ADDRESS}"))
    return {"search": search, "add": add, "checkout": checkout}


@asynccontextmanager
async def demo(folder: Path) -> AsyncIterator[DemoLoad]:
    bank = Bank(folder / "bank.db")
    with bank.http() as served:
        async with scripted_model() as model:
            yield DemoLoad(bank, served.url, model)
