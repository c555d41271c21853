"""Checks and normalises the URLs in the settings."""

import ipaddress
import re
from urllib.parse import urlsplit

_ORIGIN = re.compile(r"https?://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?")


def origin(text: str) -> str:
    """The origin as a browser sends it: in lower case, without a default port."""
    text = text.strip().rstrip("/").lower()
    if not _ORIGIN.fullmatch(text):
        raise ValueError("write it as https://HOST or https://HOST:PORT, with no path or *")
    return text.removesuffix(":443" if text.startswith("https:") else ":80")


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.rpartition(".")[2] == "localhost"  # RFC 6761 reserves *.localhost too.


def require_secure_url(url: str) -> str:
    """Require HTTPS or loopback, because keys and secrets are sent to this URL."""
    parts = urlsplit(url)
    safe = parts.scheme == "https" or (parts.scheme == "http" and is_loopback(url))
    if not (safe and parts.hostname and parts.port != 0) or parts.username:
        raise ValueError("write it as https://HOST/PATH; http is only for this machine")
    return url
