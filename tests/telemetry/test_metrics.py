import json
import math
import re
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families
from pydantic import SecretStr

from sayso.api.app import create_worker_app
from sayso.contracts.configuration import Configuration
from sayso.store.errors import Unavailable
from sayso.telemetry.metrics import Metrics
from tests.support.scripted_model import Refusal, fenced
from tests.support.world import PAY, listening

pytestmark = pytest.mark.anyio

ROOT = Path(__file__).parents[2]
TOKEN = "a-long-enough-token"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(autouse=True)
def token(world):
    world.settings.metrics_token = SecretStr(TOKEN)


async def exposed(client):
    return (await client.request("GET", "/metrics", BEARER)).raise_for_status().text


async def scrape(client):
    """Returns each metric's non-zero series, keyed by their label values joined with spaces."""
    found = {}
    for family in text_string_to_metric_families(await exposed(client)):
        for sample in family.samples:
            series = found.setdefault(sample.name.removeprefix("sayso_"), {})
            if sample.value:
                series[" ".join(sample.labels.values())] = sample.value
    return found


async def test_a_false_acknowledgement_a_doubt_and_a_refusal_are_each_counted_once(world):
    world.contract("deposit", settle=None)
    world.contract("pay", settle=0)
    world.bank.arm("pay", "lie")
    world.bank.arm("deposit", "lie")
    async with world.serving() as ann:
        untouched = await exposed(ann)
        await ann.decide(await ann.run(PAY))
        doubted = await ann.decide(await ann.run("bank.deposit(cents=5)"), "recheck")
        await ann.decide(doubted, "reject")
        await ann.run(PAY.replace("1200", "99999999"))
        await ann.named("vi", "viewer").run(f"{PAY.splitlines()[0]}\n{PAY}")
        seen = await scrape(ann)
    assert 'sayso_false_acknowledgements_total{tool="bank.pay"} 0.0' in untouched
    assert seen["runs_started_total"] == seen["run_handoffs_count"] == {"": 4}
    assert seen["runs_total"] == dict.fromkeys(
        ("VERIFIED_FAILURE", "UNKNOWN", "EXECUTION_BLOCKED", "AUTHORIZATION_DENIED"), 1
    )
    assert seen["writes_total"] == {"bank.pay FAIL": 1, "bank.deposit UNKNOWN": 1}
    assert seen["false_acknowledgements_total"] == {"bank.pay": 1}
    assert seen["writes_in_doubt_total"] == {"bank.deposit": 1}
    assert seen["gate_refusals_total"] == {"precondition guard": 1, "forbidden authorization": 1}
    assert seen["wait_seconds_count"] == dict.fromkeys(
        ("approve approval", "recheck in_doubt", "reject in_doubt"), 1
    )
    assert sum(seen["tool_calls_total"].values()) == len(world.bank.calls())
    assert seen["failures_total"]["stop false_acknowledgement"] == 1
    assert seen["agent_up"] == {"bank": 1}
    assert seen["http_responses_total"]["/v1/runs 202"] == 4


async def test_user_input_adds_no_series(world):
    async with world.serving() as ann:
        sizes = []
        for name in ("swordfish", "marlin"):
            run = await ann.run(f"bank.{name}()\n{name}.go()", conversation_id=name)
            for path in (f"/{name}", f"/v1/runs/{name}", f"/static/{name}"):
                await ann.request("GET", path)
            text = await exposed(ann)
            assert name not in text and run["id"] not in text
            sizes.append(len(text.splitlines()))
    assert sizes[0] == sizes[1]


@pytest.mark.slow
async def test_models_are_counted_and_a_refusal_that_ends_a_run_is_not_counted_again(world, model):
    too_much = fenced(PAY.replace("1200", "99999999"))
    model.say("planner", fenced("bank.wire()"), too_much, too_much, Refusal(400))
    async with world.serving() as ann:
        await ann.run()
        await ann.run()
        seen = await scrape(ann)
    assert seen["replans_total"] == {"revise": 1, "replan": 1}
    assert seen["gate_refusals_total"] == {"unknown_tool feasibility": 1, "precondition guard": 1}
    assert seen["model_calls_total"] == {
        "openai:planner ok planner": 3,
        "openai:planner error planner": 1,
    }
    assert sorted(seen["model_tokens_total"].values()) == [60, 300]
    assert seen["model_cost_usd_total"] == {"openai:planner planner": pytest.approx(0.006)}


async def test_a_scrape_outlasts_the_database_and_counts_a_request_that_raised(world):
    async def down():
        raise Unavailable("The database is down.")

    async with world.serving() as ann:
        world.service.queued, world.service.queries.get = down, None
        response = await ann.request("GET", "/v1/runs/any", {"Connection": "close"})
        seen = await scrape(ann)
    assert math.isnan(seen["queue_depth"][""])
    assert (response.status_code, seen["http_responses_total"]) == (
        500,
        {"/v1/runs/{run_id} 500": 1},
    )


async def test_a_scrape_needs_the_token_or_the_permission_and_on_a_worker_the_token(world):
    async def statuses(url):
        return [(await ann.http.get(url, headers=each)).status_code for each in callers]

    world.configuration["roles"]["operator"] = ["metrics:read"]
    async with world.serving() as ann:
        garbled = {"Authorization": "Bearer é".encode()}
        callers = [{}, garbled, ann.headers, ann.named("bo", "operator").headers, BEARER]
        assert await statuses("/metrics") == [401, 401, 403, 200, 200]
        assert await statuses("/v1/me") == [401, 401, 200, 200, 401]
        async with listening(create_worker_app(world.service, world.settings)) as worker:
            assert await statuses(f"{worker}/metrics") == [401, 401, 401, 401, 200]


def test_each_metric_is_documented_and_shown_and_each_alert_tested_and_explained():
    exposition = Metrics(Configuration()).exposition().decode()
    metrics = set(re.findall(r"^# TYPE (sayso_\w+)", exposition, re.MULTILINE))
    page = (ROOT / "docs/observability.md").read_text()
    rules, tests = (
        (ROOT / f"grafana/prometheus/{n}.yml").read_text() for n in ("rules", "rules_test")
    )
    panels = json.dumps([json.loads(p.read_text()) for p in ROOT.glob("grafana/dashboards/*.json")])

    def named(text):
        return {re.sub(r"_(bucket|sum|count)$", "", n) for n in re.findall(r"\bsayso_\w+", text)}

    assert named(page) == metrics
    assert named(rules) <= named(panels) == metrics - {"sayso_build_info"}
    groups = yaml.safe_load(rules)["groups"]
    alerts = {rule["alert"] for group in groups for rule in group["rules"] if "alert" in rule}
    assert alerts == set(re.findall(r"Sayso[A-Z]\w+", page))
    assert alerts == set(re.findall(r"Sayso[A-Z]\w+", tests))
