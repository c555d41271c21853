import pytest

from sayso.audit.archive import open_archive


@pytest.fixture
def past(world):
    """Reads a run of the world back from its journal."""

    async def get(run):
        async with open_archive(world.settings) as archive:
            return await archive.get(run["id"])

    return get
