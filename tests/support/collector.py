"""An OTLP collector and a Langfuse on a loopback port, which record what they are sent.

with collecting() as collector:
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    ...                                 # Sayso sends all that it has queued when it stops
    collector.spans(), collector.spans(LANGFUSE), collector.scores(), collector.everything()
"""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.timeouts import long_limits

OTLP, LANGFUSE, SCORES = "/v1/traces", "/api/public/otel/v1/traces", "/api/public/scores"


@dataclass
class Post:
    path: str
    headers: dict
    body: bytes


@dataclass
class Span:
    name: str
    trace: str
    id: str
    parent: str
    kind: str
    start: int
    end: int
    failed: bool
    attributes: dict
    resource: dict

    def __getitem__(self, name):
        return self.attributes[name]


def spans_in(body):
    return [
        Span(
            span.name,
            span.trace_id.hex(),
            span.span_id.hex(),
            span.parent_span_id.hex(),
            span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_"),
            span.start_time_unix_nano,
            span.end_time_unix_nano,
            span.status.code == span.status.STATUS_CODE_ERROR,
            _plain(span.attributes),
            _plain(source.resource.attributes),
        )
        for source in ExportTraceServiceRequest.FromString(body).resource_spans
        for scope in source.scope_spans
        for span in scope.spans
    ]


def _plain(attributes):
    return {each.key: _value(each.value) for each in attributes}


def _value(value):
    found = getattr(value, value.WhichOneof("value"))
    return [_value(each) for each in found.values] if value.HasField("array_value") else found


class Collector:
    def __init__(self):
        self.posts = []

    def take(self, post):
        """Records the request, and returns the status to answer with."""
        self.posts.append(post)
        return 200 if post.path in (OTLP, LANGFUSE, SCORES) else 404

    def spans(self, path=OTLP):
        return [span for post in self.posts if post.path == path for span in spans_in(post.body)]

    def scores(self):
        return [json.loads(post.body) for post in self.posts if post.path == SCORES]

    def everything(self):
        """Every request body as one text, to search for what must not have been sent."""
        return b"\n".join(post.body for post in self.posts).decode(errors="replace")


@contextmanager
def collecting(collector=None):
    collector = collector or Collector()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            headers = {name.lower(): value for name, value in self.headers.items()}
            status = collector.take(Post(self.path, headers, body))
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Length", "0")
                self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        collector.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            with long_limits(
                "sayso.telemetry.tracing.SHUTDOWN_SECONDS",
                "sayso.telemetry.langfuse.TIMEOUT_SECONDS",
            ):
                yield collector
        finally:
            server.shutdown()
