import pytest

from sayso.store.errors import Unsure
from sayso.store.keys.cipher import new_key
from sayso.store.keys.master_key import save_secrets

pytestmark = pytest.mark.anyio

JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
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
    ],
    ids=lambda value: str(value)[:40],
)
async def test_bad_input_gets_a_problem_that_names_the_cause(world, body, status, cause):
    async with world.serving() as ann:
        response = await ann.request("POST", "/v1/runs", JSON, content=body)
    assert response.headers["Content-Type"] == "application/problem+json"
    assert response.status_code == response.json()["status"] == status
    assert cause in response.json()["detail"]


async def test_a_connection_that_breaks_during_a_commit_is_a_503(world):
    async def broken(*_):
        raise Unsure("The connection broke.")

    async with world.serving() as ann:
        world.service.deps.journals.start = broken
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


async def test_each_user_has_a_rate(world, stopped_clock):
    world.configuration["limits"] = {"requests_per_minute": 2}
    async with world.serving() as ann:
        responses = [await ann.request("GET", "/v1/me") for _ in range(3)]
        assert (await ann.named("bo").request("GET", "/v1/me")).status_code == 200
    assert [response.status_code for response in responses] == [200, 200, 429]
    assert 1 <= int(responses[-1].headers["Retry-After"]) <= 60


async def test_agents_and_health(world):
    gone = {"command": ["false"], "tools": {"look": {"effect": "read"}}}
    world.configuration["agents"] = {"gone": gone}
    async with world.serving("viewer") as ann:
        agents = {each["name"]: each for each in (await ann.json("GET", "/v1/agents"))["items"]}
        assert (await ann.http.get("/healthz")).json() == {"status": "ok"}
        assert (await ann.http.get("/readyz")).json() == {"status": "degraded"}
    assert (agents["bank"]["up"], agents["gone"]["up"]) == (True, False)
    assert [tool["name"] for tool in agents["bank"]["tools"] if tool["allowed"]] == ["bank.account"]


async def test_tokens_follow_a_master_key_that_changes_while_serving(world):
    async with world.serving() as ann:
        save_secrets(world.settings.data_dir / "master.key", [new_key()], replace=True)
        assert (await ann.request("GET", "/v1/me")).status_code == 401
        assert (await ann.named("bo", "customer").request("GET", "/v1/me")).status_code == 200


async def test_only_the_log_says_where_the_database_is(world, caplog, monkeypatch):
    async with world.serving() as ann:
        database = world.service.deps.store.database
        with monkeypatch.context() as patch:
            patch.setattr(database, "_closed", True)
            answers = [await ann.http.get("/readyz"), await ann.request("GET", "/v1/runs")]
    for answer in answers:
        assert (answer.status_code, answer.headers["Retry-After"]) == (503, "5")
        assert database.name not in answer.text
    assert database.name in caplog.text
