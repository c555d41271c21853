"""Someone sets this machine's clock back or forward by an hour."""

import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from tests.support import issuer as mock
from tests.support.issuer import bearer, issuing

pytestmark = pytest.mark.anyio

HOUR = 3600
true_time = time.time


async def test_a_rate_limit_lasts_a_minute_at_most(world, later):
    world.configuration["limits"] = {"requests_per_minute": 1}
    async with world.serving() as ann:
        await ann.json("GET", "/v1/me")
        later(-HOUR)
        refused = await ann.request("GET", "/v1/me")
    assert refused.status_code == 429
    assert int(refused.headers["Retry-After"]) <= 60


async def test_the_newest_run_is_still_listed_first(world, later):
    async with world.serving() as ann:
        ids = []
        for step in (0, -HOUR, 0):
            later(step)
            ids.insert(0, (await ann.run('answer("Hello.")'))["id"])
        page = await ann.json("GET", "/v1/runs", params={"limit": 2})
        rest = await ann.json("GET", "/v1/runs", params={"cursor": page["next"]})
    assert [run["id"] for run in page["items"] + rest["items"]] == ids


@pytest.mark.parametrize("step", [-HOUR, HOUR])
async def test_an_issuers_tokens_are_judged_by_its_own_clock(world, later, monkeypatch, step):
    answer = mock.MockIssuer._answer

    def dated(*request):
        response = answer(*request)
        response.headers["Date"] = formatdate(true_time(), usegmt=True)
        return response

    async def status(**claims):
        headers = bearer(issuer.token(**claims))
        return (await ann.http.get("/v1/me", headers=headers)).status_code

    monkeypatch.setattr(mock.MockIssuer, "_answer", dated)
    monkeypatch.setattr(mock, "time", SimpleNamespace(time=true_time))
    async with issuing(world) as issuer, world.serving() as ann:
        later(step)
        assert await status() == 200
        assert await status(iat=None, exp=true_time() - 120) == 401
        assert await status(nbf=true_time() + 120) == 401
