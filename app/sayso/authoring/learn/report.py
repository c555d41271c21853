"""What `learn` found."""

from collections.abc import Callable
from typing import Any

from sayso.contracts.contract import Frozen

Progress = Callable[[int, int, str], None]
"""Gets how many steps are done, how many there are, and a few words on the current one."""


class LearnError(Exception):
    """Nothing can be learned from these plans or this configuration. The message says why."""


class Proof(Frozen):
    """The experiments behind a contract."""

    trials: int  # Real writes, with distinct values, for which `ensure` turned from false to true.
    faults: int  # Injected faults, none of which got a wrong verdict.
    seconds: float  # The longest that a write took to show.
    undone: bool  # Whether a trial of `undo` restored what was there before.


class Learned(Frozen):
    tool: str  # As plans name it: `agent.tool`.
    agent: str
    name: str  # Its key under the agent's `tools`.
    contract: dict[str, Any]
    """The keys to add, as plain data. None replaces a key of the user's, so there may be none."""
    reads: dict[str, dict[str, Any]] = {}
    """Keys to add to the same agent's reads, by their names under `tools`, such as `absent`."""
    evidence: Proof
    notes: tuple[str, ...] = ()  # For the reviewer, such as why there is no `undo`.


class Unproved(Frozen):
    tool: str
    why: str  # The cause, and what to do about it.


class LearnReport(Frozen):
    learned: tuple[Learned, ...]
    unproved: tuple[Unproved, ...]  # Every other configured write.
    problems: tuple[str, ...] = ()  # Steps of the plans that failed, each with its plan and line.
    left_behind: dict[str, int] = {}  # Tool -> how many of its writes were not taken back.
