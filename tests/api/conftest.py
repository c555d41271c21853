import time
from types import SimpleNamespace

import pytest


@pytest.fixture
def stopped_clock(monkeypatch):
    """Freeze the wall clock. List this fixture before `later`."""
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)


@pytest.fixture
def later(monkeypatch):
    """`later(seconds)` advances the wall clock and ages an issuer's keys. Timers are unaffected."""
    now, passed = time.time, []
    monkeypatch.setattr(time, "time", lambda: now() + sum(passed))
    monkeypatch.setattr(
        "sayso.api.auth.discovery.time", SimpleNamespace(monotonic=lambda: sum(passed))
    )
    return passed.append
