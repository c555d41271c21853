"""Removes an agent's credentials from its errors and results, in case the server echoes them."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import quote, unquote, unquote_plus

from sayso.contracts.configuration import Agent
from sayso.contracts.messages import ToolReply

# Not a URL parser, since errors quote exactly those URLs that are too broken to parse.
_USERINFO = re.compile(r"//([^/?#]*)@")
_QUERY = re.compile(r"[?&](?:([^=&#]*)=)?([^&#]*)")
_SECRET_NAME = re.compile(r"auth(?!or\b)|cookie|credential|key|passw|secret|token", re.IGNORECASE)
_SECRET_FLAG = re.compile(r"[\w-]*(?:key|passw(?:or)?d|secret|token)", re.IGNORECASE)
_SHORT_LENGTH = 8
_MIN_SECRET_LENGTH_IN_RESULTS = 12


def redact(text: str, agent: Agent, tokens: Iterable[str] = ()) -> str:
    """Hides whatever may be a credential. In an error, hiding too much does no harm."""
    return _hide(text, _spellings(value for _, value in _possible_secrets(agent, tokens) if value))


def redact_reply(reply: ToolReply, agent: Agent, tokens: Iterable[str] = ()) -> ToolReply:
    """A result is evidence, so only values that are surely credentials are removed from it."""
    if reply.kind != "ok":
        return replace(reply, text=redact(reply.text, agent, tokens))
    secrets = _spellings(
        value
        for name, value in _possible_secrets(agent, tokens)
        if _SECRET_NAME.search(name) and len(value) >= _MIN_SECRET_LENGTH_IN_RESULTS
    )
    if not secrets:
        return reply
    blocks = reply.blocks and tuple(_hide_within(block, secrets) for block in reply.blocks)
    content = reply.content and tuple(_hide_within(block, secrets) for block in reply.content)
    structured = _hide_within(reply.structured, secrets)
    text = _hide(reply.text, secrets)
    return replace(reply, text=text, structured=structured, blocks=blocks, content=content)


def _spellings(secrets: Iterable[str]) -> list[str]:
    """Returns each secret as it is, JSON-escaped and URL-encoded."""
    spelt = (each for s in secrets for each in (s, json.dumps(s)[1:-1], quote(s, safe="")))
    return sorted(set(spelt), key=len, reverse=True)


def _hide(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        if len(secret) < _SHORT_LENGTH:  # A value such as "prod" is hidden only as a whole word.
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
        else:
            text = text.replace(secret, "***")
    return text


def _hide_within(data: Any, secrets: list[str]) -> Any:
    if isinstance(data, dict):
        return {_hide(key, secrets): _hide_within(item, secrets) for key, item in data.items()}
    if isinstance(data, list):
        return [_hide_within(item, secrets) for item in data]
    return _hide(data, secrets) if isinstance(data, str) else data


def _possible_secrets(agent: Agent, tokens: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yields (name, value) for everything given to the server that may be a credential."""
    yield from (("token", token) for token in tokens)
    if agent.oauth:
        yield "secret", agent.oauth.secret
    for name, value in agent.headers.items():
        yield from ((name, value.strip()), (name, value.strip().rpartition(" ")[2]))
        if name.lower() == "cookie":
            yield from ((name, each.partition("=")[2].strip()) for each in value.split(";"))
    for name, value in agent.env.items():
        if _SECRET_NAME.search(name):
            yield name, value.strip()
        for userinfo in _USERINFO.findall(value):
            yield "password", userinfo.partition(":")[2]
    command = agent.command or ()
    for flag, following in zip(command, (*command[1:], ""), strict=False):
        name, has_value, value = flag.partition("=")
        if _SECRET_FLAG.fullmatch(name) and (has_value or flag.startswith("-")):
            yield name, value if has_value else following
        for userinfo in _USERINFO.findall(flag):
            yield "password", userinfo.partition(":")[2]
    for name, value in _QUERY.findall(agent.url or ""):
        yield from ((name, value), (name, unquote_plus(value)))
    for userinfo in _USERINFO.findall(agent.url or ""):
        user, _, password = userinfo.partition(":")
        basic = base64.b64encode(unquote(f"{user}:{password}").encode()).decode()
        yield from (("user", each) for each in (user, unquote(user)))
        yield from (("password", each) for each in (password, unquote(password), basic))
