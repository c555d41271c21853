import pytest

from tests.support.timeouts import long_limits


@pytest.fixture(autouse=True)
def no_connect_timeout():
    with long_limits("sayso.agents.http._CONNECT_SECONDS"):
        yield
