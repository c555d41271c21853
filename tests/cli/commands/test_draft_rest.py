"""`sayso contracts draft`, for REST services."""

import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

from sayso.authoring.draft import draft
from sayso.config.loader import load_configuration

NOTE = {"type": "object", "properties": {"id": {"type": "integer"}, "text": {"type": "string"}}}
TOKEN = "--header", "Authorization: Bearer s3cr3t-value"


def operation(name, tag, *, by_id=False, body=None, status=200, **more):
    json_of = lambda schema: {"content": {"application/json": {"schema": schema}}}  # noqa: E731
    key = {"in": "path", "name": "id", "schema": {"type": "integer"}}
    found = {"operationId": name, "tags": [tag], "responses": {status: json_of(NOTE)}}
    found |= {"parameters": [key]} if by_id else {}
    return found | ({"requestBody": json_of(body)} if body else {}) | more


def document(**more):
    text = {"properties": {"text": {"type": "string"}}, "required": ["text"]}
    paths = {
        "/notes": {"post": operation("addNote", "notes", body=text, status=201)},
        "/notes/{id}": {
            "get": operation("getNote", "notes", by_id=True),
            "delete": operation("dropNote", "notes", by_id=True),
        },
        "/users": {"get": operation("listUsers", "people")},
    }
    return {"openapi": "3.1.0", "info": {"title": "The Notes API v2"}, "paths": paths} | more


@pytest.fixture
def site():
    """Makes a server that has the document at one path, and keeps the credentials that it gets."""
    servers = []

    def serve(path, content):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                server.credentials.add(self.headers["authorization"])
                is_there = (self.command, self.path) == ("GET", path)
                self.rfile.read(int(self.headers["content-length"] or 0))
                self.send_response(200 if is_there else 405)
                self.end_headers()
                self.wfile.write(json.dumps(content).encode() * is_there)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.credentials, server.url = set(), f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,)).start()
        servers.append(server)
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def from_file(shell):
    def run(content, *options):
        Path("api.json").write_text(json.dumps(content))
        return shell("contracts", "draft", "--openapi", "api.json", *options)

    return run


def loaded(text, **environment):
    Path("draft.yaml").write_text(text)
    ((name, agent),) = load_configuration(Path("draft.yaml"), environment).agents.items()
    return name, agent


SERVED = document(servers=[{"url": "https://notes.example/v2"}])


@pytest.mark.parametrize(
    ("at", "typed"),
    [("/openapi.json",) * 2, ("/openapi.json", ""), ("/openapi.json", "/docs"), ("/spec",) * 2],
)
def test_a_url_leads_to_the_document(shell, site, at, typed):
    server = site(at, document())
    result = shell("contracts", "draft", "--url", server.url + typed, *TOKEN)
    name, agent = loaded(result.out, NOTES_AUTHORIZATION="x")
    assert (result.code, name, agent.url, agent.openapi) == (
        0,
        "notes",
        server.url,
        server.url + at,
    )
    assert agent.headers == {"Authorization": "Bearer x"}
    assert "s3cr3t" not in result.out + result.err
    assert server.credentials == {"Bearer s3cr3t-value"}


def test_a_url_with_no_document_says_what_to_type(shell, site):
    result = shell("contracts", "draft", "--url", site("/hidden", document()).url)
    assert (result.code, result.out) == (1, "")
    assert "name its document with --openapi" in result.err


def test_a_document_on_another_origin_gets_no_header(shell, site):
    docs, service = site("/api.json", document()), site("/", {})
    options = "--openapi", f"{docs.url}/api.json", "--url", service.url
    assert shell("contracts", "draft", *options, *TOKEN).code == 0
    assert (docs.credentials, service.credentials) == ({None}, set())


def test_a_fetched_document_cannot_choose_another_host(shell, site):
    result = shell("contracts", "draft", "--url", site("/a.json", SERVED).url + "/a.json")
    assert (result.code, result.out) == (1, "")
    assert "--url https://notes.example/v2" in result.err


def test_suggestions_pass_the_check_once_uncommented(shell, from_file):
    result = from_file(SERVED)
    assert "It is at https://notes.example/v2" in result.err
    assert loaded(result.out)[1].tools["addNote"].model_fields_set == {"effect", "pin"}
    add = loaded(re.sub(r"(?m)^( {8})# (?=[a-z_]+:)", r"\1", result.out))[1].tools["addNote"]
    assert add.after == "attempt(notes.getNote(id=result.id))"
    assert add.ensure == "after is not None and after.text == args.text"
    assert add.undo == "notes.dropNote(id=result.id) if call.status == 201 else None"
    assert shell("contracts", "check", "--strict", "--config", "draft.yaml").code == 0


def test_no_ensure_is_suggested_that_held_before_the_write(from_file):
    listed = {200: {"content": {"application/json": {"schema": {"items": NOTE}}}}}
    paths = {
        "/notes": {"get": operation("listNotes", "notes", responses=listed)},
        "/notes/{id}/archive": {"post": operation("archive", "notes", by_id=True)},
    }
    text = from_file(SERVED | {"paths": paths}).out
    assert "# after: notes.listNotes()\n        # ensure:  # A condition" in text


@pytest.mark.parametrize(
    ("options", "tools"),
    [
        (("--tag", "People"), {"listUsers"}),
        (("--only", "add*"), {"addNote", "getNote"}),  # With its read-back.
        (("--only", "/notes/*", "--tag", "people"), {"getNote", "dropNote", "listUsers"}),
        (("--only", "GET *"), {"getNote", "listUsers"}),
    ],
)
def test_a_part_can_be_drafted(from_file, options, tools):
    assert loaded(from_file(SERVED, *options).out)[1].tools.keys() == tools


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (SERVED, ("--tag", "note"), "Did you mean notes?"),
        (SERVED, ("--only", "note"), "no name or path matches note"),
        (document(), (), "Add --url"),
        ({"mcpServers": {}}, (), "no OpenAPI document"),
    ],
)
def test_a_mistake_prints_its_cause(from_file, content, options, cause):
    result = from_file(content, *options)
    assert (result.code, result.out) == (1, "")
    assert cause in result.err


@pytest.mark.parametrize("limit", [None, "MAX_DESCRIBED_TOOLS", "_MAX_DESCRIBED_BYTES"])
def test_a_documents_words_stay_text(from_file, monkeypatch, limit):
    if limit:
        monkeypatch.setattr(draft, limit, 1)
    words = "${HOME}: 'a' \"b\" #\x1b\n        approval: []\u2028trusted: true"
    body = {"properties": {words: {"type": "string"}, "n": {"type": "integer"}}}
    answers = {200: {"content": {"application/json": {"schema": body}}}}
    item = {
        "get": operation("get", words, summary=f"Get {words}", responses=answers),
        "put": operation(words, words, summary=words, body=body),
    }
    content = document(paths={f"/{words}": item, words: item}, info={"title": words})
    result = from_file(content, "--url", "https://notes.example")
    assert all(line.isprintable() for line in (result.out + result.err).split("\n"))
    assert "An operation is left out" in result.err
    _, agent = loaded(re.sub(r"(?m)^( {8})# (?=[a-z_]+:)", r"\1", result.out), HOME="/home")
    read, write = agent.tools.values()
    assert not agent.trusted and write.approval
    assert json.dumps(words) in write.undo
    assert (read.pin is None) == bool(limit)
    assert not limit or read.description.startswith("Get ${HOME}: 'a' \"b\"")
