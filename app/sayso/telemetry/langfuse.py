"""Exports runs and model calls to Langfuse as OTLP spans, and verdicts and outcomes as scores."""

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

from sayso.backoff import backoff
from sayso.core import events as e
from sayso.core.state import RunState
from sayso.privacy.vault import Reach
from sayso.telemetry.destinations import LangfuseProject
from sayso.telemetry.spans import Attributes, SpanData
from sayso.telemetry.timeline import Interval

log = logging.getLogger(__name__)

MAX_SPANS_PER_REQUEST = 32  # Prompts make spans large.
TIMEOUT_SECONDS = 10
MAX_RETRIES, FIRST_RETRY_SECONDS = 2, 0.5
TRANSIENT_STATUSES = (429, 502, 503, 504)


def observation_attributes(
    run: RunState, interval: Interval, span: SpanData, project: LangfuseProject
) -> Attributes | None:
    """Returns the attributes that only Langfuse gets, or None if it does not get this span."""
    event, end = interval.opened.event, interval.closed.event
    if not isinstance(event, e.Started | e.Prompted):
        return None
    attributes: Attributes = {
        "langfuse.trace.name": "run",
        "langfuse.environment": project.environment,
        "langfuse.session.id": span.attributes["gen_ai.conversation.id"],
        "langfuse.trace.metadata.run_id": run.id,
    }
    if isinstance(event, e.Started):
        return attributes | {"langfuse.observation.type": "span"}
    # The journal has the prompt as the model saw it. More personal values may be known by now.
    masked = partial(run.vault.mask, reach=Reach.VIEWERS)
    details = {
        "type": "generation",
        "metadata.role": event.model_role,
        "input": json.dumps([{"role": m.role, "content": masked(m.content)} for m in event.prompt]),
    }
    if isinstance(end, e.Replied):
        details["output"] = json.dumps({"role": "assistant", "content": masked(end.text)})
        usage = {"input": end.input_tokens, "output": end.output_tokens}
        details["usage_details"] = json.dumps(usage)
        if end.cost_usd is not None:
            details["cost_details"] = json.dumps({"total": end.cost_usd})
    return attributes | {f"langfuse.observation.{name}": value for name, value in details.items()}


class LangfuseExporter(SpanExporter):
    """OpenTelemetry's own exporter would add the OTLP collector's headers and certificates."""

    def __init__(self, project: LangfuseProject) -> None:
        self._http = httpx2.Client(
            base_url=f"{project.url}/api/public/", auth=project.keys, timeout=TIMEOUT_SECONDS
        )

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        headers = {"Content-Type": "application/x-protobuf", "x-langfuse-ingestion-version": "4"}
        body = encode_spans(spans).SerializeToString()
        accepted = self._post("otel/v1/traces", content=body, headers=headers) and all(
            self._post("scores", json=score) for span in spans for score in _scores(span)
        )
        return SpanExportResult.SUCCESS if accepted else SpanExportResult.FAILURE

    def shutdown(self) -> None:
        self._http.close()

    def _post(self, path: str, **request: Any) -> bool:
        """Retrying is safe, since spans and scores have ids."""
        for attempt in range(1 + MAX_RETRIES):
            if attempt:  # Each wait is four times the one before.
                time.sleep(backoff(2 * (attempt - 1), FIRST_RETRY_SECONDS))
            try:
                response = self._http.post(path, **request)
            except httpx2.HTTPError as error:
                cause = type(error).__name__
                continue
            if response.is_success:
                return True
            cause = f"status {response.status_code}"
            if response.status_code not in TRANSIENT_STATUSES:
                break
        log.warning("Langfuse did not take a batch at %s (%s).", path, cause)
        return False


def _scores(span: ReadableSpan) -> Iterator[dict[str, Any]]:
    attributes, context = span.attributes or {}, span.context
    if context and "sayso.outcome" in attributes:
        for name in ("verdict", "outcome"):
            if value := attributes.get(f"sayso.{name}"):
                yield {
                    "id": f"{attributes['sayso.run.id']!s}-{name}",
                    "traceId": f"{context.trace_id:032x}",
                    "name": name,
                    "value": value,
                    "dataType": "CATEGORICAL",
                    "environment": attributes["langfuse.environment"],
                }
