"""GET /v1/events."""

import asyncio
import json
from contextlib import aclosing, asynccontextmanager

import pytest
from sqlalchemy import select
from sqlalchemy.util import await_

from sayso.api.auth.sessions import sign_in_link
from sayso.api.routes import events as route
from sayso.client import AsyncClient, Client, Problem
from sayso.contracts.roles import User
from sayso.runtime.streams import changes as feed
from sayso.store.db import tables
from sayso.store.journal import batch
from tests.support.world import PAY, read_events

pytestmark = pytest.mark.anyio

HELLO, LARGE = 'answer("Hello.")', PAY.replace("1200", "60000")


@asynccontextmanager
async def stream(client, headers=None, **query):
    headers = client.headers | (headers or {})
    async with client.http.stream("GET", "/v1/events", headers=headers, params=query) as response:
        assert response.status_code == 200
        async with aclosing(read_events(response)) as events:
            yield events


async def take(events, count):
    return [await anext(events) for _ in range(count)]


async def history(client, count, headers=None, after=0):
    async with stream(client, headers, after=after) as events:
        return await take(events, count)


def kinds(events):
    return [each["event"].removeprefix("run.") for each in events]


def token_of(client):
    return client.headers["Authorization"].removeprefix("Bearer ")


async def test_it_begins_now_and_resumes_after_any_id(world):
    async with world.serving() as ann:
        await ann.run(HELLO)
        async with stream(ann) as events:
            assert await anext(events) == {"id": 2, "event": "position", "data": {}}
            run = await ann.decide(await ann.run(PAY))
            live = await take(events, 4)
    assert kinds(live) == ["started", "waiting", "decided", "finished"]
    assert [each["data"]["status"] for each in live] == [
        "running",
        "waiting",
        "running",
        "finished",
    ]
    assert {each["data"]["run_id"] for each in live} == {run["id"]}

    world.settings = world.settings.model_copy(update={"public_url": "https://sayso.example.com"})
    async with world.serving() as ann:
        by_query = await history(ann, 3, after=live[0]["id"])
        by_header = await history(ann, 2, {"Last-Event-ID": str(live[1]["id"])}, after=0)
    assert (kinds(by_query), by_header) == (kinds(live[1:]), by_query[1:])
    assert by_header[-1]["data"]["link"] == f"https://sayso.example.com/#/runs/{run['id']}"


async def test_each_caller_gets_only_what_they_may_see(world):
    async with world.serving() as ann:
        bo, cy, auditor = ann.named("bo", "manager"), ann.named("cy"), ann.named("di", "auditor")
        await ann.run(HELLO)
        run = await ann.decide(await ann.run(LARGE, "pay payee_rent for canary@example.com"))
        await ann.json("POST", f"/v1/runs/{run['id']}/cancel")
        last = await cy.run(HELLO)

        assert kinds(as_bo := await history(bo, 3)) == ["waiting", "wait_ended", "finished"]
        assert as_bo[1]["data"]["waiting"]["by"] == "payments:approve"
        assert (await history(cy, 1))[0]["data"]["run_id"] == last["id"]
        audited = await history(auditor, 10)
        assert [each["id"] for each in audited] == [*range(1, 11)]
        assert "canary" not in json.dumps([as_bo, audited])
        assert "canary" in (await history(ann, 3))[-1]["data"]["intent"]


async def test_an_edited_row_shows_nobody_anothers_run(world):
    async with world.serving() as ann:
        await ann.run(HELLO)
        await history(ann, 2)
        steal = tables.changes.update().values(user_id="cy")
        await world.deps.store.database.write(lambda connection: connection.execute(steal))
    async with world.serving() as ann:
        own = await ann.named("cy").run(HELLO)
        assert (await history(ann.named("cy"), 1))[0]["data"]["run_id"] == own["id"]


async def test_a_position_that_is_no_longer_kept_is_gone(world, monkeypatch):
    async with world.serving() as ann:
        await ann.run(HELLO)
        await ann.run(HELLO)
        await history(ann, 4)
        monkeypatch.setattr(feed, "KEPT_SECONDS", 0)
        await world.service.changes.trim()
        await ann.run(HELLO)

        statuses = {0: 410, 2: 410, 7: 410, -1: 422, "soon": 422, 2**64: 422}
        for after, status in statuses.items():
            response = await ann.request("GET", "/v1/events", params={"after": after})
            assert response.status_code == status
        assert [each["id"] for each in await history(ann, 3, after=3)] == [4, 5, 6]


async def test_erasure_leaves_nothing_of_a_user_and_no_gap(world):
    async with world.serving() as ann:
        erased = await ann.run(HELLO)
        await history(ann, 2)
        await ann.run(HELLO)
        assert (await ann.request("DELETE", "/v1/me/data")).is_success
        run = await ann.named("bo").run(HELLO)
        seen = await history(ann.named("di", "auditor"), 2)
        rows = str(await world.deps.store.database.execute(select(tables.changes)))
    assert {each["data"]["run_id"] for each in seen} == {run["id"]}
    assert seen[0]["id"] > 2
    assert "'ann'" not in rows
    assert erased["id"] not in rows


async def test_a_quiet_stream_moves_its_position_on(world, monkeypatch):
    monkeypatch.setattr(route, "HEARTBEAT_SECONDS", 0.05)
    async with world.serving() as ann, stream(ann.named("cy")) as events:
        await ann.run(HELLO)
        while (event := await anext(events))["id"] < 2:
            assert event["event"] == "position"
        assert event == {"id": 2, "event": "position", "data": {}}


async def test_it_counts_as_an_open_stream_and_refuses_an_agent(world):
    world.configuration["limits"] = {"open_streams": 1}
    async with world.serving() as ann, stream(ann):
        assert (await ann.request("GET", "/v1/events")).status_code == 429
        token = ann.tokens.issue(User(id="bo"), mcp_only=True)
        as_agent = await ann.request("GET", "/v1/events", {"Authorization": f"Bearer {token}"})
        assert as_agent.status_code == 403


async def test_it_ends_when_its_token_expires(world, monkeypatch):
    monkeypatch.setattr("sayso.api.streaming.stream_slots.LEEWAY_SECONDS", -3600 + 0.1)
    async with world.serving() as ann:
        headers = {"Authorization": f"Bearer {ann.tokens.issue(User(id='ann'), 3600)}"}
        async with stream(ann, headers) as events:
            assert kinds([each async for each in events]) == ["position"]


async def test_it_ends_when_its_session_is_signed_out(world):
    async with world.serving() as ann:
        code = sign_in_link(ann.tokens, "", User(id="ann")).url.rpartition("/")[2]
        session = (await ann.http.post("/v1/session", json={"code": code})).json()
        async with ann.http.stream("GET", "/v1/events") as response:
            csrf = {"X-CSRF-Token": session["csrf_token"]}
            assert (await ann.http.delete("/v1/session", headers=csrf)).is_success
            await ann.run(HELLO)
            assert kinds([each async for each in read_events(response)]) == ["position"]


async def test_a_reader_that_is_far_behind_misses_nothing(world, monkeypatch):
    monkeypatch.setattr(feed, "ROWS_PER_READ", 5)
    monkeypatch.setattr(feed, "CHANGES_PER_BATCH", 3)
    async with world.serving() as ann, stream(ann, after=0) as events:
        await asyncio.gather(*(ann.run(HELLO) for _ in range(15)))
        live = await take(events, 30)
        assert [each["id"] for each in live] == [*range(1, 31)]
        assert await history(ann, 30) == live


async def test_the_clients_follow_it_across_a_lost_connection(world, monkeypatch):
    async with world.serving() as ann:
        address = str(ann.http.base_url), token_of(ann)
        async with AsyncClient(*address) as sayso:
            await ann.run(HELLO)
            start = await sayso.position()
            # From here on, the server closes each connection after one batch of one change.
            monkeypatch.setattr(feed, "CHANGES_PER_BATCH", 1)
            next_piece = route._ChangeStream.next_piece

            async def once(self):
                was_used, self.was_used = hasattr(self, "was_used"), True
                return None if was_used else await next_piece(self)

            monkeypatch.setattr(route._ChangeStream, "next_piece", once)
            await ann.run(PAY)
            async with aclosing(sayso.changes(after=start)) as changes:
                seen = await take(changes, 2)
            with pytest.raises(Problem, match="no longer kept"):
                await anext(sayso.changes(after=99))
        assert [(each.id, each.event) for each in seen] == [(3, "run.started"), (4, "run.waiting")]

        with Client(*address) as blocking:
            assert await asyncio.to_thread(next, blocking.changes(after=3)) == seen[1]


@pytest.mark.postgresql
async def test_a_commit_that_is_overtaken_is_not_skipped(world, monkeypatch):
    """The first run's transaction has inserted its change, and commits after the second's."""
    flush, inserted, go_on = batch._Batch.flush, asyncio.Event(), asyncio.Event()

    def slow_flush(self):
        flush(self)
        if not inserted.is_set():
            inserted.set()
            await_(go_on.wait())

    async with world.serving(concurrency=0) as one, world.serving(concurrency=0) as two:
        auditor = two.named("di", "auditor")
        async with stream(auditor, after=0) as events:
            monkeypatch.setattr(batch._Batch, "flush", slow_flush)
            slow = asyncio.create_task(one.start(HELLO))
            await inserted.wait()
            quick = await two.named("bo").start(HELLO)
            first = await anext(events)
            go_on.set()
            second = await anext(events)
    assert (first["id"], first["data"]["run_id"]) == (1, quick["id"])
    assert (second["id"], second["data"]["run_id"]) == (2, (await slow)["id"])


@pytest.mark.postgresql
async def test_every_replica_streams_the_same_order(world):
    async def reject(starter, decider):
        await decider.decide(await starter.run(PAY), "reject")

    async with (
        world.serving() as one,
        world.serving() as two,
        stream(one, after=0) as from_one,
        stream(two, after=0) as from_two,
    ):
        await asyncio.gather(*(reject(*pair) for pair in [(one, two), (two, one)] * 10))
        first, second = [
            [(each["id"], each["data"]["run_id"], each["event"]) for each in await take(events, 80)]
            for events in (from_one, from_two)
        ]
    assert first == second
    assert [position for position, _, _ in first] == [*range(1, 81)]
    for run_id in {run_id for _, run_id, _ in first}:
        of_run = [kind for _, each, kind in first if each == run_id]
        assert of_run == ["run.started", "run.waiting", "run.decided", "run.finished"]
