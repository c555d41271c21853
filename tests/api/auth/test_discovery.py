"""Where an issuer's metadata may be fetched from."""

import socket

import httpx2
import pytest

from sayso.api.auth import discovery

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("address", "is_fetched"), [("127.0.0.1", True), ("172.18.0.2", True), ("1.2.3.4", False)]
)
async def test_plain_http_to_a_localhost_name_never_goes_to_a_public_address(
    monkeypatch, caplog, address, is_fetched
):
    """The resolver and the transport are both mocks, so nothing is sent anywhere."""
    requests = []
    transport = httpx2.MockTransport(
        lambda request: requests.append(request) or httpx2.Response(500)
    )
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(0, 0, 0, "", (address, 0))])
    monkeypatch.setattr(discovery, "http_options", lambda _: {"transport": transport})
    with pytest.raises(discovery.IssuerDown):
        await discovery.Discovery("http://id.localhost:8180").current()
    assert bool(requests) == is_fetched
    assert ("needs https" in caplog.text) != is_fetched
