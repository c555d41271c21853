"""An agent's retry is not a second write."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from sayso.runtime import new_runs
from tests.support.gateway import decide, gateway, run_of, text_of
from tests.support.issuer import bearer, issuing

pytestmark = pytest.mark.anyio

RENT = {"payee_id": "payee_rent", "cents": 1200}


def deposits(world):
    return [call["args"]["cents"] for call in world.bank.calls("deposit")]


async def test_a_write_that_stands_is_made_again_only_on_request_and_once(world):
    async with world.serving() as ann, gateway(ann) as agent:
        first = run_of(await agent.ok("bank__deposit", cents=5))["id"]
        await agent.ok("bank__set_limit", cents=7)
        again = await agent.error("ALREADY DONE", "bank__deposit", cents=5.0)
        assert run_of(again)["id"] == first
        assert f'sayso_repeat_of="{first}"' in text_of(again)
        assert deposits(world) == [5]
        await agent.ok("bank__deposit", cents=5, sayso_repeat_of=first)
        await agent.error("ALREADY DONE", "bank__deposit", cents=5, sayso_repeat_of=first)
        async with gateway(ann) as another_agent:
            await another_agent.ok("bank__deposit", cents=5)
    assert deposits(world) == [5, 5, 5]


async def test_a_write_that_failed_no_longer_stands_or_is_old_is_new(world):
    async with world.serving() as ann, gateway(ann) as agent:
        world.bank.arm("set_limit", "lie")
        await agent.error("FAILED", "bank__set_limit", cents=7)
        await agent.ok("bank__set_limit", cents=7)
        world.bank.update("ann", limit_cents=9)
        last = await agent.ok("bank__set_limit", cents=7)
        await ann.settled(await ann.json("POST", f"/v1/runs/{run_of(last)['id']}/undo"))
        await agent.ok("bank__set_limit", cents=7)
        await agent.ok("bank__deposit", cents=5)
    world.configuration["gateway"] = {"repeat_seconds": 0}
    async with world.serving() as ann, gateway(ann, token=agent.token) as agent:
        await agent.ok("bank__deposit", cents=5)
    assert (world.bank.account("ann")["limit_cents"], deposits(world)) == (7, [5, 5])


@pytest.mark.parametrize("ensure", [None, "args.item_id in after.result"])
async def test_add_remove_add_gives_one_item(world, drive, ensure):
    if ensure:
        drive.tools["add"] |= {"after": "drive.listing()", "ensure": ensure}
    async with world.serving() as ann, gateway(ann) as agent:
        for tool in ("add", "remove", "add"):
            await agent.ok(f"drive__{tool}", item_id="a1")
        await agent.ok("drive__add", item_id="b2")
        await agent.error("ALREADY DONE", "drive__add", item_id="a1")
    assert drive.items == ["a1", "b2"]


async def test_a_retry_joins_a_wait_and_gets_a_result_that_it_never_saw(world):
    world.configuration["gateway"] = {"session_seconds": 1e-6}  # Every call has its own session.
    async with world.serving() as ann, gateway(ann) as agent:
        first, second = [await agent.error("NOT DONE", "bank__pay", **RENT) for _ in range(2)]
        assert run_of(first) == run_of(second)
        await decide(ann, first)
        paid = await agent.ok("bank__pay", **RENT)
        await agent.error("ALREADY DONE", "bank__pay", **RENT)
    assert [payment["id"] for payment in world.bank.payments()] == [paid.structured_content["id"]]


async def test_nobody_is_asked_again_after_a_rejection(world):
    async with world.serving() as ann, gateway(ann) as agent:
        await decide(ann, await agent.error("NOT DONE", "bank__pay", **RENT), "reject")
        assert "rejected" in text_of(await agent.error("NOT DONE", "bank__pay", **RENT))
        assert (await ann.json("GET", "/v1/approvals"))["items"] == []


@pytest.mark.parametrize("word", ["reject", "happened"])
async def test_only_a_person_has_a_write_in_doubt_sent_again(world, word):
    world.contract("deposit", settle=None)
    world.bank.arm("deposit", "lie")
    async with world.serving() as ann, gateway(ann) as agent:
        first, _ = [await agent.error("UNKNOWN", "bank__deposit", cents=5) for _ in range(2)]
        await decide(ann, first, word)
        assert text_of(await agent.outcome(first)).startswith("UNKNOWN")
        again = await agent.error(
            "UNKNOWN", "bank__deposit", cents=5, sayso_repeat_of=run_of(first)["id"]
        )
        assert deposits(world) == [5]
        await decide(ann, again)
        assert not (await agent.outcome(again)).is_error
    assert deposits(world) == [5, 5]


async def test_a_repeat_is_not_granted_before_the_result_was_handed_over(world):
    async with world.serving() as ann, gateway(ann) as agent:
        waiting = await agent.error("NOT DONE", "bank__pay", **RENT)
        await decide(ann, waiting)
        paid = await agent.ok("bank__pay", **RENT, sayso_repeat_of=run_of(waiting)["id"])
        assert "Nothing was sent now" in text_of(paid)
        await agent.error("ALREADY DONE", "bank__pay", **RENT, sayso_repeat_of="run_0")
    assert len(world.bank.payments()) == 1


async def test_a_cancel_frees_a_waiting_write_and_says_when_it_is_too_late(world):
    async with world.serving() as ann, gateway(ann) as agent:
        first = await agent.error("NOT DONE", "bank__pay", **RENT)
        await agent.ok("sayso__cancel", run_id=run_of(first)["id"])
        second = await agent.error("NOT DONE", "bank__pay", **RENT)
        await decide(ann, second)
        late = await agent.error("ALREADY DONE", "sayso__cancel", run_id=run_of(second)["id"])
        assert "too late" in text_of(late)
        await agent.error("ALREADY DONE", "bank__pay", **RENT)
    assert len(world.bank.payments()) == 1


@pytest.mark.parametrize(
    ("create", "same", "other"),
    [
        ({"title": "Milk"}, {"which": "Milk"}, {"which": "Tea"}),
        ({"rows": [{"name": "Milk"}]}, {"names": ["Milk"]}, {"names": ["Tea"]}),
        ({"title": "Milk"}, {"id": 7}, {"id": 8}),
    ],
)
async def test_a_delete_may_name_the_thing_in_its_own_way(world, scripted, create, same, other):
    scripted.add("create", '{"id": 7}', effect="write", approval=[])
    scripted.add("delete", "Deleted", effect="write", approval=[])
    async with world.serving() as ann, gateway(ann) as agent:
        await agent.ok("app__create", **create)
        await agent.ok("app__delete", **other)
        await agent.error("ALREADY DONE", "app__create", **create)
        await agent.ok("app__delete", **same)
        await agent.ok("app__create", **create)
    assert [name for name, _ in scripted.calls] == ["create", "delete", "delete", "create"]


async def test_a_write_that_was_asked_for_earlier_and_approved_later_counts_as_later(world, drive):
    drive.tools["remove"] = {"effect": "write"}
    async with world.serving() as ann, gateway(ann) as agent:
        removal = await agent.error("NOT DONE", "drive__remove", item_id="a1")
        await agent.ok("drive__add", item_id="a1")
        await decide(ann, removal)
        await agent.outcome(removal)
        await agent.ok("drive__add", item_id="a1")
    assert drive.items == ["a1"]


async def test_a_clock_that_is_behind_does_not_hide_a_write(world, monkeypatch):
    async with world.serving() as ann, gateway(ann) as agent:
        with monkeypatch.context() as patch:
            patch.setattr(new_runs, "time", SimpleNamespace(time=lambda: time.time() + 60))
            await agent.ok("bank__set_limit", cents=7)
        for _ in range(2):
            world.bank.update("ann", limit_cents=9)
            await agent.ok("bank__set_limit", cents=7)
            assert world.bank.account("ann")["limit_cents"] == 7


async def test_a_wait_that_expired_is_asked_again(world):
    world.configuration["limits"] = {"wait_seconds": 0.05}
    async with world.serving() as ann, gateway(ann) as agent:
        first = await agent.outcome(await agent.error("NOT DONE", "bank__pay", **RENT))
        second = await agent.error("NOT DONE", "bank__pay", **RENT)
    assert run_of(first)["outcome"] == "EXPIRED"
    assert run_of(second)["id"] != run_of(first)["id"]


@pytest.mark.parametrize("with_progress", [False, True])
async def test_a_client_that_left_after_the_effect_gets_the_result_after_a_restart(
    world, with_progress
):
    world.bank.arm("deposit", "hold_after")
    params = {"name": "bank__deposit", "arguments": {"cents": 5}}
    params |= {"_meta": {"progressToken": 1}} if with_progress else {}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    async with world.serving() as ann, gateway(ann) as agent:
        headers = bearer(agent.token) | {"Accept": "application/json, text/event-stream"}
        calling = asyncio.ensure_future(ann.request("POST", "/mcp/tools", headers, json=message))
        await world.bank.held("deposit")
        calling.cancel()
        (run,) = (await ann.json("GET", "/v1/runs"))["items"]
        world.bank.release()
        await ann.settled(run)
    async with world.serving() as ann, gateway(ann, token=agent.token) as agent:
        assert run_of(await agent.ok("bank__deposit", cents=5))["id"] == run["id"]
        await agent.error("ALREADY DONE", "bank__deposit", cents=5)
    assert deposits(world) == [5]


@pytest.mark.slow
async def test_an_issuers_renewed_token_is_the_same_agent(world):
    async with issuing(world) as issuer, world.serving() as ann:
        results = []
        for number, client in enumerate(["desk", "desk", "phone"]):
            token = issuer.token(scope="sayso:mcp", azp=client, jti=str(number))
            async with gateway(ann, token=token) as agent:
                results.append(await agent.call("bank__deposit", cents=5))
    assert [result.is_error for result in results] == [False, True, False]
    assert deposits(world) == [5, 5]


async def race(world, agents):
    world.bank.arm("deposit", "hold_before")
    calls = asyncio.gather(*(agent.call("bank__deposit", cents=5) for agent in agents * 4))
    await world.bank.held("deposit")
    world.bank.release()
    results = await calls
    assert len({run_of(result)["id"] for result in results}) == len(deposits(world)) == 1
    assert not all(result.is_error for result in results)


async def test_equal_writes_at_the_same_moment_have_one_effect(world):
    async with world.serving() as ann, gateway(ann) as agent:
        await race(world, [agent])


@pytest.mark.postgresql
async def test_two_replicas_share_retries_sessions_and_placeholders(world, drive):
    drive.files.update(a="Ask ida@example.org", b="Or bo@example.org")
    async with (
        world.serving() as first,
        world.serving() as second,
        gateway(first) as one,
        gateway(second, token=one.token) as two,
    ):
        await race(world, [one, two])
        a, b = await asyncio.gather(
            one.ok("drive__read", path="a"), two.ok("drive__read", path="b")
        )
        assert text_of(a).split()[-1] != text_of(b).split()[-1]
        await two.ok("drive__search", query=text_of(a).split()[-1])
        await one.ok("bank__account")
        run = await first.get(run_of(await two.error("NOT DONE", "bank__pay", **RENT)))
    assert drive.searches == ["ida@example.org"]
    assert run["waiting"]["steps"][0]["reasons"] == ["bank.pay needs your approval."]
