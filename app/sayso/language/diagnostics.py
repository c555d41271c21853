"""Diagnostics: the one format in which the parser, the checker and the gates report problems."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from rapidfuzz import fuzz, process

Severity = Literal["error", "warning"]

_MAX_NAME_LENGTH = 100
_MAX_CANDIDATES = 2_000


@dataclass(frozen=True)
class Diagnostic:
    """A problem found in a plan. The planner reads it, so it never quotes a marked value."""

    gate: str
    code: str
    severity: Severity
    message: str
    line: int | None = None
    step: str | None = None
    hint: str | None = None


class ParseError(Exception):
    """The text cannot be parsed as a plan or an expression."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(" ".join(diagnostic.message for diagnostic in self.diagnostics))


def suggest(name: str, candidates: Iterable[str]) -> str | None:
    """Return a "Did you mean" hint if one of the candidates is close to `name`."""
    choices = sorted(c for c in islice(candidates, _MAX_CANDIDATES) if len(c) <= _MAX_NAME_LENGTH)
    name = name[:_MAX_NAME_LENGTH]
    if close := process.extractOne(
        name, choices, scorer=fuzz.ratio, processor=str.lower, score_cutoff=70
    ):
        return f"Did you mean {close[0]}?"
    longer = [choice for choice in choices if name.lower() in choice.lower().split("_")]
    return f"Did you mean {min(longer, key=len)}?" if longer else None
