import pytest

from sayso.config.addresses import require_secure_url


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]", "localhost", "id.localhost"])
def test_plain_http_is_allowed_on_loopback(host):
    assert require_secure_url(f"http://{host}:8180/a") == f"http://{host}:8180/a"


@pytest.mark.parametrize("host", ["10.0.0.1", "notlocalhost", "localhost.example.com"])
def test_plain_http_is_refused_elsewhere(host):
    with pytest.raises(ValueError, match="https"):
        require_secure_url(f"http://{host}/a")
