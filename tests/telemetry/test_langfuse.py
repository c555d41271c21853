import base64
import json

import pytest

from tests.support.collector import LANGFUSE
from tests.support.scripted_model import fenced

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

ADDRESS = "ann.lee@example.org"


async def test_a_model_call_is_a_masked_generation_and_the_verdict_a_score(
    world, model, langfuse, collector, monkeypatch
):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-collector-key=hush")
    monkeypatch.setenv("LANGFUSE_TRACING_ENVIRONMENT", "staging")
    model.say(
        "planner", fenced(f"bank.deposit(cents=5)  # {ADDRESS}"), *[fenced('ask("Who?")')] * 2
    )
    async with world.serving() as ann:
        run = await ann.run(intent=f"put in five cents from {ADDRESS}", conversation_id="mine")
        again = await ann.run(intent="and again", conversation_id="mine")
        other = await ann.named("bo", "customer").run(intent="me too", conversation_id="mine")

    spans = langfuse.spans(LANGFUSE)
    generation, root = (span for span in spans if span.trace == run["trace_id"])
    assert (generation.parent, root.parent) == (root.id, "")
    assert generation["langfuse.observation.type"] == "generation"
    assert generation["gen_ai.request.model"] == "planner"
    assert generation.end > generation.start
    details = {
        name: json.loads(generation[f"langfuse.observation.{name}"])
        for name in ("input", "output", "usage_details", "cost_details")
    }
    assert [(m["role"], m["content"]) for m in details["input"]] == model.requests[0].messages
    assert "<EMAIL_ADDRESS_1>" in details["output"]["content"]
    assert details["usage_details"] == {"input": 100, "output": 20}
    assert details["cost_details"] == {"total": pytest.approx(0.002)}
    assert ADDRESS not in langfuse.everything()

    sessions = {span.trace: span["langfuse.session.id"] for span in spans}
    assert sessions[run["trace_id"]] == sessions[again["trace_id"]] != sessions[other["trace_id"]]
    common = {"traceId": run["trace_id"], "dataType": "CATEGORICAL", "environment": "staging"}
    assert langfuse.scores()[:2] == [
        common | {"id": f"{run['id']}-verdict", "name": "verdict", "value": "PASS"},
        common | {"id": f"{run['id']}-outcome", "name": "outcome", "value": "VERIFIED_SUCCESS"},
    ]

    basic = f"Basic {base64.b64encode(b'pk-lf-1:sk-lf-2').decode()}"
    assert {post.headers["authorization"] for post in langfuse.posts} == {basic}
    assert not any("x-collector-key" in post.headers for post in langfuse.posts)
    assert {post.headers["x-collector-key"] for post in collector.posts} == {"hush"}
    assert "five cents" not in collector.everything()
    [chat] = [span for span in collector.spans() if span.id == generation.id]
    assert (chat.name, chat.kind, chat["gen_ai.provider.name"]) == (
        "chat planner",
        "CLIENT",
        "openai",
    )


@pytest.mark.parametrize(("status", "scores", "lost"), [(503, 2, 0), (401, 0, 1)])
async def test_a_transient_fault_is_retried_and_a_refusal_is_counted(
    world, langfuse, monkeypatch, caplog, status, scores, lost
):
    monkeypatch.setattr("sayso.telemetry.langfuse.FIRST_RETRY_SECONDS", 0)
    take, faults = langfuse.take, [status]
    langfuse.take = lambda post: faults.pop() if faults else take(post)
    async with world.serving() as ann:
        await ann.run('answer("Hello.")')
    exposition = world.service.metrics.exposition().decode()
    assert len(langfuse.scores()) == scores
    assert f'sayso_export_failures_total{{destination="langfuse"}} {lost}.0' in exposition
    assert ("(status 401)" in caplog.text) == bool(lost)
