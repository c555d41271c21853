import json

import pytest
import yaml

from sayso.agents.openapi import parsing
from sayso.agents.openapi.document import OpenApiDocument
from sayso.agents.openapi.errors import BadDocument
from tests.support.recording_service import document

PLAIN = document({"/café": {"get": {"responses": {"200": {"description": "£"}}}}})
BOMB = "openapi: 3.0.0\npaths: {}\na0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
REMOTE = {"properties": {"example": {"$ref": "https://other.invalid/a.json#/A"}}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_json_and_yaml_give_the_same_document_however_they_were_saved(encoding, line_end):
    for text in (
        json.dumps(PLAIN, indent=1, ensure_ascii=False),
        yaml.dump(PLAIN, allow_unicode=True),
    ):
        assert OpenApiDocument(text.replace("\n", line_end).encode(encoding)).root == PLAIN


def test_yaml_keeps_words_dates_and_keys_as_text_and_merges_anchors():
    text = "a: &a {200: [no, 2026-01-02, 12:30, 007, 1.5, '3', true, ~]}\nb: {<<: *a, c: 1}"
    members = ["no", "2026-01-02", "12:30", "007", 1.5, "3", True, None]
    assert parsing.parse(text.encode())["b"] == {"200": members, "c": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("```yaml\nopenapi: 3.1.0\n```", "Markdown fence"),
        ("a: 1", "no `openapi` or `swagger` key"),
        ('{"openapi": "3.0.0",\n "paths": {', "line 2, column 12: this is not valid JSON"),
        ("openapi: 3.0.0\npaths:\n\t/a: 1", "line 3: this is not valid YAML: a tab"),
        ("<!DOCTYPE html><title>Swagger UI</title>", "this is a web page"),
        ("swagger: '1.2'\npaths: {}", "its version is 1.2"),
        ("openapi: 3.1.0\npaths: []", "#/paths: this must be a mapping"),
        ("openapi: 3.1.0\npaths: &a {x: *a}", "line 2: no anchor"),
        (b"openapi: 3.1.0\ninfo: caf\xe9", "line 2: this is not UTF-8"),
        (BOMB, "line 10: with its aliases written out, it holds more than 2,000,000"),
        ("a: " + "[" * 101 + "]" * 101, "line 1: values nest more than 100 deep"),
        ('{"a":' * 100_000, "values nest more than 100 deep"),
        ('{"openapi":"3.0","paths":{},"a":' + "[" * 200 + "]" * 200 + "}", "#/a/0/0.*100 deep"),
        (
            json.dumps(document({}, a=REMOTE)),
            "#/a/properties/example: .*other.invalid.*another host",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_document_is_refused_with_the_place_and_the_cause(content, message):
    with pytest.raises(BadDocument, match=message):
        OpenApiDocument(content if isinstance(content, bytes) else content.encode())


def test_a_document_over_the_size_limit_is_refused():
    with pytest.raises(BadDocument, match="32 MiB"):
        OpenApiDocument(bytes(parsing.MAX_BYTES + 1))


def test_a_link_in_an_example_is_no_reference():
    content = document({}, a={"example": {"$ref": "https://other.invalid/users/1"}})
    assert OpenApiDocument(json.dumps(content).encode()).root == content


def test_an_operation_without_an_id_of_its_own_is_named_by_its_method_and_path():
    paths = {
        "/orders/{id}": {"get": {}, "put": {"operationId": "save"}, "summary": "An order"},
        "/orders/{id}/": {"get": {}},
        "/items": {"put": {"operationId": "save"}, "get": {"operationId": "items/list"}},
    }
    named = OpenApiDocument(json.dumps(document(paths)).encode()).operations
    assert {name: str(each) for name, each in named.items()} == {
        "get_orders_by_id": "GET /orders/{id}",
        "put_orders_by_id": "PUT /orders/{id}",
        "get_orders_by_id_2": "GET /orders/{id}/",
        "put_items": "PUT /items",
        "items/list": "GET /items",
    }
