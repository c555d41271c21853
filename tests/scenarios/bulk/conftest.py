import pytest

from tests.support import records


@pytest.fixture
def tools(world):
    """The contracts of a table of six items."""
    return records.add_to(world, 6)
