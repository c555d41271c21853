import pytest

from tests.support.patience import lengthened


@pytest.fixture(autouse=True)
def no_connect_timeout():
    with lengthened("sayso.agents.http._CONNECT_SECONDS"):
        yield
