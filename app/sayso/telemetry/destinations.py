"""Reads where spans go from the `OTEL_*` and `LANGFUSE_*` variables. By default none is sent."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit


class Misconfigured(Exception):
    """The message names the variable, but never its value, which may hold a password."""


@dataclass(frozen=True)
class LangfuseProject:
    url: str = field(repr=False)
    keys: tuple[str, str] = field(repr=False)
    environment: str


def wants_otlp(environment: Mapping[str, str]) -> bool:
    if _is(environment, "OTEL_SDK_DISABLED", "true"):
        return False
    endpoint = _first(environment, *_otlp("ENDPOINT"))
    if endpoint is None or _is(environment, "OTEL_TRACES_EXPORTER", "none"):
        return False
    _check_url(endpoint, environment[endpoint], "http://127.0.0.1:4318")
    for name, only in (
        (_first(environment, *_otlp("PROTOCOL")), "http/protobuf"),
        (_first(environment, "OTEL_TRACES_EXPORTER"), "otlp"),
    ):
        if name and not _is(environment, name, only):
            raise Misconfigured(f"{name}: Sayso supports only {only}, usually on port 4318.")
    return True


def langfuse_of(environment: Mapping[str, str]) -> LangfuseProject | None:
    public, secret = "LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY"
    given = _first(environment, public, secret)
    if given is None or _is(environment, "LANGFUSE_TRACING_ENABLED", "false"):
        return None
    url = _first(environment, "LANGFUSE_BASE_URL", "LANGFUSE_HOST") or "LANGFUSE_BASE_URL"
    if missing := [name for name in (public, secret, url) if not _first(environment, name)]:
        raise Misconfigured(
            f"{given} needs {' and '.join(missing)} too. "
            "To send nothing to Langfuse, set LANGFUSE_TRACING_ENABLED=false."
        )
    _check_url(url, environment[url], "https://cloud.langfuse.com")
    stage = environment.get("LANGFUSE_TRACING_ENVIRONMENT", "").strip() or "default"
    if not re.fullmatch(r"(?!langfuse)[a-z0-9_-]{1,40}", stage):
        raise Misconfigured(
            "LANGFUSE_TRACING_ENVIRONMENT: write up to 40 small letters, digits, - and _, "
            "not starting with langfuse."
        )
    keys = environment[public].strip(), environment[secret].strip()
    return LangfuseProject(environment[url].strip().rstrip("/"), keys, stage)


def _otlp(setting: str) -> tuple[str, str]:
    return f"OTEL_EXPORTER_OTLP_TRACES_{setting}", f"OTEL_EXPORTER_OTLP_{setting}"


def _first(environment: Mapping[str, str], *names: str) -> str | None:
    return next((name for name in names if environment.get(name, "").strip()), None)


def _is(environment: Mapping[str, str], name: str, value: str) -> bool:
    return environment.get(name, "").strip().lower() == value


def _check_url(name: str, url: str, example: str) -> None:
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise Misconfigured(f"{name}: write it as a URL, such as {example}.")
