import pytest
from fastapi import Response
from mcp.shared.auth import OAuthClientInformationFull

from tests.support.oauth_server import oauth_server, protected_server

pytestmark = pytest.mark.anyio

READ = {"effect": "read"}
ORDER = 'desk.create_order(item="tea")\nanswer("Ordered.")'
LIST = "answer(str(len(desk.list_orders())))"


async def test_a_refused_client_token_is_replaced_and_only_a_read_is_sent_again(world, desk):
    with oauth_server() as issuer:
        desk.entry["oauth"] = issuer.oauth
        async with world.serving() as ann:
            desk.accepted = {"Bearer issued-to-sayso-2"}
            assert (await ann.run(LIST))["answer"] == "0"
            assert len(desk.received("GET /orders")) == 2

            desk.answer_next("POST /orders", Response(status_code=401))
            desk.accepted.add("Bearer issued-to-sayso-3")
            assert (await ann.run(ORDER))["outcome"] == "VERIFIED_FAILURE"
    assert len(desk.received("POST /orders")) == 1
    assert desk.requests[-1][1]["authorization"] == "Bearer issued-to-sayso-3"


async def test_each_person_calls_with_their_own_pasted_token(world, desk):
    desk.entry["credentials"] = "per_user"
    desk.accepted = {"Bearer token-of-ann", "Bearer token-of-bo"}
    async with world.serving() as ann:
        for person, name in ((ann, "ann"), (ann.named("bo", "customer"), "bo")):
            run = await person.run(ORDER)
            assert run["waiting"]["kind"] == "connect"
            await person.json("PUT", "/v1/connections/desk", json={"token": f"token-of-{name}"})
            assert (await person.finished(run))["outcome"] == "VERIFIED_SUCCESS"
            assert desk.requests[-1][1]["authorization"] == f"Bearer token-of-{name}"
        desk.accepted.remove("Bearer token-of-ann")
        assert (await ann.run(LIST))["waiting"]["kind"] == "connect"
    assert desk.effects == {"create_order": 2}


async def test_a_person_signs_in_through_a_configured_client(world, desk):
    client = {"client_id": "ours", "client_secret": "a secret", "scope": "notes"}
    async with protected_server() as login:
        oauth = client | {"issuer": login.origin, "resource": login.url}
        world.configuration["agents"] = {"notes": desk.entry | {"tools": {"list_orders": READ}}}
        world.configuration["agents"]["notes"] |= {"credentials": "per_user", "oauth": oauth}
        world.configuration["roles"]["customer"].append("notes:*")
        async with world.serving() as ann:
            login.issuer.clients["ours"] = OAuthClientInformationFull(
                **client,
                token_endpoint_auth_method="client_secret_basic",
                redirect_uris=[str(ann.http.base_url.join("/v1/connections/callback"))],
            )
            await login.connect(ann, "ann")
            assert (await ann.run(LIST.replace("desk", "notes")))["answer"] == "0"
    assert desk.requests[-1][1]["authorization"].removeprefix("Bearer ") in login.issuer.issued
    assert all(line.startswith("GET ") for line, _ in desk.requests)
