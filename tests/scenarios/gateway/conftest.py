import pytest

from tests.scenarios.gateway import drive as served
from tests.scenarios.gateway import scripted as any_tools


@pytest.fixture
def drive(world):
    """An untrusted agent with drafted contracts: no `ensure`, and here no approval either."""
    reads = dict.fromkeys(("read", "search", "contact", "picture", "listing"), {"effect": "read"})  # noqa: RUF024
    writes = {name: {"effect": "write", "approval": []} for name in ("write", "add", "remove")}
    served.agent = {"python": f"{served.__name__}:server", "tools": reads | writes}
    served.tools = served.agent["tools"]
    world.configuration.setdefault("agents", {})["drive"] = served.agent
    world.configuration["roles"]["customer"].append("drive:*")
    for state in served.files, served.items, served.searches:
        state.clear()
    return served


@pytest.fixture
def scripted(world):
    """The agent `app`, which has the tools that a test adds."""
    for state in any_tools.definitions, any_tools.answers, any_tools.contracts, any_tools.calls:
        state.clear()
    agent = {"python": f"{any_tools.__name__}:server", "tools": any_tools.contracts}
    world.configuration.setdefault("agents", {})["app"] = agent
    world.configuration["roles"]["customer"].append("app:*")
    return any_tools
