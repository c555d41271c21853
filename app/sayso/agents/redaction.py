"""Keeping an agent's credentials out of its errors and results, even where a server echoes them."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, unquote, unquote_plus

from sayso.contracts.configuration import Agent
from sayso.contracts.messages import ToolReply

# Not a URL parser: a URL that is too broken to parse is the one that errors quote.
_USERINFO = re.compile(r"//([^/?#]*)@")
_QUERY = re.compile(r"[?&](?:([^=&#]*)=)?([^&#]*)")
_SECRET_NAME = re.compile(r"auth(?!or\b)|cookie|credential|key|passw|secret|token", re.IGNORECASE)
_SECRET_FLAG = re.compile(r"[\w-]*(?:key|passw(?:or)?d|secret|token)", re.IGNORECASE)
_SHORT = 8
_SHORT_IN_DATA = 12


def redact(text: str, agent: Agent, tokens: Iterable[str] = ()) -> str:
    """For an error, where hiding too much does no harm."""
    return _hide(text, _longest_first(value for _, value in _given(agent, tokens) if value))


def redact_reply(reply: ToolReply, agent: Agent, tokens: Iterable[str] = ()) -> ToolReply:
    """A result is evidence, so only what is surely a credential is taken out of it."""
    if reply.kind != "ok":
        return ToolReply(reply.kind, redact(reply.text, agent, tokens))
    secrets = _longest_first(
        value
        for name, value in _given(agent, tokens)
        if _SECRET_NAME.search(name) and len(value) >= _SHORT_IN_DATA
    )
    if not secrets:
        return reply
    blocks = reply.blocks and tuple(_hide_within(block, secrets) for block in reply.blocks)
    return ToolReply(
        "ok", _hide(reply.text, secrets), _hide_within(reply.structured, secrets), blocks
    )


def _longest_first(secrets: Iterable[str]) -> list[str]:
    """Each as it is, as JSON text spells it, and as a link does."""
    spelt = (each for s in secrets for each in (s, json.dumps(s)[1:-1], quote(s, safe="")))
    return sorted(set(spelt), key=len, reverse=True)


def _hide(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        if len(secret) < _SHORT:  # A value such as "prod" is hidden only as a word of its own.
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


def _given(agent: Agent, tokens: Iterable[str]) -> Iterator[tuple[str, str]]:
    """What the server was told that may be a credential, in each spelling, with its name."""
    yield from (("token", token) for token in tokens)
    if agent.oauth:
        yield "secret", agent.oauth.client_secret.get_secret_value()
    for name, value in agent.headers.items():
        yield from ((name, value.strip()), (name, value.strip().rpartition(" ")[2]))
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
