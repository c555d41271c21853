import pytest

from sayso.telemetry.destinations import Misconfigured, langfuse_of, wants_otlp

OTLP = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:4318"}
KEYS = {"LANGFUSE_PUBLIC_KEY": "pk", "LANGFUSE_SECRET_KEY": "hush"}
HOST = {"LANGFUSE_HOST": "http://127.0.0.1:3000/"}


@pytest.mark.parametrize(
    "environment",
    [
        {},
        {"OTEL_SERVICE_NAME": "shop", "OTEL_TRACES_EXPORTER": "otlp"},
        {"OTEL_EXPORTER_OTLP_ENDPOINT": " "},
        OTLP | {"OTEL_SDK_DISABLED": "True"},
        OTLP | {"OTEL_TRACES_EXPORTER": "none"},
        HOST | {"LANGFUSE_PUBLIC_KEY": ""},
        KEYS | {"LANGFUSE_TRACING_ENABLED": "false"},
    ],
)
def test_nothing_leaves_without_a_stated_address(environment):
    assert (wants_otlp(environment), langfuse_of(environment)) == (False, None)


def test_the_more_specific_variable_wins():
    ours = {"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf"}
    assert wants_otlp(OTLP | {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"} | ours)
    assert langfuse_of(KEYS | HOST).url == "http://127.0.0.1:3000"
    assert langfuse_of(KEYS | HOST | {"LANGFUSE_BASE_URL": "http://[::1]"}).url == "http://[::1]"


@pytest.mark.parametrize(
    ("environment", "cause"),
    [
        (KEYS, "needs LANGFUSE_BASE_URL"),
        (HOST | {"LANGFUSE_SECRET_KEY": "hush"}, "needs LANGFUSE_PUBLIC_KEY"),
        (KEYS | {"LANGFUSE_HOST": "me:hush@localhost"}, "LANGFUSE_HOST: write it as a URL"),
        (KEYS | HOST | {"LANGFUSE_TRACING_ENVIRONMENT": "Prod"}, "ENVIRONMENT: write"),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "http://localhost:hush"}, "ENDPOINT: write it as a URL"),
        (OTLP | {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "PROTOCOL: Sayso supports only http/"),
        (OTLP | {"OTEL_TRACES_EXPORTER": "zipkin"}, "EXPORTER: Sayso supports only otlp"),
    ],
)
def test_an_incomplete_configuration_is_refused_without_quoting_it(environment, cause):
    with pytest.raises(Misconfigured, match=cause) as refused:
        wants_otlp(environment), langfuse_of(environment)
    assert "hush" not in str(refused.value)


@pytest.mark.anyio
async def test_what_the_sdk_refuses_stops_the_start_as_clearly(world, collector, monkeypatch):
    monkeypatch.setenv("OTEL_BSP_MAX_QUEUE_SIZE", "-1")
    with pytest.raises(Misconfigured, match=r"OTEL_.*max_queue_size"):
        async with world.serving():
            pass
