"""An import's errors, skipped rows and assumptions, as reported to the user."""

from collections.abc import Callable
from dataclasses import dataclass, field

from sayso_shop.refusal import Refusal

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the amount done and the total."""


class ImportRefused(Refusal):
    """The file cannot be imported as it is. The message names the cause and the fix."""


class InvalidRow(Exception):
    """One row cannot become a product. The message is the reason."""


@dataclass(frozen=True, slots=True)
class Skipped:
    line: int
    name: str
    reason: str
    is_fault: bool
    """False for rows that a valid export has too, such as drafts and the parents of variants."""


@dataclass(slots=True)
class ImportReport:
    skipped: list[Skipped] = field(default_factory=list)
    assumptions: dict[str, list[int]] = field(default_factory=dict)
    """What was filled in or changed, with the lines that it applies to."""

    def assume(self, assumption: str, line: int) -> None:
        self.assumptions.setdefault(assumption, []).append(line)


def quoted(text: str) -> str:
    """Quote text from the file, shortened and escaped for a terminal."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
