"""A real MCP server for tests: a bank that counts its calls and misbehaves on request.

All state is in the SQLite file named by BANK_DB, so a `Bank` handle in any process sees it.

    bank = Bank(tmp_path / "bank.db")
    agent = bank.stdio()                        # {"command": [...], "env": {...}}
    agent = bank.in_process(monkeypatch)        # {"python": "tests.support.bank:server"}
    with bank.http() as served:                 # served.kill(), served.start(): same port
        agent = {"url": served.url}

    bank.arm("pay", "hold_after")               # the next call; or times=N, skip=N
    ...                                         # start something that pays
    await bank.held("pay")                      # or `await bank.arrived("pay", count=2)`
    bank.release()
    assert len(bank.payments()) == len(bank.calls("pay")) == 1

Every owner starts with 100,000 cents, a limit of 50,000 (stored, not enforced), and the payees
`payee_rent` and `payee_power`. `pay` does not deduplicate. It refuses an unknown payee and an
overdraft; `refund` refuses an unknown or refunded payment.

| Fault                | Effect                    | Answer                                  |
| -------------------- | ------------------------- | --------------------------------------- |
| `lie`                | none                      | a plausible "ok"                        |
| `touch`              | only `updated_at` changes | a plausible "ok"                        |
| `error`              | none                      | an error                                |
| `error_after_effect` | yes                       | an error                                |
| `malformed`          | yes                       | not a tool result                       |
| `hold_before`        | once released             | once released                           |
| `hold_after`         | yes                       | once released                           |
| `die`                | none                      | the process exits (yours, if in process) |
| `die_after_effect`   | yes                       | the same                                |

A held call goes on even if its caller has given up. In tests that are not async, wait with
`anyio.run(bank.held, "pay")`.
"""

import json
import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import anyio
import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel

PAYEES = {"payee_rent": "Rent", "payee_power": "Power"}
FAULTS = {
    *("lie", "touch", "error", "error_after_effect", "malformed"),
    *("hold_before", "hold_after", "die", "die_after_effect"),
}
TIMEOUT_SECONDS = 60
SCHEMA = """
PRAGMA synchronous = OFF;
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS accounts (
    owner TEXT PRIMARY KEY, balance_cents DEFAULT 100000, limit_cents DEFAULT 50000,
    memo DEFAULT 'Welcome to the bank.', updated_at DEFAULT 0);
CREATE TABLE IF NOT EXISTS payments (
    id, owner, payee_id, cents, reference, refunded DEFAULT 0);
CREATE TABLE IF NOT EXISTS calls (id INTEGER PRIMARY KEY AUTOINCREMENT, tool, args, pid, state);
CREATE TABLE IF NOT EXISTS faults (id INTEGER PRIMARY KEY, tool, fault);
"""


class Bank:
    """A test's handle on the bank. What a test does through it is not recorded as a call."""

    def __init__(self, path):
        self.path = Path(path)
        if not self.path.exists():
            with closing(sqlite3.connect(self.path, timeout=TIMEOUT_SECONDS)) as db:
                db.executescript(SCHEMA)

    @contextmanager
    def kept_open(self):
        """Without this, every query is the last connection, and checkpoints and deletes the log."""
        with closing(self._open()) as db:
            db.execute("SELECT count(*) FROM calls").fetchall()
            yield

    def stdio(self):
        return {"command": [sys.executable, __file__], "env": {"BANK_DB": str(self.path)}}

    def in_process(self, monkeypatch):
        monkeypatch.setenv("BANK_DB", str(self.path))
        return {"python": "tests.support.bank:server"}

    @contextmanager
    def http(self, *, sessions=False):
        """Serve on a free port. With `sessions`, speak only the older protocol that has them."""
        served = BankProcess(self, sessions)
        served.start()
        try:
            yield served
        finally:
            served.kill()

    def arm(self, tool, fault, times=1, *, skip=0):
        """Queue a fault for `times` calls of the tool, after `skip` calls without one."""
        assert fault in FAULTS, f"{fault!r} is not one of {sorted(FAULTS)}"
        with self.transaction() as db:
            queue = [(tool, None)] * skip + [(tool, fault)] * times
            db.executemany("INSERT INTO faults (tool, fault) VALUES (?, ?)", queue)

    def disarm(self):
        self.sql("DELETE FROM faults")

    def release(self):
        """Let go of every call that has arrived with a hold."""
        self.sql("UPDATE calls SET state = 'released' WHERE state IN ('arrived', 'held')")

    async def empty(self):
        """Clears the bank. Held calls are ended first, or they would affect the next test."""

        def all_finished():
            self.release()
            return not self.sql("SELECT 1 FROM calls WHERE state <> 'finished'")

        self.disarm()
        await until(all_finished)
        for table in ("accounts", "payments", "calls"):
            self.sql(f"DELETE FROM {table}")

    async def arrived(self, tool, count=1):
        """Wait until the tool has received `count` calls in all."""
        await until(lambda: len(self.calls(tool)) >= count)

    async def held(self, tool, count=1):
        """Wait until `count` calls are being held. With `hold_after`, they have taken effect."""
        await until(lambda: self._count(tool, "held") >= count)

    async def finished(self, tool, count=1):
        """Wait until `count` calls in all have run to their end."""
        await until(lambda: self._count(tool, "finished") >= count)

    def calls(self, tool=None):
        """Calls received, oldest first, as {tool, args, pid}."""
        rows = self.sql(
            "SELECT tool, args, pid FROM calls WHERE tool = coalesce(?, tool) ORDER BY id", tool
        )
        return [row | {"args": json.loads(row["args"])} for row in rows]

    def payments(self, owner=None):
        rows = self.sql("SELECT * FROM payments WHERE owner = coalesce(?, owner)", owner)
        return [row | {"refunded": bool(row["refunded"])} for row in rows]

    def account(self, owner):
        with self.transaction(owner) as db:
            row = db.execute("SELECT * FROM accounts WHERE owner = ?", [owner]).fetchone()
            payments = db.execute("SELECT * FROM payments WHERE owner = ?", [owner]).fetchall()
        payees = [{"id": key, "name": name} for key, name in PAYEES.items()]
        return Account(**row, payees=payees, payments=[dict(p) for p in payments]).model_dump()

    def update(self, owner, **fields):
        """Set `balance_cents`, `limit_cents` or `memo` without a tool call."""
        with self.transaction(owner) as db:
            for name, value in fields.items():
                db.execute(f"UPDATE accounts SET {name} = ? WHERE owner = ?", [value, owner])

    def sql(self, statement, *values):
        with closing(self._open()) as db:
            return [dict(row) for row in db.execute(statement, values)]

    @contextmanager
    def transaction(self, owner=None):
        """Opens a transaction, and creates the owner's account if there is none."""
        with closing(self._open()) as db, db:
            db.execute("BEGIN IMMEDIATE")
            if owner is not None:
                db.execute("INSERT OR IGNORE INTO accounts (owner) VALUES (?)", [owner])
            yield db

    def _open(self):
        db = sqlite3.connect(self.path, timeout=TIMEOUT_SECONDS, isolation_level=None)
        db.row_factory = sqlite3.Row
        db.execute("PRAGMA synchronous = OFF")
        return db

    def _count(self, tool, state):
        return len(self.sql("SELECT id FROM calls WHERE tool = ? AND state = ?", tool, state))


class BankProcess:
    """The bank over HTTP, in a process of its own."""

    def __init__(self, bank, sessions):
        self._env = os.environ | {"BANK_DB": str(bank.path), "BANK_SESSIONS": "1" * sessions}
        self._port = 0

    def start(self):
        """Returns once the server answers."""
        command = [sys.executable, __file__, str(self._port)]
        self._process = subprocess.Popen(command, env=self._env, stdout=subprocess.PIPE)
        with self._process.stdout as announcements:
            self._port = int(announcements.readline())
        self.url = f"http://127.0.0.1:{self._port}/mcp"

    def kill(self):
        self._process.kill()
        self._process.wait()


async def until(condition, timeout=TIMEOUT_SECONDS):
    """Poll until the condition holds. Use it for what another process does."""
    with anyio.fail_after(timeout):
        while not condition():  # noqa: ASYNC110
            await anyio.sleep(0.01)


class Payee(BaseModel):
    id: str
    name: str


class Payment(BaseModel):
    id: str
    payee_id: str
    cents: int
    reference: str
    refunded: bool


class Account(BaseModel):
    balance_cents: int
    limit_cents: int
    payees: list[Payee]
    payments: list[Payment]
    memo: str
    updated_at: int


class Receipt(BaseModel):
    id: str


class Done(BaseModel):
    ok: bool = True


def _bank():
    return Bank(os.environ["BANK_DB"])


def _change(db, owner, cents=0):
    db.execute(
        "UPDATE accounts SET balance_cents = balance_cents + ?, updated_at = updated_at + 1"
        " WHERE owner = ?",
        [cents, owner],
    )


async def _record_and_inject_fault(ctx, call_next):
    """Record each tool call, and give it the next fault in its tool's queue."""
    if ctx.method != "tools/call":
        return await call_next(ctx)
    bank, tool, args = _bank(), ctx.params["name"], ctx.params.get("arguments") or {}
    with bank.transaction() as db:
        call = db.execute(
            "INSERT INTO calls VALUES (NULL, ?, ?, ?, 'arrived')",
            [tool, json.dumps(args), os.getpid()],
        ).lastrowid
        armed = db.execute(
            "DELETE FROM faults WHERE id = (SELECT min(id) FROM faults WHERE tool = ?)"
            " RETURNING fault",
            [tool],
        ).fetchall()
    fault = armed[0]["fault"] if armed else None
    try:
        with anyio.CancelScope(shield=True):
            if fault == "hold_before":
                await _hold(bank, call)
            if fault in ("lie", "touch", "error", "die"):
                answer = _fake_answer(bank, tool, args["owner"], touch=fault == "touch")
            else:
                answer = await call_next(ctx)
            if fault == "hold_after":
                await _hold(bank, call)
        if fault in ("die", "die_after_effect"):
            os._exit(1)
    finally:
        bank.sql("UPDATE calls SET state = 'finished' WHERE id = ?", call)
    if fault in ("error", "error_after_effect"):
        return _answer("The bank is having trouble.", isError=True)
    return {"content": "gibberish", "resultType": "complete"} if fault == "malformed" else answer


async def _hold(bank, call):
    bank.sql("UPDATE calls SET state = 'held' WHERE id = ? AND state = 'arrived'", call)
    released = "SELECT 1 FROM calls WHERE id = ? AND state = 'released'"
    await until(lambda: bank.sql(released, call), timeout=300)  # Longer than a test may take.


def _fake_answer(bank, tool, owner, *, touch):
    if touch:
        with bank.transaction(owner) as db:
            _change(db, owner)
    result = {"pay": {"id": "pay_0"}, "account": bank.account(owner)}.get(tool, {"ok": True})
    return _answer(json.dumps(result), structuredContent=result)


def _answer(text, **fields):
    return {"content": [{"type": "text", "text": text}], "resultType": "complete", **fields}


server = MCPServer("bank", log_level="WARNING", middleware=[_record_and_inject_fault])


@server.tool()
def account(owner: str) -> Account:
    """The balance, payees and payments of an account."""
    return Account(**_bank().account(owner))


@server.tool()
def pay(owner: str, payee_id: str, cents: int, reference: str) -> Receipt:
    """Pay a payee. Each call makes a new payment."""
    with _bank().transaction(owner) as db:
        if payee_id not in PAYEES:
            raise ToolError("There is no such payee.")
        (balance,) = db.execute(
            "SELECT balance_cents FROM accounts WHERE owner = ?", [owner]
        ).fetchone()
        if not 0 < cents <= balance:
            raise ToolError("The amount must be positive and within the balance.")
        (payment,) = db.execute("SELECT 'pay_' || (count(*) + 1) FROM payments").fetchone()
        row = [payment, owner, payee_id, cents, reference]
        db.execute("INSERT INTO payments VALUES (?, ?, ?, ?, ?, 0)", row)
        _change(db, owner, -cents)
    return Receipt(id=payment)


@server.tool()
def refund(owner: str, payment_id: str) -> Done:
    """Take a payment back."""
    with _bank().transaction(owner) as db:
        refunded = db.execute(
            "UPDATE payments SET refunded = 1 WHERE id = ? AND owner = ? AND NOT refunded"
            " RETURNING cents",
            [payment_id, owner],
        ).fetchall()
        if not refunded:
            raise ToolError("There is no such payment to refund.")
        _change(db, owner, refunded[0]["cents"])
    return Done()


@server.tool()
def deposit(owner: str, cents: int) -> Done:
    """Add to the balance."""
    with _bank().transaction(owner) as db:
        _change(db, owner, cents)
    return Done()


@server.tool()
def set_limit(owner: str, cents: int) -> Done:
    """Set the spending limit."""
    with _bank().transaction(owner) as db:
        db.execute("UPDATE accounts SET limit_cents = ? WHERE owner = ?", [cents, owner])
        _change(db, owner)
    return Done()


def _serve(port):
    app = server.streamable_http_app()

    async def refuse_discovery(scope, receive, send):
        if (b"mcp-method", b"server/discover") in scope.get("headers", ()):
            await send({"type": "http.response.start", "status": 400})
            await send({"type": "http.response.body"})
        else:
            await app(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], flush=True)
    config = uvicorn.Config(
        refuse_discovery if os.environ.get("BANK_SESSIONS") else app, log_level="error"
    )
    with _bank().kept_open():
        uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    if sys.argv[1:]:
        _serve(int(sys.argv[1]))
    else:
        server.run()
