"""Changing a served world's configuration: edit it, and `await reloaded(world, ann)`."""

import time

from sayso.api.auth.tokens import TokenClaims, TokenPurpose
from sayso.audit.archive import Archive
from sayso.audit.replay import replay
from sayso.contracts.roles import User

MANAGER_TOO = [{}, {"by": "payments:approve"}]
MANAGER_ONLY = [{"by": "payments:approve"}]


async def reload(client):
    """Asks as the operator, for the file as it is."""
    claims = TokenClaims(User(id="operator"), int(time.time() + 60), operator=True)
    headers = {"Authorization": f"Bearer {client.tokens.sign(claims, TokenPurpose.BEARER)}"}
    return await client.json("POST", "/v1/reload", headers=headers)


async def reloaded(world, client):
    world.save()
    report = await reload(client)
    assert report["applied"], report
    return report


def statuses(report):
    return sorted(each["status"] for each in report["processes"])


async def inbox(client):
    return {run["id"] for run in (await client.json("GET", "/v1/approvals?limit=100"))["items"]}


async def assert_replays(store, *runs):
    for run in runs:
        assert replay(await Archive(store).get(run["id"])).divergence is None
