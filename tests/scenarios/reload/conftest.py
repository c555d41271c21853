import pytest

from sayso.runtime.reload import source


@pytest.fixture(autouse=True)
def _no_pause_for_a_fresh_file(monkeypatch):
    monkeypatch.setattr(source, "QUIET_SECONDS", 0)
