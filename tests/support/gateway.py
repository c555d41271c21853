"""An agent at the gateway, on the official client.

async with world.serving() as ann, gateway(ann) as agent:
    result = await agent.call("bank__deposit", cents=5)
    assert text_of(result).endswith("read back.")
"""

import time
from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from sayso.api.auth.tokens import DAY_SECONDS, TokenClaims, TokenPurpose
from sayso.contracts.roles import User

ANN = User(id="ann", roles=("customer",))


class GatewayAgent:
    def __init__(self, mcp, token):
        self.mcp, self.token = mcp, token

    async def call(self, tool, /, **arguments):
        return await self.mcp.call_tool(tool, arguments)

    async def ok(self, tool, /, **arguments):
        result = await self.call(tool, **arguments)
        assert not result.is_error, text_of(result)
        return result

    async def error(self, label, tool, /, **arguments):
        result = await self.call(tool, **arguments)
        assert result.is_error, text_of(result)
        assert text_of(result).startswith(f"{label}: "), text_of(result)
        assert result.structured_content is None
        return result

    async def outcome(self, earlier):
        """The call's own result, once its run has ended."""
        while run_of(earlier)["status"] != "finished":
            earlier = await self.call("sayso__wait", run_id=run_of(earlier)["id"])
        return earlier


@asynccontextmanager
async def gateway(person, user=ANN, *, token=None, mode="auto", path="/mcp/tools"):
    """`person` is a client from `world.serving()`. Pass `token` to be the same agent again."""
    # Like the token of `sayso mcp`, it has no name, so it still works after an erasure.
    claims = TokenClaims(user, int(time.time() + DAY_SECONDS), mcp_only=True)
    token = token or person.tokens.sign(claims, TokenPurpose.BEARER)
    url, headers = str(person.http.base_url.join(path)), {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, verify=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as mcp,
    ):
        yield GatewayAgent(mcp, token)


def text_of(result):
    return "\n".join(block.text for block in result.content if block.type == "text")


def run_of(result):
    return result.meta["sayso/run"]


async def decide(person, result, action="approve"):
    """Has a person decide the wait that this result reports."""
    return await person.decide(await person.get(run_of(result)), action)
