"""Loads a configuration's rules without its addresses and secrets, whose variables may be unset."""

import os
from pathlib import Path

from sayso.config.loader import configuration_in, read_document
from sayso.config.problem import Place
from sayso.contracts.configuration import Agent, Configuration

_RULES = {"trusted", "instructions", "tools"}
_NOWHERE = "https://offline.invalid"
"""Validation wants an address. Nothing is sent to it."""


def load_rules(path: Path) -> Configuration:
    document = read_document(path, os.environ, skipped=_is_about_connecting)
    agents = document.data.get("agents") if isinstance(document.data, dict) else None
    for agent in agents.values() if isinstance(agents, dict) else ():
        if isinstance(agent, dict):
            agent |= {"url": _NOWHERE, "openapi": _NOWHERE if "openapi" in agent else None}
    return configuration_in(path, document)


def _is_about_connecting(place: Place) -> bool:
    match place:
        case ("agents", _, key):
            return key in Agent.model_fields and key not in _RULES
    return place in (("models",), ("notify",))
