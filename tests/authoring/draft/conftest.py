import re

import pytest

from sayso.authoring.draft.draft import draft
from sayso.authoring.draft.sources import Source
from sayso.config.loader import load_configuration
from tests.support.listing_server import listing


@pytest.fixture
def drafted(monkeypatch):
    async def make(tools):
        calls = listing(monkeypatch, tools)
        result = await draft([Source("notes", python="listed:server")], 30)
        assert (calls, result.left_out) == ([], {})
        return result

    return make


@pytest.fixture
def load(tmp_path):
    def agent(text, environment=None, *, uncomment=False):
        """Loads the draft's agent. With `uncomment`, it first uncomments every suggestion."""
        if uncomment:
            text = re.sub(r"(?m)^( +)# (?=[a-z_]+:)", r"\1", text)
        (tmp_path / "sayso.yaml").write_text(text, "utf-8")
        (found,) = load_configuration(tmp_path / "sayso.yaml", environment or {}).agents.values()
        return found

    return agent
