import time
from types import SimpleNamespace

import pytest


@pytest.fixture
def stopped_clock(monkeypatch):
    """No minute turns and no token ages by itself. Ask for it before `later`."""
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)


@pytest.fixture
def later(monkeypatch):
    """`later(seconds)` moves the time of day and the age of an issuer's keys, and no timer."""
    now, passed = time.time, []
    monkeypatch.setattr(time, "time", lambda: now() + sum(passed))
    monkeypatch.setattr(
        "sayso.api.auth.discovery.time", SimpleNamespace(monotonic=lambda: sum(passed))
    )
    return passed.append
