"""Connecting an account at an issuer on another site, where the session's cookie stays behind."""

import subprocess

import httpx2
import pytest
from mcp.server.auth.provider import AccessToken
from playwright.sync_api import expect

from tests.browser.test_oidc import HERE, modules  # noqa: F401
from tests.support.oauth_server import WHO, protected_server


@pytest.fixture
def issuer(modules):  # noqa: F811
    command = ["node", HERE / "account_provider.mjs", modules]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        url = next(line for line in process.stdout if line.startswith("http")).strip()
        with httpx2.Client(base_url=url, trust_env=False) as http:
            yield url, lambda token: http.get("/token-info", params={"token": token}).json()
        process.kill()


def test_a_browser_connects_at_oidc_provider_and_the_token_is_refreshed(bank, portal, issuer):
    (url, describe), seen, expired = issuer, [], set()

    async def verify(token):
        if token in expired or not (info := describe(token)):
            return None
        seen.append(token)
        about = {"subject": info["accountId"], "resource": info["aud"], "scopes": [info["scope"]]}
        return AccessToken(token=token, client_id=info["clientId"], **about)

    with portal.wrap_async_context_manager(protected_server()) as notes:
        notes.configure(bank.world)
        notes.issuer.load_access_token = verify
        metadata = {"resource": notes.url, "authorization_servers": [url]}
        path = "/.well-known/oauth-protected-resource/mcp"
        notes.serve(path, metadata | {"scopes_supported": ["notes"]})

        ann, page = bank.api(), bank.open("/connections")
        run = ann.run(WHO)
        page.get_by_role("button", name="Connect", exact=True).click()
        page.get_by_label("User").fill("ann@issuer")
        page.get_by_role("button", name="Allow").click()
        expect(page.get_by_text("Connected", exact=True)).to_be_visible()
        assert ann.finished(run)["answer"] == "ann@issuer"

        for _ in range(2):  # The second refresh needs the refresh token that the first one gave.
            expired.update(seen)
            assert ann.run(WHO)["answer"] == "ann@issuer"
        assert len(set(seen)) == 3
        ann.request("DELETE", "/v1/connections/notes")
        assert describe(seen[-1]) is None
