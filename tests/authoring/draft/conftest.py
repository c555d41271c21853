import re

import pytest

from sayso.authoring.draft.draft import draft
from sayso.authoring.draft.sources import Source
from sayso.config.loader import load_configuration
from tests.support.listed import listing


@pytest.fixture
def drafted(monkeypatch):
    async def make(tools):
        calls = listing(monkeypatch, tools)
        made = await draft([Source("notes", python="listed:server")], 30)
        assert (calls, made.left_out) == ([], {})
        return made

    return make


@pytest.fixture
def load(tmp_path):
    def agent(text, environment=None, *, take_up=False):
        """With `take_up`, as it is once every suggestion has lost its `# `."""
        if take_up:
            text = re.sub(r"(?m)^( +)# (?=[a-z_]+:)", r"\1", text)
        (tmp_path / "sayso.yaml").write_text(text, "utf-8")
        (found,) = load_configuration(tmp_path / "sayso.yaml", environment or {}).agents.values()
        return found

    return agent
