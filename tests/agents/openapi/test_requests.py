import json
from email import message_from_bytes
from urllib.parse import unquote

import pytest

from tests.support.recording_service import document

pytestmark = pytest.mark.anyio

LIST, OBJECT = ["a", "b c"], {"r": 1, "g": True}


def taking(place, path="/t", method="get", **stated):
    operation = {"operationId": "op", "parameters": [{"in": place, "name": "v"} | stated]}
    version = {"swagger": "2.0"} if "collectionFormat" in stated else {}
    return document({path: {method: operation}}, **version)


def sending(media_type, schema, **media):
    body = {"content": {media_type: {"schema": schema} | media}}
    return document({"/t": {"post": {"operationId": "op", "requestBody": body}}})


async def sent(service, content, args, contract="read", **settings):
    async with service.connected(content, {"op": contract}, **settings) as call:
        reply = await call("op", args)
    assert reply.kind == "ok", reply.text
    return service.requests[-1]


async def refusal(service, content, args, **settings):
    async with service.connected(content, {"op": "write"}, **settings) as call:
        reply = await call("op", args)
    assert (reply.kind, service.requests) == ("refused", [])
    return reply.text


@pytest.mark.parametrize(
    ("stated", "value", "query"),
    [
        ({}, "a&b=c#d+é\n", "v=a%26b%3Dc%23d%2B%C3%A9%0A"),
        ({}, False, "v=false"),
        ({}, None, ""),
        ({}, LIST, "v=a&v=b%20c"),
        ({}, OBJECT, "r=1&g=true"),
        ({"explode": False}, OBJECT, "v=r,1,g,true"),
        ({"style": "spaceDelimited"}, [1, 2], "v=1%202"),
        ({"style": "pipeDelimited"}, LIST, "v=a%7Cb%20c"),
        ({"style": "deepObject"}, {"a": {"b": [1]}}, "v%5Ba%5D%5Bb%5D%5B0%5D=1"),
        ({"content": {"application/json": {}}}, {"a": 1}, "v=%7B%22a%22%3A1%7D"),
        ({"collectionFormat": "csv"}, LIST, "v=a,b%20c"),
        ({"collectionFormat": "tsv"}, [1, 2], "v=1%092"),
        ({"collectionFormat": "multi"}, [1, 2], "v=1&v=2"),
    ],
)
async def test_query_styles(service, stated, value, query):
    request = await sent(service, taking("query", **stated), {"v": value})
    assert request.target.partition("?")[2] == query


@pytest.mark.parametrize(
    ("stated", "value", "segment"),
    [
        ({}, LIST, "a,b%20c"),
        ({"explode": True}, OBJECT, "r=1,g=true"),
        ({"style": "label", "explode": True}, LIST, ".a.b%20c"),
        ({"style": "matrix"}, OBJECT, ";v=r,1,g,true"),
        ({"style": "matrix", "explode": True}, LIST, ";v=a;v=b%20c"),
        ({"style": "matrix", "explode": True}, OBJECT, ";r=1;g=true"),
    ],
)
async def test_path_styles(service, stated, value, segment):
    request = await sent(service, taking("path", "/t/{v}", **stated), {"v": value})
    assert request.target == f"/t/{segment}"


async def test_a_path_argument_stays_one_segment(service):
    async with service.connected(taking("path", "/t/{v}/x"), {"op": "read"}) as call:
        for value in (
            "a/b",
            "%2e%2e",
            "%2F",
            "a?b=c",
            "a#b",
            "a\r\nb",
            "a;b",
            "a\\b",
            "...",
            "{v}",
        ):
            assert (await call("op", {"v": value})).kind == "ok"
            _, first, segment, last = service.requests[-1].target.split("/")
            assert (first, unquote(segment), last) == ("t", value, "x")
            assert not {"?", "#", ";"} & set(segment)


async def test_a_path_argument_that_a_server_could_resolve_elsewhere_is_refused(service):
    content = taking("path", "/t/{v}", "delete")
    content["paths"] |= {"/t/all": {"delete": {}}, "/t/{v}/notes/{n}": {"delete": {}}}
    async with service.connected(content, {"op": "write"}) as call:
        for value in (
            "",
            ".",
            "..",
            "../x",
            "a/../b",
            "a\\..",
            "/",
            "a/",
            [],
            None,
            "all",
            "1/notes/2",
        ):
            assert (await call("op", {"v": value})).kind == "refused", value
    assert not service.requests


async def test_headers_and_cookies_join_the_configured_ones(service):
    content = taking("cookie")
    content["paths"]["/t"]["get"]["parameters"].append({"in": "header", "name": "X-Tags"})
    contract = {"effect": "read", "bind": {"Idempotency-Key": "call.key"}}
    args = {"v": "a; session=b", "X-Tags": LIST, "Idempotency-Key": "k"}
    settings = {"headers": {"Cookie": "session=s"}, "url": f"{service.url}/v1/?key=k"}
    request = await sent(service, content, args, contract, **settings)
    assert request.target == "/v1/t?key=k"
    assert request.headers["cookie"] == "session=s; v=a%3B%20session%3Db"
    assert (request.headers["x-tags"], request.headers["idempotency-key"]) == ("a,b c", "k")


@pytest.mark.parametrize(
    ("content", "value", "cause"),
    [
        (taking("header"), "a\r\nX-Admin: 1", "line break"),
        (taking("header"), "é", "outside ASCII"),
        (taking("query", explode=False), ["a,b"], "read as two"),
        (taking("query"), {"key": "mine"}, "another parameter"),
        (taking("query", style="deepObject"), {"a][b": 1}, "bracket"),
        (taking("query", method="delete"), [], "is empty"),
        (taking("query"), "x" * 16_000, "longer than 16,000"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_value_that_would_leave_its_place_is_refused(service, content, value, cause):
    assert cause in await refusal(service, content, {"v": value}, url=f"{service.url}?key=k")


async def test_a_json_body_has_just_the_fields_that_were_given(service):
    schema = {"properties": {"a": {"default": 1}, "$b": {}}, "additionalProperties": True}
    content = sending("application/merge-patch+json", schema)
    request = await sent(service, content, {"b": None, "other": ["é"]})
    assert json.loads(request.body) == {"$b": None, "other": ["é"]}
    assert request.headers["content-type"] == "application/merge-patch+json"
    assert (await sent(service, content, {})).body == b"{}"


@pytest.mark.parametrize(
    ("media_type", "body", "expected"),
    [
        ("application/json", {"any": {"thing": 1}}, b'{"any": {"thing": 1}}'),
        ("application/json", [], b"[]"),
        ("text/plain", "é\n", "é\n".encode()),
        ("image/png", {"base64": "AP8="}, b"\0\xff"),
    ],
)
async def test_a_whole_body(service, media_type, body, expected):
    assert (await sent(service, sending(media_type, {}), {"body": body})).body == expected


async def test_a_form(service):
    schema = {"properties": {"a": {}, "b": {}, "c": {}}}
    encoding = {"c": {"style": "deepObject"}}
    content = sending("application/x-www-form-urlencoded", schema, encoding=encoding)
    request = await sent(service, content, {"a": "x&y=z", "b": [1, 2], "c": {"k": "v"}})
    assert request.body == b"a=x%26y%3Dz&b=1&b=2&c%5Bk%5D=v"


async def test_a_multipart_form_with_files(service):
    files = {"type": "array", "items": {"type": "string", "format": "binary"}}
    content = sending("multipart/form-data", {"properties": {"n": {}, "meta": {}, "files": files}})
    image = {"filename": 'a"\r\n.png', "base64": "AP8="}
    request = await sent(service, content, {"n": 1, "meta": {"a": 1}, "files": ["é", image]})
    head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
    parts = message_from_bytes(head + request.body).get_payload()
    assert [(p.get_filename(), p["content-type"], p.get_payload(decode=True)) for p in parts] == [
        (None, None, b"1"),
        (None, "application/json", b'{"a":1}'),
        ("files", "application/octet-stream", "é".encode()),
        ("a%22%0D%0A.png", "image/png", b"\0\xff"),
    ]
