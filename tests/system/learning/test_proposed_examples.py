"""Sends each line of `learn --propose` once, unedited, to real services. `-s` shows the figures."""

import re
from pathlib import Path

import pytest

from sayso.agents.agents import connect
from sayso.authoring.drill.direct_client import DirectClient, policy_context
from sayso.authoring.propose.plan_text import propose
from sayso.authoring.tool_listing import list_server_tools
from sayso.contracts.configuration import Agent, Configuration
from sayso.contracts.roles import User
from tests.support import rest_services

pytestmark = [pytest.mark.system, pytest.mark.anyio, pytest.mark.timeout(300)]


@pytest.mark.parametrize(
    ("start", "old", "lists", "share"),
    [
        (rest_services.gitea, ("/user/repos", {"name": "old"}), ["/user/repos", "/orgs"], 0.6),
        (rest_services.kinto, ("/buckets", {}), ["/buckets", "/accounts"], 0.8),
    ],
)
async def test_most_examples_run_and_none_touches_what_was_there(start, old, lists, share):
    with start() as service:
        service.request("POST", old[0], json=old[1]).raise_for_status()
        before = [service.request("GET", path).json() for path in lists]
        listing = (await list_server_tools({"a": Agent(**service.agent())}, Path(), 30))["a"]
        tools = {
            n: {"effect": "read" if t.read_only else "write"} for n, t in listing.tools.items()
        }
        configuration = Configuration(agents={"a": service.agent(**tools)})
        async with connect(configuration.agents, Path()) as servers:
            policy = policy_context(configuration, servers, User(id="tester"))
            writes = [tool for tool in policy.rulebook.tools.values() if tool.is_write]
            proposal, client = propose(policy.rulebook, writes, {}), DirectClient(servers, policy)
            scope, ran = {}, set()
            for name, call, tool in re.findall(r"(?m)^(?:(\w+) = )?((a\.\w+)\(.*)", proposal.text):
                replies = {}
                if (result := await client.value(call, scope, replies)) is None:
                    print(tool, *(each.text[:120] for each in replies.values()))
                else:
                    scope[name] = result
                    ran.add(tool)
        assert [service.request("GET", path).json() for path in lists] == before
    covered = len(proposal.covered)
    print(f"{start.__name__}: {len(writes)} writes, {covered} with examples, {len(ran)} ran")
    assert len(ran) >= share * covered
