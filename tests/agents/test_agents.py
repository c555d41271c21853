"""Calls the test bank over each transport, and counts the effects at the server."""

import asyncio
from contextlib import ExitStack

import pytest

from sayso.agents.agents import connect
from sayso.agents.supervisor import AgentHealth
from sayso.contracts.configuration import Agent
from tests.agents.forked_bank import ForkedBank, parent_process
from tests.agents.timing import ON_DEMAND
from tests.support.bank import Bank
from tests.support.timeouts import LONG_SECONDS, after_skipping

pytestmark = pytest.mark.anyio

PAYMENT = {"owner": "ann", "payee_id": "payee_rent", "cents": 500, "reference": "r1"}


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path / "bank.db")


@pytest.fixture(scope="module")
def parent():
    with parent_process() as process:
        yield process


@pytest.fixture
def serve_http(parent, bank):
    """With `sessions`, the server speaks only the older protocol, which has them."""
    with ExitStack() as stack:

        def serve(*, sessions=False):
            served = ForkedBank(parent, bank.path, sessions)
            served.start()
            stack.callback(served.kill)
            return served

        yield serve


@pytest.fixture(params=["python", "stdio", "http", "http with sessions"])
def address(request, bank, monkeypatch):
    if request.param.startswith("http"):
        return {"url": request.getfixturevalue("serve_http")(sessions=request.param != "http").url}
    return bank.stdio() if request.param == "stdio" else bank.in_process(monkeypatch)


def connect_to(bank, address):
    return connect({"bank": Agent(**address, tools={})}, bank.path.parent, ON_DEMAND)


async def pay(agents, timeout=LONG_SECONDS):
    return await agents.call("bank", "pay", PAYMENT, timeout)


async def test_each_fault_has_its_kind_and_nothing_is_sent_twice(bank, address):
    async with connect_to(bank, address) as agents:
        assert agents.definitions()["bank"]["pay"].output_schema["required"] == ["id"]
        reply = await pay(agents)
        assert (reply.kind, reply.structured) == ("ok", {"id": "pay_1"})
        assert "pay_1" in reply.text

        for fault, kind, effects in [
            ("lie", "ok", 0),
            ("touch", "ok", 0),
            ("error", "error", 0),
            ("error_after_effect", "error", 1),
            ("malformed", "invalid", 1),
        ]:
            before = len(bank.payments())
            bank.arm("pay", fault)
            assert ((await pay(agents)).kind, len(bank.payments()) - before) == (kind, effects)

        bank.arm("pay", "hold_before")
        call = asyncio.create_task(pay(agents, timeout=30))
        await bank.held("pay")
        assert (await after_skipping(30, call)).kind == "lost"
        assert len(bank.payments()) == 3
        bank.release()
        await bank.finished("pay", 7)
        assert (len(bank.calls("pay")), len(bank.payments())) == (7, 4)

        for tool, args in [
            ("refund", {"payment_id": "pay_1"}),
            ("deposit", {"cents": 7}),
            ("set_limit", {"cents": 9}),
        ]:
            assert (
                await agents.call("bank", tool, {"owner": "ann", **args}, LONG_SECONDS)
            ).kind == "ok"
        account = (await agents.call("bank", "account", {"owner": "ann"}, LONG_SECONDS)).structured
        assert (account["balance_cents"], account["limit_cents"]) == (98_507, 9)


async def test_a_forgotten_session_is_unsent_for_every_call_that_meets_it(bank, serve_http):
    served = serve_http(sessions=True)
    async with connect_to(bank, {"url": served.url}) as agents:
        served.kill()
        served.start()
        replies = await asyncio.gather(*(pay(agents) for _ in range(3)))
        assert {(r.kind, r.text) for r in replies} == {
            ("unsent", "the server has forgotten the session")
        }
        assert bank.calls() == []
        assert (await pay(agents)).kind == "ok"
        assert len(bank.payments()) == 1


async def test_an_http_server_dies_in_mid_call_and_comes_back(bank, serve_http):
    served = serve_http()
    async with connect_to(bank, {"url": served.url}) as agents:
        bank.arm("pay", "hold_after")
        call = asyncio.create_task(pay(agents))
        await bank.held("pay")
        served.kill()
        assert (await call).kind == "lost"

        replies = [await pay(agents) for _ in range(5)]
        assert {reply.kind for reply in replies} == {"unsent"}
        assert "breaker" in replies[-1].text
        assert not agents.health()["bank"].up
        assert "pay" in agents.definitions()["bank"]

        served.start()
        await agents.reconnect(["bank", "unknown"])
        assert agents.health()["bank"] == AgentHealth(True, "http", None, "closed")
        assert (await pay(agents)).kind == "ok"
        assert len(bank.payments()) == len(bank.calls()) == 2


async def test_time_outs_open_the_breaker_and_tool_errors_do_not(bank, monkeypatch):
    async with connect_to(bank, bank.in_process(monkeypatch)) as agents:
        bank.arm("pay", "error", times=6)
        assert {(await pay(agents)).kind for _ in range(6)} == {"error"}
        bank.arm("pay", "hold_before", times=5)
        assert [(await pay(agents, 0.02)).kind for _ in range(6)] == ["lost"] * 5 + ["unsent"]
        await agents.reconnect(["bank"])
        assert agents.health()["bank"] == AgentHealth(True, "python", None, "closed")


async def test_leaving_ends_a_call_in_flight_as_lost_and_later_ones_as_unsent(bank, monkeypatch):
    async with connect_to(bank, bank.in_process(monkeypatch)) as agents:
        bank.arm("pay", "hold_before")
        call = asyncio.create_task(pay(agents))
        await bank.held("pay")
    assert (await call).kind == "lost"
    assert (await pay(agents)).kind == "unsent"
    assert len(bank.calls()) == 1


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ({"command": ["no-such-program"]}, "FileNotFoundError"),
        ({"command": ["python", "-c", "raise SystemExit(3)"]}, "exited with status 3"),
        ({"python": "no_such_module:server"}, "no_such_module"),
        ({"python": "json:dumps"}, "not an MCP server"),
    ],
)
async def test_an_agent_that_is_down_says_why_and_stops_no_other(bank, monkeypatch, broken, cause):
    addresses = {"bank": bank.in_process(monkeypatch), "broken": broken}
    both = {name: Agent(**address, tools={}) for name, address in addresses.items()}
    async with connect(both, bank.path.parent, ON_DEMAND) as agents:
        assert list(agents.definitions()) == ["bank"]
        assert not agents.health()["broken"].up
        assert cause in agents.health()["broken"].error
        assert (await agents.call("broken", "pay", PAYMENT, LONG_SECONDS)).kind == "unsent"
        assert (await pay(agents)).kind == "ok"


async def test_arguments_arrive_exactly_or_not_at_all(bank, monkeypatch):
    async with connect_to(bank, bank.in_process(monkeypatch)) as agents:
        for value in [float("nan"), object(), "\ud800", "x" * 2**20]:
            assert (
                await agents.call("bank", "account", {"owner": value}, LONG_SECONDS)
            ).kind == "unsent"
        args = {"owner": "Zoë", "note": None}
        await agents.call("bank", "account", args, LONG_SECONDS)
        assert [call["args"] for call in bank.calls()] == [args]
