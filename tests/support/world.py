"""Sayso over real HTTP, on a real database, in front of the test bank.

async def test_it(world):                   # the fixture in tests/conftest.py
    world.contract("pay", settle=None)      # change the configuration; None removes a key
    async with world.serving() as ann:      # a client; ann.named("bo", "manager") is another
        run = await ann.run(PAY)            # starts it, and waits until it is not running
        run = await ann.decide(run, "approve")
"""

import asyncio
import copy
import json
import socket
from contextlib import asynccontextmanager, contextmanager

import httpx2
import uvicorn
import yaml

from sayso.api.app import create_app
from sayso.api.auth.tokens import Tokens
from sayso.config.settings import Settings
from sayso.contracts.roles import User
from sayso.runtime.bootstrap import master_key, open_dependencies
from sayso.runtime.engine.runner import CONCURRENCY
from sayso.runtime.service import run_service
from tests.support.bank import Bank

INTENT = "pay payee_rent and payee_power"
PAY = 'paid = bank.pay(payee_id="payee_rent", cents=1200)\nanswer("Paid the rent.")'

ROLES = {
    "customer": ["bank:read", "bank:write", "bank:pay"],
    "viewer": ["bank:read"],
    "manager": ["bank:*", "payments:approve"],
    "auditor": ["runs:audit"],
}
OWNED = {"owner": "user.id"}
TOOLS = {
    "account": {"effect": "read", "bind": OWNED, "untrusted": ["memo"]},
    "pay": {
        "effect": "write",
        "permission": "bank:pay",
        "bind": OWNED | {"reference": "call.key"},
        "grounded": ["payee_id"],
        "before": "bank.account()",
        "require": {"the balance covers it": "args.cents <= before.balance_cents"},
        "expect": {"a payment id came back": 'result.id.startswith("pay_")'},
        "after": "bank.account()",
        "ensure": "any(p.reference == call.key and p.cents == args.cents for p in after.payments)",
        "find": "next(p for p in after.payments if p.reference == call.key)",
        "settle": 0.1,
        "undo": "bank.refund(payment_id=result.id)",
        "summary": 'f"Pay {args.cents / 100:.2f} to {args.payee_id}"',
        "approval": [{}, {"when": "args.cents > 50000", "by": "payments:approve"}],
    },
    "refund": {
        "effect": "write",
        "bind": OWNED,
        "after": "bank.account()",
        "ensure": "any(p.id == args.payment_id and p.refunded for p in after.payments)",
        "settle": 0.1,
        "approval": [],
    },
    "deposit": {
        "effect": "write",
        "bind": OWNED,
        "lock": 'f"balance:{user.id}"',
        "before": "bank.account()",
        "after": "bank.account()",
        "ensure": "after.balance_cents == before.balance_cents + args.cents",
        "settle": 0.1,
        "approval": [],
    },
    "set_limit": {
        "effect": "write",
        "bind": OWNED,
        "idempotent": True,
        "lock": 'f"limit:{user.id}"',
        "before": "bank.account()",
        "after": "bank.account()",
        "ensure": "after.limit_cents == args.cents",
        "settle": 0.1,
        "undo": "bank.set_limit(cents=before.limit_cents)",
        "approval": [],
    },
}


class World:
    def __init__(self, folder, monkeypatch, database_url=None):
        self.folder = folder
        self.bank = Bank(folder / "bank.db")
        self.agent = self.bank.in_process(monkeypatch)
        self.tools = copy.deepcopy(TOOLS)
        self.configuration = {"roles": copy.deepcopy(ROLES)}
        monkeypatch.setenv("SAYSO_DATABASE_URL", database_url or "")
        self.settings = Settings(data_dir=folder / "data", config=folder / "sayso.yaml")
        monkeypatch.setenv("SAYSO_DATA_DIR", str(self.settings.data_dir))

    def contract(self, tool, **changes):
        merged = self.tools[tool] | changes
        self.tools[tool] = {key: value for key, value in merged.items() if value is not None}

    def save(self):
        bank = {"trusted": True, **self.agent, "tools": self.tools}
        agents = {"bank": bank} | self.configuration.get("agents", {})
        plain = json.loads(json.dumps(self.configuration | {"agents": agents}))
        text = yaml.dump(plain, Dumper=yaml.CSafeDumper)
        (self.folder / "sayso.yaml").write_text(text)

    def use_the_shop(self):
        self.settings = Settings(data_dir=self.settings.data_dir)

    @asynccontextmanager
    async def serving(self, role="customer", watch=None, concurrency=CONCURRENCY):
        """Enter it again for a restart on the same data or, on PostgreSQL, for another replica."""
        self.save()
        async with (
            open_dependencies(self.settings, watch) as self.deps,
            run_service(self.deps, concurrency) as self.service,
        ):
            tokens = Tokens(master_key(self.settings))
            app = create_app(self.service, tokens, self.settings)
            async with (
                listening(app) as url,
                self.service.notifier.delivering(self.settings.public_url or url),
            ):
                limits = httpx2.Limits(max_connections=None)
                async with httpx2.AsyncClient(
                    base_url=url, timeout=60, limits=limits, verify=False
                ) as http:
                    yield Client(http, tokens, User(id="ann", roles=(role,)))


class _ServerWithoutSignals(uvicorn.Server):
    @contextmanager
    def capture_signals(self):
        yield


@asynccontextmanager
async def listening(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # Without this, every response waits 40 ms for the client's delayed ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # A request that is sent just as an idle connection is closed would be lost.
        config = uvicorn.Config(app, log_config=None, lifespan="off", timeout_keep_alive=600)
        server = _ServerWithoutSignals(config)
        server.config.load()
        server.lifespan = server.config.lifespan_class(server.config)
        await server.startup([listener])
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            # Not `shutdown`, which always sleeps.
            server.servers[0].close()
            for connection in list(server.server_state.connections):
                connection.shutdown()
            for task in server.server_state.tasks:
                task.cancel()
            await asyncio.gather(*server.server_state.tasks, return_exceptions=True)


class Client:
    def __init__(self, http, tokens, user):
        self.http, self.tokens = http, tokens
        self.headers = {"Authorization": f"Bearer {tokens.issue(user)}"}

    def named(self, name, *roles):
        return Client(self.http, self.tokens, User(id=name, roles=roles))

    async def request(self, method, path, headers=None, **options):
        return await self.http.request(
            method, path, headers=self.headers | (headers or {}), **options
        )

    async def json(self, method, path, **options):
        response = await self.request(method, path, **options)
        assert response.is_success, response.text
        return response.json()

    async def start(self, plan=None, intent=INTENT, **fields):
        return await self.json("POST", "/v1/runs", json={"intent": intent, "plan": plan, **fields})

    async def run(self, plan=None, intent=INTENT, **fields):
        return await self.settled(await self.start(plan, intent, **fields))

    async def get(self, run, **params):
        return await self.json("GET", f"/v1/runs/{run['id']}", params=params)

    async def settled(self, run):
        """The run, once it waits or has finished."""
        run = await self.get(run, wait=50)
        assert run["status"] != "running"
        return run

    async def post_decision(self, run, action, **fields):
        body = {"digest": run["waiting"]["digest"], "action": action, **fields}
        return await self.request("POST", f"/v1/runs/{run['id']}/decision", json=body)

    async def decide(self, run, action="approve", **fields):
        response = await self.post_decision(run, action, **fields)
        assert response.status_code == 200, response.text
        return await self.settled(run)

    async def events(self, run, kind=None):
        path, accept = f"/v1/runs/{run['id']}/events", {"Accept": "application/json"}
        items = (await self.json("GET", path, headers=accept))["items"]
        return items if kind is None else [each["data"] for each in items if each["event"] == kind]

    async def stream(self, run, *, after=None, until="complete"):
        """The events that arrive live, up to the first of that kind."""
        headers = self.headers | ({} if after is None else {"Last-Event-ID": str(after)})
        found, path = [], f"/v1/runs/{run['id']}/events"
        async with self.http.stream("GET", path, headers=headers) as response:
            async for event in read_events(response):
                found.append(event)
                if event["event"] == until:
                    break
        return found

    async def finished(self, run):
        """The run once it has ended, after any waits that end without a person."""
        return (await self.stream(run))[-1]["data"]


async def read_events(response):
    fields = {}
    async for line in response.aiter_lines():
        if line and not line.startswith(":"):
            name, _, value = line.partition(": ")
            fields[name] = value
        elif not line and fields:
            yield fields | {"id": int(fields["id"]), "data": json.loads(fields["data"])}
            fields = {}


def codes(run, severity="error"):
    return [each["code"] for each in run["diagnostics"] if each["severity"] == severity]
