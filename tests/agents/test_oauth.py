import asyncio
import base64
from types import SimpleNamespace

import pytest

from sayso.agents import oauth
from sayso.agents.agents import connect
from sayso.contracts.configuration import Agent, OAuth
from tests.agents.timing import ON_DEMAND
from tests.support.oauth_server import SECRET, oauth_server
from tests.support.timeouts import LONG_SECONDS

pytestmark = pytest.mark.anyio


@pytest.fixture
def server():
    with oauth_server() as server:
        yield server


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(oauth, "time", clock)
    return clock


def connect_to(server, folder, effect="read"):
    agent = Agent(url=server.url, oauth=server.oauth, tools={"echo": {"effect": effect}})
    return connect({"web": agent}, folder, ON_DEMAND)


def echo(agents):
    return agents.call("web", "echo", {}, LONG_SECONDS)


@pytest.mark.slow
async def test_a_token_is_shared_renewed_early_and_outlasts_an_outage(server, clock, tmp_path):
    async with connect_to(server, tmp_path) as agents:
        await echo(agents)
        clock.now += 850
        await asyncio.gather(*(echo(agents) for _ in range(5)))
        server.token_error, clock.now = (503, {}), clock.now + 850
        kept = await asyncio.gather(*(echo(agents) for _ in range(2)))
        assert [reply.kind for reply in kept] == ["ok", "ok"]
        assert len(server.grants) == 3
        clock.now += 850
        refused = await echo(agents)
        assert refused.kind == "unsent"
        assert "no access token: the issuer answered HTTP 503" in refused.text
        server.token_error, clock.now = None, clock.now + 2
        assert (await echo(agents)).kind == "ok"
    assert [token[-1] for token in server.calls] == list("122222225")


@pytest.mark.parametrize(("effect", "kind", "sent"), [("read", "ok", 2), ("write", "error", 1)])
async def test_a_revoked_token_is_replaced_and_no_write_sent_twice(
    server, tmp_path, effect, kind, sent
):
    async with connect_to(server, tmp_path, effect) as agents:
        server.valid.clear()
        assert ((await echo(agents)).kind, len(server.calls)) == (kind, sent)
        reply = await echo(agents)
    assert reply.structured["headers"]["authorization"] == "Bearer ***"


async def test_the_client_authenticates_by_either_method(server):
    options = {"scope": "a b", "audience": "crm", "resource": "urn:crm"}
    await oauth.AccessTokens(OAuth(**server.oauth, **options)).current()
    await oauth.AccessTokens(OAuth(**server.oauth, auth_method="client_secret_post")).current()
    basic = base64.b64encode(b"sayso:client%20secret%2Bof%2Fthe%3Aagent").decode()
    grant = {"grant_type": "client_credentials"}
    assert server.grants == [
        (f"Basic {basic}", grant | options),
        (None, grant | {"client_id": "sayso", "client_secret": SECRET}),
    ]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ((401, {"error": "invalid_client", "error_description": SECRET}), "401, invalid_client$"),
        ((400, {"error": SECRET}), "HTTP 400$"),
        ((200, {"access_token": "a", "token_type": "mac"}), "no bearer token"),
        ((200, ["no"]), "no bearer token"),
        ((200, {"access_token": "a\r\nb"}), "no bearer token"),
        ((200, {"access_token": "a" * 70_000}), "64 KiB"),
    ],
)
async def test_an_issuers_bad_answer_is_named_and_not_quoted(server, answer, expected):
    server.token_error = answer
    with pytest.raises(oauth.NoToken, match=expected):
        await oauth.AccessTokens(OAuth(**server.oauth)).current()


@pytest.mark.parametrize(
    ("stated", "lifetime"),
    [("60", 60), ("60.5", 60), (None, 300), ("soon", 300), (-1, 300), (10**9, 86_400)],
)
async def test_a_token_is_renewed_after_four_fifths_of_its_lifetime(
    server, clock, stated, lifetime
):
    server.token_error = 200, {"access_token": "a", "expires_in": stated, "error": None}
    tokens, issued_at = oauth.AccessTokens(OAuth(**server.oauth)), clock.now
    for share, fetches in (0, 1), (0.79, 1), (0.81, 2):
        clock.now = issued_at + share * lifetime
        assert (await tokens.current(), len(server.grants)) == ("a", fetches)
