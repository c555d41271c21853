import gzip

import pytest

from tests.support.recording_service import HANG_UP, RecordingService, answer, document

pytestmark = pytest.mark.anyio

RECORD = {"200": {"content": {"application/json": {"schema": {"type": "object"}}}}}
API = document(
    {
        "/t": {
            "get": {"operationId": "get", "responses": RECORD},
            "post": {"operationId": "post", "responses": RECORD},
        },
        "/any": {"get": {"operationId": "any"}},
    }
)
TOOLS = {"get": "read", "post": "write", "any": "read"}
TOKEN = "a-token-of-some-length"
GZIP = {"content_type": "application/json", "content_encoding": "gzip"}


async def replies(service, tool, *answers, calls=None):
    service.answers.extend(answers)
    headers = {"Authorization": f"token {TOKEN}"}
    async with service.connected(API, TOOLS, headers=headers) as call:
        return [await call(tool) for _ in range(calls or len(answers))]


async def test_the_result_is_the_json_body_or_else_the_text(service):
    cases = [
        (answer(200, [1]), [1]),
        (answer(200, b"123", content_type="text/plain"), "123"),
        (answer(200, b"\xa3", content_type="text/csv; charset=latin-1"), "£"),
        (answer(200, b"\xef\xbb\xbf{}", content_type="application/hal+json"), {}),
        (answer(200, b'"\xff\\ud800"', content_type="application/json"), "\ufffd?"),
        (answer(200, gzip.compress(b'{"a": 1}'), **GZIP), {"a": 1}),
        (answer(204), None),
    ]
    found = await replies(service, "any", *(each for each, _ in cases))
    assert [(each.kind, each.structured) for each in found] == [("ok", v) for _, v in cases]


async def test_binary_data_is_described(service):
    [reply] = await replies(service, "any", answer(200, b"\x89PNG\0", content_type="image/png"))
    assert (reply.structured["size"], reply.content[0]["data"]) == (5, "iVBORwA=")


@pytest.mark.parametrize(("tool", "kind"), [("get", "invalid"), ("post", "ok")])
async def test_an_unusable_2xx_fails_a_read_and_acknowledges_a_write(service, tool, kind):
    found = await replies(
        service,
        tool,
        answer(200, b"<html>Sign in</html>", content_type="text/html"),
        answer(200),
        answer(200, "x" * 2**20),
        answer(200, gzip.compress(bytes(2**24), 1), **GZIP),
        answer(200, b"not gzip", **GZIP),
        answer(200, b"[" * 100 + b"]" * 100, content_type="application/json"),
    )
    assert {(each.kind, each.status) for each in found} == {(kind, 200)}


async def test_a_write_is_sent_once_whatever_comes_of_it(service):
    cases = [
        (answer(409), "error"),
        (answer(401), "error"),
        (answer(307, location="/t"), "error"),
        (HANG_UP, "lost"),
        (answer(201, b"{", content_length=9), "lost"),
        (answer(429, retry_after=0), "error"),
        (answer(503), "lost"),
        (answer(408), "lost"),
    ]
    found = await replies(service, "post", *(each for each, _ in cases))
    assert [each.kind for each in found] == [kind for _, kind in cases]
    assert len(service.requests) == len(cases)


async def test_a_write_to_a_closed_port_is_unsent(service):
    async with service.connected(API, TOOLS) as call:
        service.server.close()
        assert (await call("post")).kind == "unsent"


async def test_an_error_has_the_servers_words_without_the_credentials(service):
    problem = answer(403, {"detail": f"{TOKEN} is old"}, content_type="application/problem+json")
    page = answer(404, b"<html><title>Gone</title>...", content_type="text/html")
    found = await replies(service, "get", problem, page, answer(200, {"echo": TOKEN}))
    assert [(each.status, each.text) for each in found] == [
        (403, 'HTTP 403 Forbidden: {"detail": "*** is old"}'),
        (404, "HTTP 404 Not Found: Gone"),
        (200, '{"echo": "***"}'),
    ]


async def test_retry_after_is_seconds_or_a_date_on_the_servers_clock(service):
    now, later = (f"Wed, 21 Oct 2015 07:28:{seconds} GMT" for seconds in ("00", "09"))
    stated = [answer(429, retry_after=each, date=now) for each in (7, later, "soon", -1)]
    found = await replies(service, "get", *stated)
    assert [each.retry_after for each in found] == [7, 9, None, None]


async def test_a_read_follows_redirects_only_within_its_origin(service, tmp_path):
    async with RecordingService(tmp_path).serving() as other:
        away = answer(302, location=f"{other.url}/t")
        [reply] = await replies(service, "get", answer(301, location="/u"), away, calls=1)
    assert (reply.kind, reply.status, other.requests) == ("error", 302, [])
    assert [each.target for each in service.requests] == ["/t", "/u"]
    assert TOKEN in service.requests[1].headers["authorization"]


async def test_a_cookie_from_one_call_does_not_reach_the_next(service):
    await replies(service, "get", answer(200, {}, set_cookie="user=ann"), calls=2)
    assert "cookie" not in service.requests[1].headers


async def test_one_operations_500s_do_not_open_the_breaker(service):
    found = await replies(service, "get", *[answer(500)] * 6, calls=7)
    assert found[-1].kind == "ok"
