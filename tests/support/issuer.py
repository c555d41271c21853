"""An identity provider whose answers a test controls.

async with issuing(world) as issuer, world.serving() as ann:    # ann's own token is now off
    bo = issuer.client(ann, "bo", "manager")
"""

import copy
import secrets
import time
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl

import httpx2
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from joserfc import jws, jwt
from joserfc.jwk import ECKey
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse

from sayso.config.settings import Settings
from tests.support.timeouts import ISSUER_TIMEOUTS, long_limits
from tests.support.world import listening

AUDIENCE, CLIENT = "https://sayso.test", "sayso-web"
LIFETIME = 300


def new_key(name):
    return ECKey.generate_key("P-256", {"kid": name})


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@asynccontextmanager
async def issuing(world, **settings):
    issuer = MockIssuer()
    async with listening(issuer) as url:
        issuer.url = f"{url}/realm"
        given = {"oidc_issuer": issuer.url, "oidc_audience": AUDIENCE, "oidc_client_id": CLIENT}
        world.settings = Settings(**dict(world.settings) | given | settings)
        with long_limits(*ISSUER_TIMEOUTS):
            yield issuer


class MockIssuer:
    def __init__(self):
        self.url, self.down, self.fetches, self.refreshes = None, False, 0, 0
        self.keys = [new_key("first")]
        self.metadata_path, self.metadata = "/realm/.well-known/openid-configuration", {}
        self.roles, self.scope, self.id_claims = ["customer"], None, {}
        """What the next user to sign in gets."""
        self.refresh_tokens, self._codes = set(), {}

    def token(self, key=None, header=None, **changes):
        """A claim that is None is left out."""
        key, now = key or self.keys[0], int(time.time())
        usual = {"iss": self.url, "aud": AUDIENCE, "sub": "ann", "iat": now, "exp": now + LIFETIME}
        claims = usual | {"roles": self.roles, "scope": self.scope} | changes
        header = {"alg": "ES256", "kid": key.kid} | (header or {})
        registry = jws.JWSRegistry(algorithms=[header["alg"]], strict_check_header=False)
        claims = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(header, claims, key, registry=registry)

    def client(self, like, user, *roles, **claims):
        client = copy.copy(like)
        client.headers = bearer(self.token(sub=user, roles=list(roles), **claims))
        return client

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        self.fetches += scope["path"] == self.metadata_path
        form = dict(parse_qsl((await request.body()).decode()))
        response = JSONResponse({}, 503) if self.down else self._answer(request, form)
        await response(scope, receive, send)

    def _answer(self, request, form):
        match request.url.path:
            case self.metadata_path:
                names = ("authorization", "token", "revocation", "end_session")
                endpoints = {f"{name}_endpoint": f"{self.url}/{name}" for name in names}
                own = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
                return JSONResponse(endpoints | own | self.metadata)
            case "/realm/keys":
                keys = [key.as_dict(private=False) for key in self.keys]
                return JSONResponse({"keys": [{"kty": "RSA"}, {"kty": "new"}, *keys]})
            case "/realm/authorization":
                asked = self._codes[code := secrets.token_hex()] = request.query_params
                back = httpx2.URL(asked["redirect_uri"], params={"state": asked["state"]})
                return RedirectResponse(str(back.copy_add_param("code", code)))
            case "/realm/token":
                return self._grant(form)
            case "/realm/revocation":
                self.refresh_tokens.discard(form["token"])
                return JSONResponse({})
        return JSONResponse({}, 404)

    def _grant(self, form):
        answer = {"token_type": "Bearer", "access_token": self.token()}
        self.refreshes += "refresh_token" in form
        asked = self._codes.pop(form.get("code"), None)
        if asked and asked["code_challenge"] == create_s256_code_challenge(form["code_verifier"]):
            answer["id_token"] = self.token(
                **{"aud": CLIENT, "nonce": asked["nonce"]} | self.id_claims
            )
        elif form.get("refresh_token") in self.refresh_tokens:
            self.refresh_tokens.remove(form["refresh_token"])
        else:
            return JSONResponse({"error": "invalid_grant"}, 400)
        self.refresh_tokens.add(refresh_token := secrets.token_hex())
        return JSONResponse(answer | {"refresh_token": refresh_token})
