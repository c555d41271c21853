"""Langfuse, through its public API: a run and its model calls as OTLP spans, and then scores."""

import json
import logging
import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import httpx2
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from sayso.core import events as e
from sayso.core.state import RunState
from sayso.privacy.vault import Reach
from sayso.telemetry.destinations import Langfuse
from sayso.telemetry.spans import Attributes, SpanData
from sayso.telemetry.timeline import Interval

log = logging.getLogger(__name__)

BATCH = 32
"""Spans in one request. Prompts make them large."""
TIMEOUT = 10
RETRY_AFTER = (0.5, 2.0)
PASSING = (429, 502, 503, 504)


def observation(
    run: RunState, stretch: Interval, span: SpanData, project: Langfuse
) -> Attributes | None:
    """What Langfuse alone is told of a span. None if it does not get that span."""
    event, end = stretch.opened.event, stretch.closed.event
    if not isinstance(event, e.Started | e.Prompted):
        return None
    facts: Attributes = {
        "langfuse.trace.name": "run",
        "langfuse.environment": project.environment,
        "langfuse.session.id": span.attributes["gen_ai.conversation.id"],
        "langfuse.trace.metadata.run_id": run.id,
    }
    if isinstance(event, e.Started):
        return facts | {"langfuse.observation.type": "span"}
    # A prompt is journaled as the model saw it. More may have been found personal since.
    masked = partial(run.vault.mask, reach=Reach.VIEWERS)
    told = {
        "type": "generation",
        "metadata.role": event.model_role,
        "input": json.dumps([{"role": m.role, "content": masked(m.content)} for m in event.prompt]),
    }
    if isinstance(end, e.Replied):
        told["output"] = json.dumps({"role": "assistant", "content": masked(end.text)})
        told["usage_details"] = json.dumps({"input": end.input_tokens, "output": end.output_tokens})
        if end.cost_usd is not None:
            told["cost_details"] = json.dumps({"total": end.cost_usd})
    return facts | {f"langfuse.observation.{name}": value for name, value in told.items()}


class Exporter(SpanExporter):
    """Not OpenTelemetry's own, which would add the collector's headers and certificates."""

    def __init__(self, project: Langfuse) -> None:
        self._http = httpx2.Client(
            base_url=f"{project.url}/api/public/", auth=project.keys, timeout=TIMEOUT
        )

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        headers = {"Content-Type": "application/x-protobuf", "x-langfuse-ingestion-version": "4"}
        body = encode_spans(spans).SerializeToString()
        taken = self._post("otel/v1/traces", content=body, headers=headers) and all(
            self._post("scores", json=score) for span in spans for score in _scores(span)
        )
        return SpanExportResult.SUCCESS if taken else SpanExportResult.FAILURE

    def shutdown(self) -> None:
        self._http.close()

    def _post(self, path: str, **request: Any) -> bool:
        """Spans and scores have ids, so sending one twice does no harm."""
        for pause in (0, *RETRY_AFTER):
            time.sleep(pause)
            try:
                response = self._http.post(path, **request)
            except httpx2.HTTPError as error:
                cause = type(error).__name__
                continue
            if response.is_success:
                return True
            cause = f"status {response.status_code}"
            if response.status_code not in PASSING:
                break
        log.warning("Langfuse did not take a batch at %s (%s).", path, cause)
        return False


def _scores(span: ReadableSpan) -> Iterator[dict[str, Any]]:
    facts, context = span.attributes or {}, span.context
    if context and "sayso.outcome" in facts:
        for name in ("verdict", "outcome"):
            if value := facts.get(f"sayso.{name}"):
                yield {
                    "id": f"{facts['sayso.run.id']!s}-{name}",
                    "traceId": f"{context.trace_id:032x}",
                    "name": name,
                    "value": value,
                    "dataType": "CATEGORICAL",
                    "environment": facts["langfuse.environment"],
                }
