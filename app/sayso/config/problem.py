"""A problem in a configuration file, with its place and a hint."""

from collections.abc import Iterable
from dataclasses import dataclass

from sayso.language.diagnostics import suggest

Place = tuple[str | int, ...]
"""Keys and indexes from the top of the file."""


@dataclass(frozen=True, slots=True)
class ConfigProblem:
    place: Place
    cause: str
    hint: str = ""
    within: int = 0
    """The line within the plan or expression at `place`."""
    line: int = 0
    """The line in the file. When it is 0, the line is looked up from `place`."""

    @property
    def keys(self) -> str:
        """The place as a dotted path, such as `agents.bank.tools`."""
        return ".".join(key for key in self.place if isinstance(key, str))

    def at(self, file: object, line: int = 0) -> str:
        """Format the problem as `file:line: place: cause. Hint.`"""
        cause = f"{self.keys}: {self.cause}" if self.keys else self.cause
        return f"{file}:{line or self.line}: {cause.rstrip('.')}. {self.hint}".rstrip()


class UnreadableFile(Exception):
    def __init__(self, line: int, cause: str, hint: str) -> None:
        self.problem = ConfigProblem((), cause, hint, line=line)


def choose_from(name: str, known: Iterable[str]) -> str:
    """A hint for a name that is not among the known ones."""
    names = sorted(known)
    listing = f"Choose from: {', '.join(names[:40])}." if names else "None is defined."
    return suggest(name, names) or listing
