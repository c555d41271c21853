"""Checks and drills have no signed-in user, so the operator lends them a token of their own."""

import os
from collections.abc import Mapping

from sayso.contracts.configuration import Agent


def token_variable(name: str) -> str:
    return f"SAYSO_ACCOUNT_{name.upper()}"


def with_operators_accounts(agents: Mapping[str, Agent]) -> dict[str, Agent]:
    """Each `per_user` agent whose variable is set becomes one that is called with that token."""
    changed = dict(agents)
    for name, agent in agents.items():
        if agent.is_per_user and (token := os.environ.get(token_variable(name), "").strip()):
            headers = agent.headers | {"Authorization": f"Bearer {token}"}
            shared = {"credentials": "shared", "oauth": None, "headers": headers}
            changed[name] = agent.model_copy(update=shared)
    return changed
