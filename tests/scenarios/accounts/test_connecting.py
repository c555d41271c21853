"""Connecting and disconnecting at /v1/connections."""

import html
import re

import httpx2
import pytest
from mcp.shared.auth import OAuthClientInformationFull
from sqlalchemy import select

from sayso.agents.accounts.fetching import FlowFailed, fetch
from sayso.client import AsyncClient
from sayso.contracts.configuration import Agent
from sayso.contracts.roles import User
from sayso.store.db.tables import credentials
from tests.support.oauth_server import WHO, protected_server

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

NOTES = "/v1/connections/notes"
RESOURCE = "/.well-known/oauth-protected-resource/mcp"
ISSUER = "/.well-known/oauth-authorization-server"


async def connection(person):
    return (await person.json("GET", "/v1/connections"))["items"][0]


async def lands_on(person, url):
    return (await person.request("GET", url)).headers["location"].partition("?")[2]


async def test_a_pasted_token_is_tried_used_and_never_shown(world, notes):
    async with world.serving() as ann:
        for bad in "wrong-token", "two words", "", "x" * 8193, "line\nbreak", "naïve":
            refused = await ann.request("PUT", NOTES, json={"token": bad})
            assert refused.status_code == 422
            assert not bad or bad not in refused.text
        assert (
            await ann.request("PUT", "/v1/connections/bank", json={"token": "a"})
        ).status_code == 404
        assert (await connection(ann))["status"] == "disconnected"

        token = notes.issuer.personal_token("ann")
        made = await ann.json("PUT", NOTES, json={"token": f" {token}\n"})
        assert (made["status"], made["method"]) == ("connected", "token")
        assert made == await connection(ann)
        assert (await ann.run("answer(notes.echo().result)"))["answer"] == "You sent ***."
        assert (await connection(ann.named("bo", "manager")))["status"] == "disconnected"

        notes.serve("/mcp", {}, 503)
        assert (await ann.request("PUT", NOTES, json={"token": "another"})).status_code == 502
        notes.answers.clear()
        assert (await ann.run(WHO))["answer"] == "ann"
        notes.issuer.revoke("ann")
        assert (await ann.run(WHO))["waiting"]["kind"] == "connect"
        assert (await connection(ann))["status"] == "expired"


async def test_only_the_person_who_began_can_finish_and_only_once(world, notes):
    async with world.serving() as ann:
        bo = ann.named("bo", "customer")
        back = await notes.sign_in(ann, "ann")
        await notes.sign_in(bo, "bo")
        assert await lands_on(bo, back) == "error=expired"
        page = await ann.http.get(back)  # With no cookie, as after a redirect from another site.
        again = html.unescape(re.search(r'url=([^"]+)', page.text)[1])
        assert (await ann.http.get(again)).headers["location"].endswith("error=signed_out")
        assert not notes.issuer.issued

        assert await lands_on(ann, again) == "connected=notes"
        assert await lands_on(ann, back) == "error=expired"
        assert len(notes.issuer.clients) == 1
        assert await lands_on(bo, await notes.sign_in(bo, None)) == "error=denied&agent=notes"
        other_issuer = await notes.sign_in(bo, "bo") + "&iss=another"
        assert await lands_on(bo, other_issuer) == "error=failed&agent=notes"
        assert (await connection(bo))["status"] == "disconnected"


async def test_an_agents_token_opens_none_of_it(world, notes):
    async with world.serving() as ann:
        token = ann.tokens.issue(User(id="ann", roles=("customer",)), mcp_only=True)
        back = await notes.sign_in(ann, "ann")
        for method, path in [
            *[("GET", "/v1/connections"), ("GET", back), ("POST", f"{NOTES}/authorize")],
            *[("PUT", NOTES), ("DELETE", NOTES)],
        ]:
            headers = {"Authorization": f"Bearer {token}"}
            assert (
                await ann.request(method, path, headers, json={"token": "a"})
            ).status_code == 403


@pytest.mark.parametrize("path", [NOTES, "/v1/me/data"])
async def test_disconnecting_and_erasure_delete_and_revoke_the_tokens(world, notes, path):
    async with world.serving() as ann:
        bo = ann.named("bo", "customer")
        await notes.connect(ann, "ann")
        await notes.connect(bo, "bo")
        assert (await ann.request("DELETE", path)).status_code == 204
        assert {token.subject for token in notes.issuer.refresh.values()} == {"bo"}
        assert len(await world.deps.store.database.execute(select(credentials))) == 1
        assert (await ann.run(WHO))["waiting"]["kind"] == "connect"
        assert (await bo.run(WHO))["answer"] == "bo"


async def test_a_connection_outlasts_the_retention_of_its_users_runs(world, notes):
    async with world.serving() as ann:
        await notes.connect(ann, "ann")
        assert await world.deps.store.removal.expire([(await ann.run(WHO))["id"]]) == 1
        assert (await ann.run(WHO))["answer"] == "ann"


@pytest.mark.parametrize("discovers", [True, False])
async def test_a_configured_client_is_used_in_place_of_registering(world, notes, discovers):
    client = {"client_id": "ours", "client_secret": "a secret/+%", "scope": "notes"}
    places = {
        "authorization_url": f"{notes.origin}/authorize",
        "token_url": f"{notes.origin}/token",
    }
    notes.agent["oauth"] = client | ({} if discovers else places)
    async with world.serving() as ann:
        notes.issuer.clients["ours"] = OAuthClientInformationFull(
            **client,
            token_endpoint_auth_method="client_secret_basic",
            redirect_uris=[str(ann.http.base_url.join("/v1/connections/callback"))],
        )
        await notes.connect(ann, "ann")
        notes.issuer.expire("ann")
        assert (await ann.run(WHO))["answer"] == "ann"
    assert ("/register" in notes.requests, ISSUER in notes.requests) == (False, discovers)


async def test_a_client_that_the_issuer_has_forgotten_is_registered_again(world, notes):
    async with world.serving() as ann:
        await notes.connect(ann, "ann")
        notes.issuer.clients.clear()
        with pytest.raises(AssertionError, match="not found"):
            await notes.sign_in(ann, "ann")
        await notes.connect(ann, "ann")


async def test_discovery_names_what_is_wrong_and_goes_nowhere_else(world, notes):
    async with (
        protected_server() as elsewhere,
        world.serving() as ann,
        httpx2.AsyncClient() as http,
    ):
        issuer = (await http.get(notes.origin + ISSUER)).json()
        resource = (await http.get(notes.origin + RESOURCE)).json()
        hint = f'Bearer resource_metadata="{elsewhere.origin}{RESOURCE}"'
        for cause, path, document, status, headers in [
            ("another server", RESOURCE, resource | {"resource": elsewhere.url}, 200, {}),
            ("another issuer", ISSUER, issuer | {"issuer": elsewhere.origin}, 200, {}),
            ("S256", ISSUER, issuer | {"code_challenge_methods_supported": ["plain"]}, 200, {}),
            ("does not register", ISSUER, issuer | {"registration_endpoint": None}, 200, {}),
            ("does not say", ISSUER, issuer | {"authorization_endpoint": "javascript:1"}, 200, {}),
            ("does not say", ISSUER, {}, 307, {"location": elsewhere.origin + ISSUER}),
            ("64 KiB", ISSUER, "x" * 70_000, 200, {}),
            ("HTTP 403", "/register", {}, 403, {}),
            ('"url"', "/mcp", {}, 401, {"www-authenticate": hint}),
        ]:
            notes.answers.clear()
            notes.serve(path, document, status, **headers)
            response = await ann.request("POST", f"{NOTES}/authorize")
            assert cause in response.text
            assert response.status_code == (200 if cause == '"url"' else 502)
        assert elsewhere.requests == []


async def test_a_remote_server_cannot_name_a_private_host_unless_the_operator_does(notes):
    remote = {"url": "https://notes.invalid/mcp", "tools": {}}  # Only compared, never contacted.
    port = httpx2.URL(notes.origin).port
    for origin in "http://127.0.0.1", "https://127.0.0.1", "https://localhost":
        with pytest.raises(FlowFailed, match="not a public HTTPS host"):
            await fetch(Agent(**remote), "GET", f"{origin}:{port}{ISSUER}")
    assert notes.requests == []
    named = Agent(**remote, oauth={"issuer": notes.origin})
    assert (await fetch(named, "GET", notes.origin + ISSUER)).status_code == 200


async def test_the_python_client_connects_and_its_run_goes_on(world, notes):
    async with world.serving() as ann:
        token = ann.headers["Authorization"].split()[1]
        async with AsyncClient(str(ann.http.base_url), token) as client:
            run = await client.run("who am I?", WHO)
            assert (run.waiting.kind, run.waiting.agent) == ("connect", "notes")
            made = await client.connect("notes", notes.issuer.personal_token("ann"))
            assert [each async for each in client.connections()] == [made]
            assert (await client.wait(run)).answer == "ann"
            await client.disconnect("notes")
            assert [each.status async for each in client.connections()] == ["disconnected"]
