from contextlib import AsyncExitStack

import pytest
from fastapi import FastAPI

from sayso.authoring.learn.trials import observer
from tests.support.learner import rest_learner


@pytest.fixture(autouse=True)
def _little_patience(monkeypatch):
    """These servers show a write at once, unless their answer names a job."""
    monkeypatch.setattr(observer, "PATIENCE_SECONDS", 0.05)


@pytest.fixture
def app():
    return FastAPI(generate_unique_id_function=lambda route: route.name)


@pytest.fixture
async def serve(app, tmp_path):
    async with AsyncExitStack() as stack:
        yield lambda state: stack.enter_async_context(rest_learner(app, state, tmp_path))
