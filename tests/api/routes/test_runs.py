"""/v1/runs and /v1/plans: starting, streaming, listing and verifying."""

import asyncio

import pytest

from sayso.runtime.streams.loader import JournalLoader
from tests.support.world import INTENT, PAY, read_events

pytestmark = pytest.mark.anyio

DEPOSIT = {"intent": INTENT, "plan": "bank.deposit(cents=1)"}


async def test_a_client_that_drops_and_returns_gets_every_event_once(world):
    async with world.serving() as ann:
        run = await ann.start(PAY)
        seen = await ann.stream(run, until="plan")
        seen += await ann.stream(run, after=seen[-1]["id"], until="waiting")
        await ann.post_decision(run | {"waiting": seen[-1]["data"]}, "approve")
        seen += await ann.stream(run, after=seen[-1]["id"])
        assert seen == await ann.events(run)
        assert [event["id"] for event in seen] == list(range(1, len(seen) + 1))
        assert all({"run_id", "role", "at"} <= event["data"].keys() for event in seen)
        past_the_end = {"Last-Event-ID": str(len(seen))}
        response = await ann.request("GET", f"/v1/runs/{run['id']}/events", past_the_end)
        assert response.status_code == 204


@pytest.mark.sqlite
async def test_a_streamed_start_reads_nothing_back_and_a_retry_streams_the_same(world, monkeypatch):
    async def start_and_stream():
        headers = {"Accept": "text/event-stream", "Idempotency-Key": "k"}
        response = await ann.request("POST", "/v1/runs", headers, json=DEPOSIT)
        return response.headers["Location"], [event async for event in read_events(response)]

    async with world.serving() as ann:
        with monkeypatch.context() as patch:
            patch.delattr(JournalLoader, "load")
            location, events = await start_and_stream()
        assert location == f"/v1/runs/{events[0]['data']['id']}"
        assert events == await ann.events(events[0]["data"])
        assert await start_and_stream() == (location, events)
    assert events[-1]["data"]["outcome"] == "VERIFIED_SUCCESS"


@pytest.mark.sqlite
async def test_the_database_holds_nothing_in_the_clear(world):
    async with world.serving() as ann:
        await ann.decide(await ann.run(PAY, "a canary pays payee_rent"))
        stored = b"".join(file.read_bytes() for file in world.settings.data_dir.iterdir())
    assert b"run_" in stored
    assert not [word for word in (b"canary", b"payee_rent", b"Welcome", b"Paid") if word in stored]


async def test_at_shows_the_run_as_it_was(world):
    async with world.serving() as ann:
        waiting = await ann.run(PAY)
        run = await ann.decide(waiting)
        assert await ann.get(run, at=waiting["seq"]) == waiting
        assert (await ann.get(run, at=1))["plan"] is None
        beyond = await ann.request("GET", f"/v1/runs/{run['id']}", params={"at": run["seq"] + 1})
        assert beyond.status_code == 422


async def test_an_idempotency_key_starts_one_run_for_each_user(world):
    key = {"Idempotency-Key": "k"}
    async with world.serving() as ann:
        clicks = (ann.json("POST", "/v1/runs", json=DEPOSIT, headers=key) for _ in range(5))
        runs = await asyncio.gather(*clicks)
        await ann.settled(runs[0])
        other = await ann.request("POST", "/v1/runs", key, json={"intent": "something else"})
        bos = await ann.named("bo").json("POST", "/v1/runs", json=DEPOSIT, headers=key)
    assert len({run["id"] for run in runs}) == len(world.bank.calls("deposit")) == 1
    assert other.status_code == 422
    assert bos["id"] != runs[0]["id"]


async def test_another_users_run_is_not_there_except_to_an_auditor(world):
    async with world.serving() as ann:
        run = await ann.run(PAY)
        bo, auditor = ann.named("bo", "customer"), ann.named("cy", "auditor")
        for method, path in [
            ("GET", ""),
            ("GET", "/events"),
            ("POST", "/cancel"),
            ("POST", "/undo"),
        ]:
            assert (await bo.request(method, f"/v1/runs/{run['id']}{path}")).status_code == 404
        assert (await bo.json("GET", "/v1/runs"))["items"] == []
        assert len((await auditor.json("GET", "/v1/runs"))["items"]) == 1
        assert (await auditor.post_decision(run, "approve")).status_code == 403
        assert (await auditor.request("POST", f"/v1/runs/{run['id']}/cancel")).status_code == 403


async def test_a_contracts_reads_are_hidden_from_someone_who_may_not_make_them(world):
    world.configuration["roles"]["payer"] = ["bank:pay"]
    async with world.serving("payer") as ann:
        run = await ann.decide(await ann.run(PAY))
        events = await ann.events(run)
    assert run["outcome"] == "VERIFIED_SUCCESS"
    assert "100000" not in str(events)
    assert "Welcome" not in str(events)


async def test_runs_are_filtered_and_paged(world):
    async with world.serving() as ann:
        plans = ("bank.deposit(cents=1)", "bank.account()", "nonsense(")
        deposit, read, invalid = [(await ann.run(p, conversation_id="c"))["id"] for p in plans]

        async def ids(**params):
            page = await ann.json("GET", "/v1/runs", params=params)
            return [run["id"] for run in page["items"]]

        assert await ids(tool="bank.deposit") == [deposit]
        assert await ids(outcome="ANSWERED") == [read]
        assert await ids(failure_class="plan_invalid") == [invalid]
        assert await ids(until="2001-01-01T00:00:00Z") == []
        first = await ann.json("GET", "/v1/runs", params={"limit": 2})
        assert await ids(cursor=first["next"]) == [deposit]
        [conversation] = (await ann.json("GET", "/v1/conversations"))["items"]
        assert (conversation["title"], conversation["runs"]) == (INTENT, 3)


async def test_verify_calls_nothing_and_keeps_nothing(world):
    plan = "a = bank.account()\nbank.pay(payee_id=a.payees[0].id, cent=1)"
    async with world.serving() as ann:
        found = await ann.json("POST", "/v1/plans/verify", json={"plan": plan})
        assert (await ann.json("GET", "/v1/runs"))["items"] == []
    assert not found["ok"]
    assert found["steps"][1]["depends_on"] == ["s1"]
    assert (found["diagnostics"][0]["line"], "cents" in found["diagnostics"][0]["hint"]) == (
        2,
        True,
    )
    assert world.bank.calls() == []


async def test_a_plan_is_verified_as_an_edit_of_ones_own_run(world):
    save = {"patterns": ["save {n:int}"], "plan": "bank.deposit(cents=n)"}
    world.configuration["playbooks"] = {"save": save}
    async with world.serving() as ann:
        run = await ann.run(None, "save 5", mode="review")
        alone = {"plan": "bank.deposit(cents=n + 1)"}
        edit = alone | {"run_id": run["id"]}
        assert not (await ann.json("POST", "/v1/plans/verify", json=alone))["ok"]
        [step] = (await ann.json("POST", "/v1/plans/verify", json=edit))["steps"]
        other = await ann.named("bo", "customer").request("POST", "/v1/plans/verify", json=edit)
    assert (step["args"], other.status_code) == ({"cents": 6}, 404)


async def test_a_wait_says_where_each_argument_came_from(world):
    world.contract("pay", grounded=None)
    world.bank.update("ann", memo="payee_power")
    plain = {"steps": [], "untrusted": False, "personal": False, "said": False}
    copied = "seen = bank.account()\nbank.pay(payee_id=seen.memo, cents=seen.limit_cents)"
    async with world.serving() as ann:
        (typed,) = (await ann.run(PAY))["waiting"]["steps"]
        (read,) = (await ann.run(copied, "pay what the memo says"))["waiting"]["steps"]
    assert typed["origins"] == {"payee_id": plain | {"said": True}, "cents": plain}
    assert read["origins"] == {
        "payee_id": plain | {"steps": ["s1"], "untrusted": True},
        "cents": plain | {"steps": ["s1"]},
    }
