import pytest

from tests.scenarios.gateway import drive as served


@pytest.fixture
def drive(world):
    """An untrusted agent with drafted contracts: no `ensure`, and here no approval either."""
    reads = dict.fromkeys(("read", "search", "contact", "picture", "listing"), {"effect": "read"})  # noqa: RUF024
    writes = {name: {"effect": "write", "approval": []} for name in ("write", "add", "remove")}
    served.agent = {"python": f"{served.__name__}:server", "tools": reads | writes}
    served.tools = served.agent["tools"]
    world.configuration["agents"] = {"drive": served.agent}
    world.configuration["roles"]["customer"].append("drive:*")
    for state in served.files, served.items, served.searches:
        state.clear()
    return served
