"""Runs Prometheus and Jaeger on loopback ports.

with prometheus(folder, {"api": ["127.0.0.1:8000"]}, token) as url: ...
with jaeger(folder) as (url, otlp_endpoint): ...
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2
import yaml

from tests.support.collector import Collector, Post, Span, collecting, spans_in
from tests.support.programs import (
    ROOT,
    await_ready,
    free_addresses,
    from_conda_forge,
    from_debian,
    started,
)

PROMETHEUS_FOLDER = ROOT / "grafana" / "prometheus"


@contextmanager
def prometheus(
    folder: Path,
    targets: Mapping[str, Sequence[str]],
    token: str,
    interval: str = "15s",
    address: str | None = None,
) -> Iterator[str]:
    """Runs grafana/prometheus, with these addresses in place of Compose's services."""
    configuration = yaml.safe_load((PROMETHEUS_FOLDER / "prometheus.yml").read_text())
    configuration["global"] = {"scrape_interval": interval, "evaluation_interval": interval}
    configuration["rule_files"] = [str(PROMETHEUS_FOLDER / n) for n in configuration["rule_files"]]
    [job] = configuration["scrape_configs"]
    job["static_configs"] = [
        {"targets": list(targets.get(name, ())), "labels": {"__meta_dns_name": name}}
        for found in job.pop("dns_sd_configs")
        for name in found["names"]
    ]
    secret, file, log = (folder / f"prometheus.{end}" for end in ("token", "yml", "log"))
    secret.touch(0o600)
    secret.write_text(token)
    job["authorization"]["credentials_file"] = str(secret)
    file.write_text(yaml.safe_dump(configuration))
    address = address or free_addresses(1)[0]
    command = [from_debian("prometheus", "prometheus"), f"--config.file={file}"]
    command += [f"--storage.tsdb.path={folder / 'prometheus'}", f"--web.listen-address={address}"]
    with started(command, log) as process:
        await_ready(process, f"http://{address}/-/ready", log)
        yield f"http://{address}"


@contextmanager
def jaeger(
    folder: Path, address: str | None = None, persistent: bool = False
) -> Iterator[tuple[str, str]]:
    """Yields the URL of its pages and API, and an OTLP endpoint that leads to it."""
    flags = [
        "query.http-server.host-port",
        "admin.http.host-port",
        "collector.zipkin.host-port",
        "query.grpc-server.host-port",
        "collector.grpc-server.host-port",
        "collector.http-server.host-port",
        "http-server.host-port",
        *(f"processor.{kind}.server-host-port" for kind in ("jaeger-binary", "jaeger-compact")),
        "processor.zipkin-compact.server-host-port",
    ]
    query, admin, zipkin, *unused = free_addresses(len(flags))
    query, log = address or query, folder / "jaeger.log"
    addresses = zip(flags, [query, admin, zipkin, *unused], strict=True)
    command = [from_conda_forge("jaeger-all-in-one", "jaeger")]
    command += [f"--{flag}={value}" for flag, value in addresses]
    environment = {"JAEGER_DISABLED": "true"}  # No traces of its own.
    if persistent:
        environment["SPAN_STORAGE_TYPE"] = "badger"
        command += [f"--badger.directory-{part}={folder / part}" for part in ("key", "value")]
    command.append("--badger.ephemeral=false" if persistent else "--memory.max-traces=20000")
    with (
        started(command, log, env=environment) as process,
        httpx2.Client(base_url=f"http://{zipkin}", trust_env=False) as http,
        collecting(_ZipkinBridge(http)) as bridge,
    ):
        await_ready(process, f"http://{admin}/", log)
        yield f"http://{query}", bridge.url


class _ZipkinBridge(Collector):
    """conda-forge's Jaeger is older than its OTLP receiver, so spans go on in Zipkin's format."""

    def __init__(self, zipkin: httpx2.Client) -> None:
        self._zipkin = zipkin

    def take(self, post: Post) -> int:
        spans = [_for_zipkin(span) for span in spans_in(post.body)]
        return 200 if self._zipkin.post("/api/v2/spans", json=spans).is_success else 502


def _for_zipkin(span: Span) -> dict[str, Any]:
    tags = span.resource | span.attributes | ({"error": "true"} if span.failed else {})
    return {
        "traceId": span.trace,
        "id": span.id,
        **({"parentId": span.parent} if span.parent else {}),
        **({} if span.kind == "INTERNAL" else {"kind": span.kind}),
        "name": span.name,
        "timestamp": span.start // 1000,
        "duration": max(1, (span.end - span.start) // 1000),
        "localEndpoint": {"serviceName": span.resource["service.name"]},
        "tags": {k: v if isinstance(v, str) else json.dumps(v) for k, v in tags.items()},
    }
