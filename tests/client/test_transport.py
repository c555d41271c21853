"""The client against scripted responses that a real server cannot be made to give on demand."""

import itertools
import threading
from types import SimpleNamespace

import httpx2
import pytest

from sayso.client import AsyncClient, Client, Problem, Unreachable

ME = {"id": "ann", "roles": [], "permissions": []}


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """Time passes only in the client's pauses."""
    sleeps = []

    async def sleep(seconds):
        sleeps.append(seconds)

    clock = SimpleNamespace(monotonic=lambda: sum(sleeps), time=lambda: 0)
    monkeypatch.setattr("sayso.client.transport.asyncio", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr("sayso.client.transport.time", clock)
    return sleeps


def scripted_client(*answers, token="t"):
    """Returns a client that gets these responses, the last repeatedly, and its request log."""
    script, requests = itertools.chain(answers, itertools.repeat(answers[-1])), []

    def answer(request):
        requests.append(SimpleNamespace(url=request.url, headers=request.headers.copy()))
        if isinstance(given := next(script), Exception):
            raise given
        return given

    return Client("http://sayso.test", token, transport=httpx2.MockTransport(answer)), requests


def ok(body):
    return httpx2.Response(200, json=body)


def problem(status, retry_after=""):
    headers = {"Content-Type": "application/problem+json", "Retry-After": retry_after}
    return httpx2.Response(status, json={"detail": "Not now."}, headers=headers)


def stream(text):
    return httpx2.Response(200, text=text, headers={"Content-Type": "text/event-stream"})


@pytest.mark.parametrize("retry_after", ["7", "Thu, 01 Jan 1970 00:00:07 GMT"])
def test_it_obeys_retry_after(pauses, retry_after):
    sayso, _ = scripted_client(problem(429, retry_after), problem(503, "soon"), ok(ME))
    assert sayso.me().id == "ann"
    assert pauses[0] == 7
    assert 0 < pauses[1] < 1


@pytest.mark.parametrize(
    ("status", "retry_after", "attempts"),
    [(422, "1", 1), (500, "1", 1), (429, "61", 1), (429, "1", 4)],
)
def test_a_refusal_is_raised_when_retrying_cannot_help(status, retry_after, attempts):
    sayso, requests = scripted_client(problem(status, retry_after))
    with pytest.raises(Problem, match="Not now") as refused:
        sayso.me()
    assert (refused.value.status, refused.value.retry_after) == (status, float(retry_after))
    assert len(requests) == attempts


def test_giving_up_hands_back_the_key_of_every_attempt(pauses):
    sayso, requests = scripted_client(httpx2.ReadError("dropped"), httpx2.ConnectError("refused"))
    with pytest.raises(Unreachable, match="refused") as lost:
        sayso.start("pay")
    assert {each.headers["Idempotency-Key"] for each in requests} == {lost.value.idempotency_key}
    assert 58 <= sum(pauses) <= 60


@pytest.mark.parametrize("answer", [httpx2.ConnectError("refused"), ok([]), httpx2.Response(404)])
@pytest.mark.parametrize("ask", [lambda c: c.start("pay"), lambda c: list(c.events("run_1"))])
def test_a_wrong_address_raises_at_once(pauses, answer, ask):
    with pytest.raises(Unreachable, match=r"http://sayso\.test"):
        ask(scripted_client(answer)[0])
    assert pauses == []


def test_a_stream_survives_unknown_events_an_outage_and_a_new_token():
    tokens = (f"t{n}" for n in itertools.count())
    sayso, requests = scripted_client(
        stream('retry: 5\n\nid: 1\nevent: omen\ndata: {"new": 1}\n\nevent: tick\ndata: x\n\n'),
        httpx2.ConnectError("refused"),
        httpx2.Response(502),
        stream("id: 1\nevent: omen\ndata: {}\n\nid: 2\nevent: complete\ndata: {}\n\n"),
        token=tokens.__next__,
    )
    seen = [(event.id, event.event, event.data) for event in sayso.events("run_1")]
    assert seen == [(1, "omen", {"new": 1}), (2, "complete", {})]
    assert [each.headers["Last-Event-ID"] for each in requests] == ["0", "1", "1", "1"]
    assert requests[-1].headers["Authorization"] == "Bearer t3"


def test_a_stream_that_makes_no_progress_raises():
    with pytest.raises(Unreachable, match="Lost the server"):
        list(scripted_client(stream(""))[0].events("run_1"))


def test_pages_are_followed_and_new_fields_kept():
    item = {"id": "c", "title": None, "runs": 1, "updated_at": "2030-01-01T00:00:00Z", "pinned": 1}
    sayso, requests = scripted_client(
        ok({"items": [item], "next": "a&b", "total": 2}), ok({"items": [item], "next": None})
    )
    assert [each.pinned for each in sayso.conversations()] == [1, 1]
    assert requests[1].url.params["cursor"] == "a&b"


def test_bad_settings_are_named_and_nothing_is_sent():
    with pytest.raises(ValueError, match="HOST:PORT"):
        Client("sayso.test:8000", "t")
    sayso, requests = scripted_client(ok(ME), token="a\r\nb")
    with pytest.raises(ValueError, match="no token"):
        sayso.me()
    with pytest.raises(ValueError, match="idempotency key"):
        sayso.start("pay", idempotency_key="")
    assert requests == []


def test_the_blocking_client_has_every_method_and_leaves_no_thread():
    assert {name for name in vars(AsyncClient) if name[0] != "_"} <= set(vars(Client))
    before = set(threading.enumerate())
    with scripted_client(ok(ME))[0] as sayso:
        assert sayso.me().id == "ann"
    assert set(threading.enumerate()) <= before
    sayso.close()
    with pytest.raises(RuntimeError, match="closed"):
        sayso.me()
