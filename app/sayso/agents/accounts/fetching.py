"""The HTTP requests of the authorization flow, and the addresses that they may go to.

A server names its own issuer, and the issuer its endpoints. Unchecked, either could make Sayso send
requests into the network that it runs in.
"""

import asyncio
import ipaddress
import socket
from typing import Any

import httpx2

from sayso.agents.http import tls_context
from sayso.agents.oauth import MAX_ANSWER_BYTES
from sayso.contracts.configuration import Agent
from sayso.response_limit import limit_body

FETCH_SECONDS = 10.0
_NAT64 = ipaddress.ip_network("64:ff9b::/96")

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


class FlowFailed(Exception):
    """The message quotes neither a secret nor free text from the server or its issuer."""


def origin_of(url: str) -> tuple[str, str, int | None]:
    try:
        parts = httpx2.URL(url)
    except httpx2.InvalidURL:
        raise FlowFailed("the server names an address that is malformed") from None
    return parts.scheme, parts.raw_host.decode(), parts.port


async def require_allowed(agent: Agent, url: str) -> None:
    """Allows the origins in the configuration, and public hosts over HTTPS.

    A server on this machine may also name an issuer on this machine. A host whose address changes
    after this check gains nothing, since no private service holds a certificate for its name.
    """
    oauth = agent.oauth
    named = (oauth.issuer, oauth.authorization_url, oauth.token_url) if oauth else ()
    scheme, host, port = origin = origin_of(url)
    if origin in (origin_of(each) for each in (agent.url, *named) if each):
        return
    if _is_loopback(host) and _is_loopback(origin_of(agent.url or "")[1]):
        return
    if scheme != "https" or not all(map(_is_public, await _addresses(host, port))):
        raise FlowFailed(
            f"the server names {host[:100]}, which is not a public HTTPS host. "
            "If that is its issuer, an operator can name it as `oauth.issuer`"
        )


async def fetch(agent: Agent, method: str, url: str, **options: Any) -> httpx2.Response:
    """Follows no redirect, and limits the answer's size and time."""
    headers = {"Accept": "application/json", "Accept-Encoding": "identity"}
    hooks = {"response": [_limit_size]}
    try:
        async with asyncio.timeout(FETCH_SECONDS):
            await require_allowed(agent, url)
            async with httpx2.AsyncClient(
                headers=headers, event_hooks=hooks, timeout=FETCH_SECONDS, verify=tls_context()
            ) as http:
                return await http.request(method, url, **options)
    except (httpx2.HTTPError, TimeoutError, OSError, UnicodeError) as error:
        host = origin_of(url)[1][:100]
        raise FlowFailed(f"{host} cannot be reached ({type(error).__name__})") from None


async def _limit_size(response: httpx2.Response) -> None:
    response.headers.pop("content-encoding", None)  # Decompressing would get around the limit.
    limit_body(response, MAX_ANSWER_BYTES, FlowFailed("an answer is over the limit of 64 KiB"))


async def _addresses(host: str, port: int | None) -> list[Address]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return [ipaddress.ip_address(each[4][0]) for each in found]


def _is_public(address: Address) -> bool:
    if isinstance(address, ipaddress.IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        address = ipaddress.IPv4Address(address.packed[-4:])
    return address.is_global and not address.is_multicast


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
