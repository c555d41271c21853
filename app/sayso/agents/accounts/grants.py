"""The authorization code grant with PKCE, and the refreshing and revoking of its tokens."""

import re
import secrets
import time
from urllib.parse import quote

import httpx2
from mcp.client.auth import PKCEParameters
from pydantic import Field

from sayso.agents.accounts.discovery import AuthorizationServer, RegisteredClient, configured_client
from sayso.agents.accounts.fetching import FlowFailed, fetch, require_allowed
from sayso.agents.oauth import field_of
from sayso.contracts.configuration import Agent
from sayso.contracts.contract import Frozen

ATTEMPT_SECONDS = 15 * 60
MAX_TOKEN_LENGTH = 8192
_TOKEN = re.compile(rf"[!-~]{{1,{MAX_TOKEN_LENGTH}}}")
_RENEW_AFTER_SHARE = 0.8
_PASSING_ERRORS = ("temporarily_unavailable", "server_error", "slow_down")


class GrantRefused(FlowFailed):
    """The issuer will never accept this code or refresh token."""


class PendingSignIn(Frozen):
    """A sign-in that a person has begun at an issuer."""

    issuer: AuthorizationServer
    client: RegisteredClient | None
    """None stands for the configured client, whose secret may change."""
    redirect_uri: str
    state: str = Field(repr=False)
    verifier: str = Field(repr=False)
    expires_at: float


class AccountGrant(Frozen):
    """A person's tokens for one server. A token that they pasted has no issuer."""

    access_token: str = Field(repr=False)
    refresh_token: str | None = Field(default=None, repr=False)
    renew_at: float | None = None
    expires_at: float | None = None
    issuer: AuthorizationServer | None = None
    client: RegisteredClient | None = None

    @property
    def tokens(self) -> list[str]:
        return [each for each in (self.access_token, self.refresh_token) if each]


def is_token(text: str) -> bool:
    return bool(_TOKEN.fullmatch(text))


async def begin(
    agent: Agent,
    issuer: AuthorizationServer,
    client: RegisteredClient | None,
    redirect_uri: str,
    state_prefix: str,
) -> tuple[PendingSignIn, str]:
    """Returns the attempt, and the address at which the person signs in."""
    try:
        await require_allowed(agent, issuer.authorization_url)
    except (OSError, UnicodeError):
        raise FlowFailed("the issuer's sign-in page is on a host that does not exist") from None
    pkce = PKCEParameters.generate()
    attempt = PendingSignIn(
        issuer=issuer,
        client=client,
        redirect_uri=redirect_uri,
        state=state_prefix + secrets.token_urlsafe(24),
        verifier=pkce.code_verifier,
        expires_at=time.time() + ATTEMPT_SECONDS,
    )
    query = {
        "response_type": "code",
        "client_id": _client(agent, client).id,
        "redirect_uri": redirect_uri,
        "state": attempt.state,
        "code_challenge": pkce.code_challenge,
        "code_challenge_method": "S256",
        "resource": issuer.resource,
        "scope": issuer.scope,
        "audience": agent.oauth.audience if agent.oauth else None,
        # Without this, an OpenID provider ignores `offline_access` and gives no refresh token.
        "prompt": "consent" if "offline_access" in (issuer.scope or "").split() else None,
    }
    given = {name: value for name, value in query.items() if value}
    return attempt, str(httpx2.URL(issuer.authorization_url).copy_merge_params(given))


async def exchange(
    agent: Agent, attempt: PendingSignIn, code: str, answered_by: str
) -> AccountGrant:
    """`answered_by` is the `iss` that came with the code, if any."""
    issuer = attempt.issuer
    if issuer.url and (answered_by or issuer.names_itself) and answered_by != issuer.url:
        raise FlowFailed("the code does not come from the issuer that was asked")
    form = {
        "grant_type": "authorization_code",
        "code": code,
        "redirect_uri": attempt.redirect_uri,
        "code_verifier": attempt.verifier,
    }
    return await _request_tokens(agent, issuer, attempt.client, form)


async def refresh(agent: Agent, grant: AccountGrant) -> AccountGrant:
    if not (grant.issuer and grant.refresh_token):
        raise GrantRefused("there is no refresh token")
    form = {"grant_type": "refresh_token", "refresh_token": grant.refresh_token}
    return await _request_tokens(agent, grant.issuer, grant.client, form)


async def revoke(agent: Agent, grant: AccountGrant) -> None:
    """Asks the issuer to end the grant (RFC 7009), if it offers that."""
    if grant.issuer and grant.issuer.revocation_url:
        form = {"token": grant.refresh_token or grant.access_token}
        await _post(agent, grant.issuer.revocation_url, _client(agent, grant.client), form)


async def _request_tokens(
    agent: Agent, issuer: AuthorizationServer, client: RegisteredClient | None, form: dict[str, str]
) -> AccountGrant:
    began, form = time.time(), form | {"resource": issuer.resource}
    response = await _post(agent, issuer.token_url, _client(agent, client), form)
    status, error = response.status_code, field_of(response, "error")
    if status != 200 or error:
        known = re.fullmatch(r"(invalid|unauthorized|unsupported)_[a-z_]{1,20}", error)
        message = f"the issuer answered HTTP {status}" + (f", {known[0]}" if known else "")
        # An operator can mend the configured client, and nobody then has to connect again.
        may_pass = error in _PASSING_ERRORS or (error == "invalid_client" and client is None)
        is_final = error and status < 500 and status != 429 and not may_pass
        raise GrantRefused(message) if is_final else FlowFailed(message)
    token, kind = field_of(response, "access_token"), field_of(response, "token_type") or "bearer"
    if not is_token(token) or kind.lower() != "bearer":
        raise FlowFailed("the issuer's answer holds no bearer token")
    stated = re.match(r"[1-9][0-9]{0,9}", field_of(response, "expires_in"))
    return AccountGrant(
        access_token=token,
        refresh_token=field_of(response, "refresh_token") or form.get("refresh_token"),
        renew_at=began + int(stated[0]) * _RENEW_AFTER_SHARE if stated else None,
        expires_at=began + int(stated[0]) if stated else None,
        issuer=issuer,
        client=client,
    )


def _client(agent: Agent, registered: RegisteredClient | None) -> RegisteredClient:
    if client := registered or configured_client(agent):
        return client
    raise GrantRefused("the client that got this grant is no longer configured")


async def _post(
    agent: Agent, url: str, client: RegisteredClient, form: dict[str, str]
) -> httpx2.Response:
    form, login = form | {"client_id": client.id}, None
    if client.secret and client.auth_method == "client_secret_post":
        form["client_secret"] = client.secret
    elif client.secret and client.auth_method != "none":
        login = quote(client.id, safe=""), quote(client.secret, safe="")  # RFC 6749, 2.3.1.
    return await fetch(agent, "POST", url, data=form, auth=login)
