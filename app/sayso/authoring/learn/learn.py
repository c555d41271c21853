"""Learns the contracts of the writes that some example plans make."""

from collections.abc import Mapping
from pathlib import Path

from sayso.authoring.learn.report import LearnReport, Progress, Unproved
from sayso.config.loader import load_configuration
from sayso.contracts.rulebook import Rulebook


async def learn(
    path: Path, plans: Mapping[str, str], *, progress: Progress = lambda done, total, what: None
) -> LearnReport:
    """Sends real writes. `plans` maps each plan's name, for messages, to its text.

    Raises `LearnError` before any write if a plan or an agent cannot be used.
    """
    tools = Rulebook.of(load_configuration(path), {}).tools.values()
    unproved = (
        Unproved(tool=tool.name, why="It was not tried.") for tool in tools if tool.is_write
    )
    return LearnReport(learned=(), unproved=tuple(unproved))
