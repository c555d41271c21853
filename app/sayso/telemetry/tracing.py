"""Sends spans from background threads. It is imported, with the SDK, only when configured.

We set no global tracer provider, since FastAPI and the MCP SDK would then add their own spans,
which quote exceptions.
"""

import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import version

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags
from prometheus_client import Counter

from sayso.core.state import RunState
from sayso.telemetry import langfuse
from sayso.telemetry.context import context_with, parse_traceparent
from sayso.telemetry.destinations import LangfuseProject, Misconfigured
from sayso.telemetry.spans import SpanData, SpanDescriber, span_id
from sayso.telemetry.timeline import Interval

SHUTDOWN_SECONDS = 3.0  # How many seconds shutdown waits for queued spans.


class Tracing:
    def __init__(
        self,
        describer: SpanDescriber,
        otlp: bool,
        project: LangfuseProject | None,
        failures: Counter,
    ) -> None:
        self.describer, self._project = describer, project
        self._scope = InstrumentationScope("sayso", version("sayso"))
        ours: dict[str, str | int] = {
            "service.name": "sayso",
            "service.version": version("sayso"),
            "process.pid": os.getpid(),
        }
        self._resource = Resource.create(ours).merge(OTELResourceDetector().detect())
        self._otlp = self._langfuse = None
        try:
            self._sampler = TracerProvider(resource=self._resource, shutdown_on_exit=False).sampler
            if otlp:
                counted = _CountingExporter(OTLPSpanExporter(), failures.labels("otlp").inc)
                self._otlp = BatchSpanProcessor(counted)
            if project:
                counted = _CountingExporter(
                    langfuse.LangfuseExporter(project), failures.labels("langfuse").inc
                )
                self._langfuse = BatchSpanProcessor(
                    counted, 2048, None, langfuse.MAX_SPANS_PER_REQUEST
                )
        except ValueError as error:
            raise Misconfigured(f"An OTEL_* variable cannot be used: {error}") from None

    def context_of(self, run: RunState, seq: int) -> SpanContext | None:
        """Returns the span for a server to continue, or None without an OTLP collector."""
        return _context(run, seq, sampled=self._is_sampled(run)) if self._otlp else None

    def send(self, run: RunState, intervals: Sequence[Interval]) -> None:
        shared, sampled = self.describer.shared(run), self._otlp and self._is_sampled(run)
        for interval in intervals:
            parent = _context(run, interval.parent_seq) if interval.parent_seq else None
            where = {"sayso.seq": interval.opened.seq, "sayso.end_seq": interval.closed.seq}
            for span in self.describer.spans(run, interval):
                span.attributes |= shared | where
                if self._otlp and sampled:
                    otlp_parent = parent or parse_traceparent(run.start.traceparent)
                    self._otlp.on_end(self._readable(run, interval, span, otlp_parent))
                extra = self._project and langfuse.observation_attributes(
                    run, interval, span, self._project
                )
                if self._langfuse and extra:
                    observed = replace(span, attributes=span.attributes | extra)
                    self._langfuse.on_end(self._readable(run, interval, observed, parent))

    def close(self) -> None:
        """Shuts down with a deadline. The SDK would wait 30 seconds for a dead collector."""
        queues = filter(None, (self._otlp, self._langfuse))
        closing = [threading.Thread(target=queue.shutdown, daemon=True) for queue in queues]
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        for thread in closing:
            thread.start()
        for thread in closing:
            thread.join(deadline - time.monotonic())

    def _is_sampled(self, run: RunState) -> bool:
        """The decision depends only on the run's first event, so all workers agree."""
        caller, trace_id = (
            context_with(parse_traceparent(run.start.traceparent)),
            int(run.start.trace_id, 16),
        )
        decision = self._sampler.should_sample(caller, trace_id, "run").decision
        return decision is Decision.RECORD_AND_SAMPLE

    def _readable(
        self, run: RunState, interval: Interval, span: SpanData, parent: SpanContext | None
    ) -> ReadableSpan:
        """Builds the span directly. A tracer would choose its id, and must see it begin and end."""
        attributes = span.attributes | {"error.type": span.error}
        return ReadableSpan(
            span.name,
            _context(run, interval.opened.seq, span.part),
            parent,
            self._resource,
            {name: value for name, value in attributes.items() if value is not None},
            kind=SpanKind.CLIENT if span.is_client else SpanKind.INTERNAL,
            status=Status(StatusCode.ERROR if span.error else StatusCode.UNSET),
            start_time=int(interval.began * 1e9),
            end_time=int(interval.closed.at * 1e9),
            instrumentation_scope=self._scope,
        )


def _context(run: RunState, seq: int, part: str = "", *, sampled: bool = True) -> SpanContext:
    flags = TraceFlags(TraceFlags.SAMPLED if sampled else TraceFlags.DEFAULT)
    return SpanContext(int(run.start.trace_id, 16), span_id(run.id, seq, part), False, flags)


class _CountingExporter(SpanExporter):
    def __init__(self, exporter: SpanExporter, failed: Callable[[], None]) -> None:
        self._exporter, self._failed = exporter, failed

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = self._exporter.export(spans)
        if result is not SpanExportResult.SUCCESS:
            self._failed()
        return result

    def shutdown(self) -> None:
        self._exporter.shutdown()
