import pytest

from tests.support.collector import collecting
from tests.support.scripted_model import scripted_model


@pytest.fixture
def collector(monkeypatch):
    """An OTLP collector. It has every span only after Sayso has stopped."""
    with collecting() as recording:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", recording.url)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "600")
        yield recording


@pytest.fixture
def langfuse(monkeypatch):
    with collecting() as recording:
        monkeypatch.setenv("LANGFUSE_BASE_URL", recording.url)
        monkeypatch.setenv("LANGFUSE_PUBLIC_KEY", "pk-lf-1")
        monkeypatch.setenv("LANGFUSE_SECRET_KEY", "sk-lf-2")
        yield recording


@pytest.fixture
async def model(world):
    async with scripted_model() as server:
        planner = {
            "name": "openai:planner",
            "url": server.url,
            "prices": {"input": 10, "output": 50},
        }
        world.configuration["models"] = {"planner": planner}
        yield server


@pytest.fixture(autouse=True)
def nothing_is_lost(caplog):
    """Telemetry logs its own exceptions and goes on, so a test would not otherwise see them."""
    yield
    assert not [each for each in caplog.get_records("call") if "telemetry of run" in each.msg]
