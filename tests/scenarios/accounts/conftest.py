import pytest

from tests.support.oauth_server import protected_server


@pytest.fixture
async def notes(world):
    async with protected_server() as server:
        server.agent = server.configure(world)
        yield server
