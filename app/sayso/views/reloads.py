"""The JSON models in which the API reports a reload."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel

ProcessStatus = Literal["reloaded", "unchanged", "ready", "failed", "differs", "no_answer"]
"""A process is `ready` if it could have reloaded, and another one could not."""

_WORDS: dict[ProcessStatus, str] = {
    "reloaded": "reloaded",
    "unchanged": "had this configuration already",
    "ready": "accepts the file, but keeps the old configuration",
    "failed": "cannot load the file",
    "differs": "has another file than the rest",
    "no_answer": "did not answer, and reloads when it is back",
}


class ProcessReport(BaseModel):
    name: str
    """Its host and process id."""
    status: ProcessStatus
    digest: str | None = None
    """The SHA-256 of the file that it read."""
    changes: list[str] = []
    warnings: list[str] = []
    error: str | None = None

    @property
    def line(self) -> str:
        file = f" (file {self.digest[:12]})" if self.digest else ""
        return f"{self.name}: {_WORDS[self.status]}{file}"


class ReloadReport(BaseModel):
    applied: bool
    """If this is false, every process keeps the configuration that it had."""
    processes: list[ProcessReport]

    @property
    def is_complete(self) -> bool:
        return self.applied and all(p.status in ("reloaded", "unchanged") for p in self.processes)

    def distinct(self, field: Literal["changes", "warnings"]) -> list[str]:
        return list(dict.fromkeys(text for each in self.processes for text in getattr(each, field)))

    def problems(self) -> Iterator[str]:
        yield from dict.fromkeys(each.error for each in self.processes if each.error)
        for each in self.processes:
            if each.status in ("differs", "no_answer"):
                yield f"{each.line}."
        if not self.applied:
            yield "Nothing was reloaded. The old configuration stays in force."
