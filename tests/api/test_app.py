"""The assembled application: problem documents, operation ids, static files and headers."""

import pytest

from sayso.config.settings import Settings
from sayso.store.errors import CommitUncertain
from sayso.store.keys.cipher import new_key
from sayso.store.keys.master_key import save_secrets

pytestmark = pytest.mark.anyio

JSON = {"Content-Type": "application/json"}
BAD_BODIES = [
    (b"{", 422, "JSON"),
    (b"{}", 422, "intent"),
    (b'{"intent": "  "}', 422, "intent"),
    (b'{"intent": "\\ud800"}', 422, "intent"),
    (b'{"intent": "x", "mode": "fast"}', 422, "dry_run"),
    (b'{"intent": "x", "plans": ""}', 422, "plans"),
    (b'{"intent": "x", "goal": {"limits": {"calls": 1}}}', 422, "tool_calls"),
    (b'{"intent": "x", "goal": {"limits": {"seconds": NaN}}}', 422, "seconds"),
    (b'{"intent": "%s"}' % (b"x" * 4001), 422, "4000"),
    (b"[" * 100_000, 413, "nested 32"),
    (b" " * 300_000, 413, "bytes"),
]


async def test_bad_input_gets_a_problem_that_names_the_cause(world):
    async with world.serving() as ann:
        for body, status, cause in BAD_BODIES:
            response = await ann.request("POST", "/v1/runs", JSON, content=body)
            assert response.headers["Content-Type"] == "application/problem+json", body[:60]
            assert response.status_code == response.json()["status"] == status, body[:60]
            assert cause in response.json()["detail"], body[:60]


async def test_a_connection_that_breaks_during_a_commit_is_a_503(world):
    async def broken(*_):
        raise CommitUncertain("The connection broke.")

    async with world.serving() as ann:
        world.deps.journals.start = broken
        response = await ann.request("POST", "/v1/runs", json={"intent": "hello"})
    assert (response.status_code, response.headers["Retry-After"]) == (503, "5")


async def test_operations_keep_the_names_that_generated_clients_call_them_by(world):
    async with world.serving() as ann:
        paths = (await ann.json("GET", "/openapi.json"))["paths"].values()
    names = [operation["operationId"] for methods in paths for operation in methods.values()]
    assert len(set(names)) == len(names)
    assert set(names) >= {
        *("start_run", "list_runs", "get_run", "get_events", "decide_run", "cancel_run"),
        *("undo_run", "verify_plan", "show_prompt", "get_me", "erase_my_data", "list_approvals"),
        *("list_conversations", "list_agents", "list_examples", "check_alive", "check_ready"),
        *("get_session", "sign_in", "sign_out", "make_sign_in_link", "get_protected_resource"),
        *("get_sign_in_options", "begin_oidc_sign_in", "finish_oidc_sign_in"),
    }


async def test_tokens_follow_a_master_key_that_changes_while_serving(world):
    async with world.serving() as ann:
        save_secrets(world.settings.data_dir / "master.key", [new_key()], replace=True)
        assert (await ann.request("GET", "/v1/me")).status_code == 401
        assert (await ann.named("bo", "customer").request("GET", "/v1/me")).status_code == 200


async def test_only_the_log_says_where_the_database_is(world, caplog, monkeypatch):
    async with world.serving() as ann:
        database = world.deps.store.database
        with monkeypatch.context() as patch:
            patch.setattr(database, "_closed", True)
            answers = [await ann.http.get("/readyz"), await ann.request("GET", "/v1/runs")]
    for answer in answers:
        assert (answer.status_code, answer.headers["Retry-After"]) == (503, "5")
        assert database.name not in answer.text
    assert database.name in caplog.text


async def test_the_app_is_served_under_a_strict_policy(world):
    async with world.serving() as ann:
        paths = ("/", "/static/app.js", "/static/none.js", "/static/%2e%2e/app.py", "/v1/me")
        page, script, *refused = responses = [await ann.http.get(path) for path in paths]
        again = await ann.http.get(paths[1], headers={"If-None-Match": script.headers["ETag"]})
    assert "<title>Sayso</title>" in page.text
    assert script.headers["Content-Type"].startswith("text/javascript")
    assert [each.status_code for each in (*refused, again)] == [404, 404, 401, 304]
    assert [each.headers["Cache-Control"] for each in (page, again)] == ["no-cache"] * 2
    assert refused[-1].headers["Cache-Control"] == "no-store"
    for response in responses:
        policy = response.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy
        assert response.headers["X-Content-Type-Options"] == "nosniff"


async def test_cors_allows_only_the_configured_origins(world):
    async def allowed(origin):
        options = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        preflight = await ann.http.options("/v1/runs", headers=options)
        actual = await ann.request("GET", "/v1/me", {"Origin": origin})
        assert "Access-Control-Allow-Credentials" not in actual.headers
        return [each.headers.get("Access-Control-Allow-Origin") for each in (preflight, actual)]

    async with world.serving() as ann:
        assert await allowed("https://app.test") == [None, None]
    world.settings = Settings(**dict(world.settings) | {"cors_origins": "https://app.test/"})
    async with world.serving() as ann:
        assert await allowed("https://app.test") == ["https://app.test"] * 2
        assert await allowed("https://app.test.other.test") == [None, None]


async def test_a_link_that_another_origins_page_asks_for_leads_to_sayso(world):
    world.configuration["roles"]["root"] = ["*"]
    world.settings.cors_origins = ("https://app.test",)
    options = {"headers": {"Origin": "https://app.test"}, "json": {"user": "bo", "roles": []}}
    async with world.serving("root") as ann:
        link = await ann.json("POST", "/v1/sign-in-links", **options)
    assert link["url"].startswith(f"{ann.http.base_url}/#/sign-in/")
