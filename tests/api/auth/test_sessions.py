"""Sign-in links, session cookies and CSRF tokens."""

import asyncio

import pytest

from sayso.api.auth.sessions import sign_in_link
from sayso.api.auth.state import SIGN_INS_PER_MINUTE
from sayso.api.auth.tokens import TokenClaims, TokenPurpose
from sayso.contracts.roles import User
from tests.support.world import INTENT

pytestmark = pytest.mark.anyio

ANN = User(id="ann", roles=("customer",))


def code_of(url):
    return url.rpartition("/#/sign-in/")[2]


def new_code(client, user=ANN, **options):
    return code_of(sign_in_link(client.tokens, "http://sayso.test", user, **options).url)


async def sign_in(client, code, **headers):
    return await client.http.post("/v1/session", json={"code": code}, headers=headers)


async def csrf_of(client, **options):
    response = await sign_in(client, new_code(client, **options))
    return {"X-CSRF-Token": response.json()["csrf_token"]}


def cookie(client, token):
    return {"Cookie": f"sayso_session_{client.http.base_url.port}={token}"}


async def test_a_link_works_once_and_its_session_outlives_a_restart(world):
    async with world.serving() as ann:
        code = new_code(ann)
        racing = await asyncio.gather(*(sign_in(ann, code) for _ in range(5)))
        assert sorted(each.status_code for each in racing) == [200, 401, 401, 401, 401]
        (token,) = ann.http.cookies.values()
    async with world.serving() as ann:
        assert "used already" in (await sign_in(ann, code)).json()["detail"]
        session = (await ann.http.get("/v1/session", headers=cookie(ann, token))).json()
    assert (session["user"]["id"], session["user"]["roles"]) == ("ann", ["customer"])
    assert "bank:pay" in session["user"]["permissions"]
    assert sorted(session["known_roles"]) == ["auditor", "customer", "manager", "viewer"]
    assert [session[key] for key in ("can_invite", "has_planner", "trace_url")] == [
        False,
        False,
        None,
    ]


async def test_an_expired_token_or_one_of_another_kind_is_refused(world):
    async with world.serving() as ann:
        code, bearer = new_code(ann), ann.tokens.issue(ANN)
        session = ann.tokens.sign(TokenClaims(ANN, 2**32), TokenPurpose.SESSION)
        old_session = ann.tokens.sign(TokenClaims(ANN, 1), TokenPurpose.SESSION)
        assert "expired" in (await sign_in(ann, new_code(ann, seconds=-5))).json()["detail"]
        for wrong in (bearer, session, code[:-8], "", "é"):
            assert (await sign_in(ann, wrong)).status_code == 401
        for wrong in (bearer, code, old_session):
            assert (await ann.http.get("/v1/me", headers=cookie(ann, wrong))).status_code == 401
        for wrong in (code, session):
            response = await ann.request("GET", "/v1/me", {"Authorization": f"Bearer {wrong}"})
            assert response.status_code == 401
        assert (await ann.http.get("/v1/me", headers=cookie(ann, session))).status_code == 200


async def test_the_cookie_is_hidden_from_scripts_other_sites_and_plain_http(world):
    async with world.serving() as ann:
        for headers, secure in [
            ({}, False),
            ({"X-Forwarded-Proto": "https"}, True),
            ({"Origin": "https://sayso.test"}, True),
        ]:
            response = await sign_in(ann, new_code(ann), **headers)
            attributes = response.headers["Set-Cookie"].split("; ")
            assert {"HttpOnly", "SameSite=strict"} <= set(attributes)
            assert ("Secure" in attributes) == secure, headers


async def test_every_unsafe_request_with_a_cookie_needs_its_own_csrf_token(world):
    async with world.serving() as ann:
        foreign, own = await csrf_of(ann), await csrf_of(ann)
        paths = (await ann.json("GET", "/openapi.json"))["paths"]
        unsafe = [(m, p) for p, methods in paths.items() for m in methods if m != "get"]
        unsafe.remove(("post", "/v1/session"))
        assert len(unsafe) >= 7
        for method, path in unsafe:
            for headers in ({}, foreign, {"X-CSRF-Token": b"\xe9"}):
                response = await ann.http.request(method, path, headers=headers)
                assert "X-CSRF-Token" in response.json()["detail"], path
                assert response.status_code == 403
        started = await ann.http.post("/v1/runs", json={"intent": INTENT}, headers=own)
        assert (started.status_code, started.json()["user"]) == (202, "ann")


async def test_signing_out_ends_every_copy_of_the_cookie_for_good(world):
    async with world.serving() as ann:
        csrf = await csrf_of(ann)
        (token,) = ann.http.cookies.values()
        assert (await ann.http.delete("/v1/session", headers=csrf)).status_code == 204
        assert not ann.http.cookies
        assert (await ann.request("DELETE", "/v1/session")).status_code == 409
    async with world.serving() as ann:
        response = await ann.http.get("/v1/me", headers=cookie(ann, token))
    assert "signed out" in response.json()["detail"]


async def test_attempts_to_sign_in_have_their_own_rate_limit(world, stopped_clock):
    async with world.serving() as ann:
        for _ in range(SIGN_INS_PER_MINUTE):
            assert (await sign_in(ann, "wrong")).status_code == 401
        refused = await sign_in(ann, new_code(ann))
        assert (await ann.request("GET", "/v1/me")).status_code == 200
    assert refused.status_code == 429
    assert 1 <= int(refused.headers["Retry-After"]) <= 60


async def test_only_an_admin_makes_links_and_an_invited_user_cannot(world):
    world.configuration["roles"]["root"] = ["*"]
    bo = {"user": "bo", "roles": ["manager"]}
    async with world.serving() as ann:
        assert (await ann.request("POST", "/v1/sign-in-links", json=bo)).status_code == 403
        by_role = await ann.named("cy", "root").json("POST", "/v1/sign-in-links", json=bo)
        operator = await csrf_of(ann, operator=True)
        by_operator = (await ann.http.post("/v1/sign-in-links", json=bo, headers=operator)).json()
        for link in (by_role, by_operator):
            assert link["url"].startswith(f"{ann.http.base_url}/#/sign-in/")
            session = (await sign_in(ann, code_of(link["url"]))).json()
            assert (session["user"]["id"], session["can_invite"]) == ("bo", False)


async def test_a_bad_invitation_names_its_cause(world):
    world.configuration["roles"] |= {"root": ["*"], "r" * 200: []}
    async with world.serving("root") as ann:
        for user, roles, cause in [
            (" ", [], "body.user"),
            ("a\nb", [], "printable"),
            ("x" * 201, [], "200"),
            ("bo", ["boss"], "no role boss"),
            ("bo", ["r" * 200] * 20, "cookie"),
        ]:
            body = {"user": user, "roles": roles}
            response = await ann.request("POST", "/v1/sign-in-links", json=body)
            assert response.status_code == 422
            assert cause in response.json()["detail"]
