"""Finds where a server's users sign in (RFC 9728 and RFC 8414), and registers Sayso (RFC 7591)."""

from collections.abc import Iterable
from typing import TypeVar

import httpx2
from mcp.client.auth import utils
from mcp.shared.auth import OAuthClientInformationFull, OAuthMetadata, ProtectedResourceMetadata
from mcp.shared.auth_utils import check_resource_allowed
from pydantic import BaseModel, Field, ValidationError

from sayso.agents.accounts.fetching import FlowFailed, fetch, origin_of
from sayso.contracts.configuration import Agent, OAuth
from sayso.contracts.contract import Frozen

Metadata = TypeVar("Metadata", bound=BaseModel)

_AUTH_METHODS = ("client_secret_basic", "client_secret_post", "none")
_GRANTS = ["authorization_code", "refresh_token"]
_PING = {"jsonrpc": "2.0", "id": 0, "method": "ping"}


class AuthorizationServer(Frozen):
    """A server's authorization server, and what to ask it for."""

    url: str | None = None
    authorization_url: str
    token_url: str
    registration_url: str | None = None
    revocation_url: str | None = None
    auth_methods: tuple[str, ...] = ()
    names_itself: bool = False
    """Whether it promises to send `iss` back with the code (RFC 9207)."""
    resource: str
    scope: str | None


class RegisteredClient(Frozen):
    """The client as which Sayso is known to an issuer."""

    id: str
    secret: str | None = Field(repr=False)
    auth_method: str
    expires_at: float | None = None


async def discover(agent: Agent) -> AuthorizationServer:
    """What the agent's `oauth` states is used in place of what the server says."""
    oauth = agent.oauth or OAuth()
    # A login or a key in the agent's URL is not for the issuer.
    url = str(httpx2.URL(agent.url or "").copy_with(userinfo=b"", query=None, fragment=None))
    if oauth.authorization_url and oauth.token_url:
        return AuthorizationServer(
            url=oauth.issuer,
            authorization_url=oauth.authorization_url,
            token_url=oauth.token_url,
            resource=oauth.resource or url,
            scope=oauth.scope,
        )
    method, ping = ("GET", None) if agent.openapi else ("POST", _PING)
    challenge = await fetch(agent, method, agent.url or "", json=ping, headers=agent.headers)
    protected = await _protected_resource(agent, url, challenge)
    named = oauth.issuer or (str(protected.authorization_servers[0]) if protected else None)
    found = await _issuer_metadata(agent, url, named)
    challenged = utils.extract_scope_from_www_auth(challenge)
    # The SDK would otherwise ask for every scope that the issuer has, for any server.
    needed = challenged or (" ".join(protected.scopes_supported or ()) if protected else "")
    scope = oauth.scope or (
        needed and utils.get_client_metadata_scopes(needed, None, found, _GRANTS)
    )
    return AuthorizationServer(
        url=str(found.issuer),
        authorization_url=oauth.authorization_url or str(found.authorization_endpoint),
        token_url=oauth.token_url or str(found.token_endpoint),
        registration_url=str(found.registration_endpoint or "") or None,
        revocation_url=str(found.revocation_endpoint or "") or None,
        auth_methods=tuple(found.token_endpoint_auth_methods_supported or ()),
        names_itself=bool(found.authorization_response_iss_parameter_supported),
        resource=oauth.resource or (str(protected.resource) if protected else url),
        scope=scope or None,
    )


async def _protected_resource(
    agent: Agent, url: str, challenge: httpx2.Response
) -> ProtectedResourceMetadata | None:
    hint = utils.extract_resource_metadata_from_www_auth(challenge)
    places = utils.build_protected_resource_metadata_discovery_urls(hint, url)
    own = [each for each in places if origin_of(each) == origin_of(url)]
    found = await _first(agent, ProtectedResourceMetadata, own)
    # A server that could name another resource would be handed tokens that open that one.
    configured = agent.oauth and agent.oauth.resource
    if found and not (configured or check_resource_allowed(url, str(found.resource))):
        raise FlowFailed("the server's metadata describes another server")
    return found


async def _issuer_metadata(agent: Agent, url: str, issuer: str | None) -> OAuthMetadata:
    places = utils.build_oauth_authorization_server_metadata_discovery_urls(issuer, url)
    if (found := await _first(agent, OAuthMetadata, places)) is None:
        raise FlowFailed("the server does not say where its users sign in. Paste a token instead")
    if issuer and not utils.issuers_match(str(found.issuer), issuer):
        raise FlowFailed("the issuer's metadata describes another issuer")
    if "S256" not in (found.code_challenge_methods_supported or ["S256"]):
        raise FlowFailed("the issuer does not support PKCE with S256")
    return found


async def _first(agent: Agent, model: type[Metadata], urls: Iterable[str]) -> Metadata | None:
    for url in dict.fromkeys(urls):
        response = await fetch(agent, "GET", url)
        if response.status_code >= 500:
            raise FlowFailed(f"{response.url.host[:100]} answered HTTP {response.status_code}")
        if response.status_code == 200 and (found := _parse(model, response)):
            return found
    return None


def _parse(model: type[Metadata], response: httpx2.Response) -> Metadata | None:
    try:
        return model.model_validate_json(response.content)
    except ValidationError:
        return None


def configured_client(agent: Agent) -> RegisteredClient | None:
    if not (agent.oauth and agent.oauth.client_id):
        return None
    secret = agent.oauth.secret
    method = agent.oauth.auth_method if secret else "none"
    return RegisteredClient(id=agent.oauth.client_id, secret=secret or None, auth_method=method)


async def register(
    agent: Agent, issuer: AuthorizationServer, redirect_uri: str
) -> RegisteredClient:
    advice = "An operator can set `oauth.client_id`, or you can paste a token"
    if issuer.registration_url is None:
        raise FlowFailed(f"the issuer does not register clients. {advice}")
    method = next((each for each in _AUTH_METHODS if each in issuer.auth_methods), _AUTH_METHODS[0])
    request = {
        "client_name": "Sayso",
        "redirect_uris": [redirect_uri],
        "grant_types": _GRANTS,
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
    } | ({"scope": issuer.scope} if issuer.scope else {})
    response = await fetch(agent, "POST", issuer.registration_url, json=request)
    made = _parse(OAuthClientInformationFull, response) if response.is_success else None
    if not (made and made.client_id):
        status = response.status_code
        raise FlowFailed(f"the issuer did not register Sayso (HTTP {status}). {advice}")
    return RegisteredClient(
        id=made.client_id,
        secret=made.client_secret,
        auth_method=(made.token_endpoint_auth_method or method) if made.client_secret else "none",
        expires_at=made.client_secret_expires_at or None,
    )
