import pytest

from sayso.config.addresses import private_address


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]", "localhost", "id.localhost"])
def test_plain_http_is_allowed_on_loopback(host):
    assert private_address(f"http://{host}:8180/a") == f"http://{host}:8180/a"


@pytest.mark.parametrize("host", ["10.0.0.1", "notlocalhost", "localhost.example.com"])
def test_plain_http_is_refused_elsewhere(host):
    with pytest.raises(ValueError, match="https"):
        private_address(f"http://{host}/a")
