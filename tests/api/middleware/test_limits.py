"""Limits on open runs, open streams, request rates and the size of a request."""

import asyncio
import sys
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import httpx2
import pytest
from anyio.from_thread import start_blocking_portal

from sayso.api.middleware.input_checks import MAX_BODY_BYTES, MAX_DEPTH
from sayso.contracts.roles import User
from tests.support.issuer import bearer
from tests.support.world import INTENT, PAY, read_events

pytestmark = pytest.mark.anyio

SSE = {"Accept": "text/event-stream"}
JSON = {"Content-Type": "application/json"}


async def post(client, headers=None, **fields):
    body = {"intent": INTENT, "plan": PAY, **fields}
    return await client.request("POST", "/v1/runs", headers, json=body)


async def test_open_runs_are_counted_in_the_store_and_through_a_burst(world):
    world.configuration["limits"] = {"open_runs": 3}
    key = {"Idempotency-Key": "first"}
    async with world.serving() as ann:
        first = await ann.settled((await post(ann, key)).json())
        burst = await asyncio.gather(*(post(ann) for _ in range(8)))
        assert sorted(each.status_code for each in burst) == [202] * 2 + [429] * 6
    async with world.serving() as ann:
        refused = await post(ann)
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "5")
        assert "3 unfinished runs" in refused.json()["detail"]
        assert (await post(ann.named("bo", "customer"))).status_code == 202
        assert (await post(ann, key)).json()["id"] == first["id"]
        replacement = await ann.run(PAY, conversation_id=first["conversation_id"])
        await ann.finished(first)
        assert (await post(ann)).status_code == 429
        await ann.decide(replacement, "reject")
        assert (await post(ann)).status_code == 202


async def test_streams_and_long_polls_count_until_their_client_disconnects(world):
    world.configuration["limits"] = {"open_streams": 2, "requests_per_minute": 10**6}
    world.contract("account", timeout=300)

    async def until(status):
        while (await ann.request("GET", f"/v1/runs/{waiting['id']}?wait=1")).status_code != status:
            pass

    async def poll():
        with suppress(AssertionError):  # `until` had the last slot at that moment.
            return await ann.get(running, wait=3600)
        return await poll()

    async with world.serving() as ann, AsyncExitStack() as stack:
        waiting = await ann.run(PAY)
        path = f"/v1/runs/{waiting['id']}/events"
        world.bank.arm("account", "hold_before")
        running = await ann.start("bank.account()")
        await stack.enter_async_context(ann.http.stream("GET", path, headers=ann.headers))
        polling = asyncio.create_task(poll())
        await until(429)
        assert (await ann.request("GET", path)).headers["Retry-After"] == "5"
        assert (await post(ann, SSE)).status_code == 429
        assert len((await ann.json("GET", "/v1/runs"))["items"]) == 2
        assert (await post(ann.named("bo"), SSE)).status_code == 200
        polling.cancel()
        await until(200)
        world.bank.release()


async def test_a_stream_sends_nothing_more_once_its_token_has_expired(world, later):
    async with world.serving() as ann:
        run = await ann.run(PAY)
        short_lived = bearer(ann.tokens.issue(User(id="ann", roles=("customer",)), seconds=300))
        async with ann.http.stream(
            "GET", f"/v1/runs/{run['id']}/events", headers=short_lived
        ) as stream:
            events = read_events(stream)
            while (await anext(events))["event"] != "waiting":
                pass
            later(400)
            await ann.decide(run)
            assert [each async for each in events] == []


async def test_a_large_body_gets_a_problem_document_with_or_without_a_content_length(world):
    largest = b'{"plan": "pass"}'.ljust(MAX_BODY_BYTES)

    async def chunked(body):
        yield body

    async def verify(content):
        return await ann.request("POST", "/v1/plans/verify", JSON, content=content)

    async with world.serving() as ann:
        for frame in (bytes, chunked):
            assert (await verify(frame(largest))).status_code == 200
            refused = await verify(frame(largest + b" "))
            assert refused.headers["Content-Type"] == "application/problem+json"
            assert (refused.status_code, str(MAX_BODY_BYTES) in refused.text) == (413, True)


async def test_brackets_in_text_are_not_nesting(world):
    async with world.serving() as ann:
        assert (await post(ann, intent='\\"' + "[" * 100)).status_code == 202
        for depth, status in ((MAX_DEPTH, 422), (MAX_DEPTH + 1, 413)):
            body = "[" * depth + "]" * depth
            assert (await ann.request("POST", "/v1/runs", JSON, content=body)).status_code == status


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_input_past_each_limit_is_refused_under_a_cap_on_memory(world):
    import resource
    import socket

    from tests.support.restartable_server import RestartableServer

    headroom, chunk = 128 * 2**20, b"x" * 2**20
    with start_blocking_portal() as portal:
        site = RestartableServer(world, portal)
        ann = site.client("ann", "customer")
        try:
            assert ann.run("bank.account()")["outcome"] == "ANSWERED"
            pid = site._process.pid
            kilobytes = Path(f"/proc/{pid}/status").read_text().partition("VmData:")[2].split()[0]
            cap = int(kilobytes) * 1024 + headroom
            resource.prlimit(pid, resource.RLIMIT_DATA, (cap, cap))

            url = httpx2.URL(site.url)
            for opening, each, status in [
                (b"POST /v1/runs HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n", chunk, b"413"),
                (
                    b"POST /v1/runs HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n",
                    b"100000\r\n%s\r\n" % chunk,
                    b"413",
                ),
                (b"GET /v1/me HTTP/1.1\r\nAuthorization: ", chunk, b"431"),
                (b"GET /v1/me HTTP/1.1\r\n", b"a: b\r\n" * 2**18, b"431"),
                (b"GET /v1/runs?tool=", chunk, b"431"),
            ]:
                with socket.create_connection((url.host, url.port), 60) as connection:
                    with suppress(ConnectionError):
                        for part in [opening, *[each] * (headroom // len(chunk) + 32)]:
                            connection.sendall(part)
                    assert connection.recv(12).split()[1] == status, opening

            assert ann.request("POST", "/v1/runs", JSON, content="[" * 200_000).status_code == 413
            too_long = {"intent": INTENT, "plan": "pass\n" * 20_001}
            assert "100000" in ann.request("POST", "/v1/runs", json=too_long).json()["detail"]
            for plan in ("pass\n" * 10_001, f"x = {'[' * 20_000}{']' * 20_000}"):
                assert ann.run(plan)["outcome"] == "PLAN_INVALID"
            assert ann.run('x = "ab"\nfor _ in range(64):\n    x += x')["outcome"] in (
                "PLAN_INVALID",
                "EXECUTION_BLOCKED",
            )
            world.bank.update("ann", memo="x" * 2**21)
            assert "cannot be used" in ann.run("bank.account()")["answer"]
            world.bank.update("ann", memo="")
            assert ann.run("bank.account()")["outcome"] == "ANSWERED"
        finally:
            site.close()


async def test_each_user_has_a_rate_limit(world, stopped_clock):
    world.configuration["limits"] = {"requests_per_minute": 2}
    async with world.serving() as ann:
        responses = [await ann.request("GET", "/v1/me") for _ in range(3)]
        assert (await ann.named("bo").request("GET", "/v1/me")).status_code == 200
    assert [response.status_code for response in responses] == [200, 200, 429]
    assert 1 <= int(responses[-1].headers["Retry-After"]) <= 60
