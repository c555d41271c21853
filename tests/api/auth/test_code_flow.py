"""Signing in at an identity provider, and renewing the session there."""

import asyncio

import httpx2
import pytest

from sayso.api.auth.sessions import RENEWAL_SECONDS, sign_in_link
from sayso.api.auth.tokens import TokenClaims, TokenPurpose
from sayso.api.routes.oidc import ATTEMPT_SECONDS
from sayso.contracts.roles import User
from tests.support.issuer import LIFETIME, issuing

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("stopped_clock")]

HOST = {"Host": "sayso.test"}
"""The host name that all replicas share."""


async def visit_provider(http, headers=None):
    """Start a sign-in, and return the callback path that the provider redirects to."""
    there = await http.get("/v1/oidc/sign-in", params={"page": "/inbox"}, headers=headers)
    callback = await http.get(there.headers["Location"])
    return httpx2.URL(callback.headers["Location"]).raw_path.decode()


async def redirect_of(http, path, headers=None):
    return (await http.get(path, headers=headers)).headers["Location"]


async def sign_in(http):
    assert await redirect_of(http, await visit_provider(http)) == "/#/inbox"
    return {"X-CSRF-Token": (await http.get("/v1/session")).json()["csrf_token"]}


def cookies(http):
    return {"Cookie": "; ".join(f"{name}={value}" for name, value in http.cookies.items())}


@pytest.mark.slow
async def test_one_process_finishes_and_renews_what_another_began(world, later):
    async with issuing(world) as issuer:
        async with world.serving() as first:
            callback = await visit_provider(first.http, HOST)
        async with world.serving() as second:
            assert (
                await redirect_of(second.http, callback, HOST | cookies(first.http)) == "/#/inbox"
            )
        assert not any(token in str(cookies(second.http)) for token in issuer.refresh_tokens)
        issuer.roles = ["viewer"]
        later(LIFETIME)
        async with world.serving() as third:
            user = (await third.http.get("/v1/me", headers=HOST | cookies(second.http))).json()
    assert (user["id"], user["roles"]) == ("ann", ["viewer"])


@pytest.mark.slow
async def test_a_callback_counts_only_for_the_attempt_of_this_browser(world, later):
    async with issuing(world) as issuer, world.serving() as ann:
        http = ann.http
        foreign, own = await visit_provider(http), await visit_provider(http)
        assert await redirect_of(http, foreign) == "/#/sign-in?failed=stale"
        swapped = f"{own.partition('&')[0]}&{foreign.partition('&')[2]}"
        assert await redirect_of(http, swapped) == "/#/sign-in?failed=refused"
        assert await redirect_of(http, own) == "/#/sign-in?failed=stale"
        assert (
            await redirect_of(http, f"{await visit_provider(http)}&error=no")
            == "/#/sign-in?failed=denied"
        )
        for wrong in ({"nonce": "old"}, {"nonce": None}, {"aud": "other"}, {"iss": "other"}):
            issuer.id_claims = wrong
            assert (
                await redirect_of(http, await visit_provider(http)) == "/#/sign-in?failed=refused"
            )
        issuer.id_claims, slow = {}, await visit_provider(http)
        kept = cookies(http)
        later(ATTEMPT_SECONDS)
        assert await redirect_of(http, slow, kept) == "/#/sign-in?failed=stale"
        callback, issuer.down = await visit_provider(http), True
        assert await redirect_of(http, callback) == "/#/sign-in?failed=unreachable"
        assert (await http.get("/v1/me")).status_code == 401


@pytest.mark.slow
async def test_a_session_lasts_while_the_provider_renews_it(world, later):
    async with issuing(world) as issuer, world.serving() as ann:
        http = ann.http
        await sign_in(http)
        later(LIFETIME - 50)
        before = cookies(http)
        together = await asyncio.gather(*(http.get("/v1/me", headers=before) for _ in range(5)))
        assert ({each.status_code for each in together}, issuer.refreshes) == ({200}, 1)

        issuer.down = True
        later(LIFETIME - 50)
        assert (await http.get("/v1/me")).status_code == 200
        later(50)
        assert (await http.get("/v1/me")).status_code == 503
        issuer.down = False
        later(RENEWAL_SECONDS)
        assert (await http.get("/v1/runs/none")).status_code == 404  # It renews the cookies too.
        assert (await http.get("/v1/me")).status_code == 200

        issuer.refresh_tokens.clear()
        later(LIFETIME)
        assert "invalid_grant" in (await http.get("/v1/me")).json()["detail"]


async def test_signing_out_revokes_the_grant_and_has_the_provider_ask_again(world, later):
    async with issuing(world) as issuer, world.serving() as ann:
        http = ann.http
        csrf, copied = await sign_in(http), cookies(http)
        assert (await http.delete("/v1/session", headers=csrf)).status_code == 204
        assert issuer.refresh_tokens == set()
        assert (await http.get("/v1/me", headers=copied)).status_code == 401
        assert "/end_session?" in (await http.get("/v1/sign-in")).json()["sign_out_url"]
        assert "prompt=login" in await redirect_of(http, "/v1/oidc/sign-in")

        csrf, issuer.down = await sign_in(http), True
        assert "prompt" not in await redirect_of(http, "/v1/oidc/sign-in")
        later(LIFETIME)
        assert (await http.delete("/v1/session", headers=csrf)).status_code == 204


async def test_with_an_issuer_links_and_the_sessions_that_they_opened_are_off(world):
    world.configuration["roles"]["root"] = ["*"]
    async with issuing(world) as issuer, world.serving() as ann:
        user, root = User(id="ann"), issuer.client(ann, "cy", "root")
        code = sign_in_link(ann.tokens, "", user).url.rpartition("/")[2]
        old = HOST | {
            "Cookie": "sayso_session="
            + ann.tokens.sign(TokenClaims(user, 2**32), TokenPurpose.SESSION)
        }
        assert (await ann.http.post("/v1/session", json={"code": code})).status_code == 409
        assert (await ann.http.get("/v1/me", headers=old)).status_code == 401
        invited = await root.request("POST", "/v1/sign-in-links", json={"user": "bo", "roles": []})
        assert invited.status_code == 409
        assert not (await root.json("GET", "/v1/session"))["can_invite"]


async def test_an_agents_token_opens_no_session(world):
    async with issuing(world) as issuer, world.serving() as ann:
        issuer.scope = "sayso:mcp"
        assert (
            await redirect_of(ann.http, await visit_provider(ann.http))
            == "/#/sign-in?failed=refused"
        )


async def test_behind_a_proxy_the_public_url_is_sent_to_the_provider(world):
    settings = {"public_url": "https://Sayso.test/", "oidc_parameters": "audience=api"}
    async with issuing(world, oidc_scopes="api", **settings), world.serving() as ann:
        response = await ann.http.get("/v1/oidc/sign-in")
    asked = httpx2.URL(response.headers["Location"]).params
    assert asked["redirect_uri"] == "https://sayso.test/v1/oidc/callback"
    assert (asked["scope"], asked["audience"]) == ("openid api", "api")
    assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(response.headers["Set-Cookie"].split("; "))
