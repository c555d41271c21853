import pytest

from sayso.store.store import open_store
from tests.support.journals import MASTER
from tests.support.timeouts import no_timeouts  # noqa: F401


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data" / "sayso.db"


@pytest.fixture
def url(path, database_url):
    return database_url or f"sqlite:///{path}"


@pytest.fixture
async def store(url):
    async with open_store(url, MASTER) as opened:
        yield opened
