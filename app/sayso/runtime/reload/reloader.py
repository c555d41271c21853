"""Reloads one process, in two steps: `prepare` can fail and changes nothing, and `apply` cannot."""

import asyncio
import logging
import os
import socket
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sayso.agents.openapi.catalog import is_url
from sayso.config.changes import changes_between
from sayso.config.loader import ConfigurationError, read_document, report
from sayso.config.problem import ConfigProblem
from sayso.contracts.rulebook import Rulebook
from sayso.privacy.detection.spacy_names import NamesModelError
from sayso.runtime.agent_warnings import agent_warnings
from sayso.runtime.dependencies import Dependencies
from sayso.runtime.errors import cause_of
from sayso.runtime.reload.generations import Generation
from sayso.runtime.reload.source import ConfigurationSource
from sayso.store.errors import StoreError
from sayso.views.reloads import ProcessReport

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PreparedReload:
    """It must be given to `apply` or to `discard`, once."""

    report: ProcessReport
    generation: Generation | None = None


class Reloader:
    def __init__(self, deps: Dependencies, source: ConfigurationSource) -> None:
        self._generations, self._source = deps.generations, source
        self._metrics = deps.telemetry.metrics
        self._metrics.note_configuration(self.digest)
        self.name = f"{socket.gethostname()}, pid {os.getpid()}"

    @property
    def digest(self) -> str:
        return self._generations.current.digest

    async def digest_on_disk(self) -> str | None:
        with suppress(ConfigurationError):
            return (await asyncio.to_thread(self._source.load)).digest
        return None

    async def prepare(self) -> PreparedReload:
        """Reads the file, and connects its new and changed agents beside the present ones."""
        try:
            loaded = await asyncio.to_thread(self._source.read)
            generation = await self._source.build(loaded, self._generations)
            try:
                return PreparedReload(self._examine(generation), generation)
            except BaseException:
                self._generations.release(generation)
                raise
        except (ConfigurationError, NamesModelError, StoreError) as error:
            why = str(error)
        except Exception as error:  # Whatever a file can cause, the server must outlive it.
            log.error("The configuration could not be prepared: %s", cause_of(error))
            why = f"{self._source.path}: it cannot be loaded ({type(error).__name__})."
        log.error("The configuration was not reloaded: %s", why)
        self._metrics.note_reload(applied=False)
        return PreparedReload(ProcessReport(name=self.name, status="failed", error=why))

    def apply(self, prepared: PreparedReload) -> ProcessReport:
        found, generation = prepared.report, prepared.generation
        if generation is None:
            return found
        is_same = not found.changes and generation.digest == self.digest
        self._generations.replace(generation)
        self._metrics.note_configuration(generation.digest)
        self._metrics.note_reload(applied=True)
        log.info("The configuration was reloaded: %s.", ", ".join(found.changes) or "no change")
        for warning in found.warnings:
            log.warning("%s", warning)
        return found.model_copy(update={"status": "unchanged" if is_same else "reloaded"})

    def discard(self, prepared: PreparedReload) -> None:
        if prepared.generation:
            self._metrics.note_reload(applied=False)
            self._generations.release(prepared.generation)

    def _examine(self, new: Generation) -> ProcessReport:
        old, path = self._generations.current, self._source.path
        if problems := list(self._problems(old, new)):
            raise ConfigurationError(report(path, read_document(path), problems))
        rulebook = Rulebook.of(new.configuration, new.servers.definitions())
        return ProcessReport(
            name=self.name,
            status="ready",
            digest=new.digest,
            changes=changes_between(old.configuration, new.configuration),
            warnings=agent_warnings(rulebook, new.servers.health(), new.servers.definitions()),
        )

    def _problems(self, old: Generation, new: Generation) -> Iterator[ConfigProblem]:
        """Any other agent that is down gets only a warning, so that it holds up no new rule."""
        was, health = old.servers.health(), new.servers.health()
        kept = old.agents.connections if old.agents else []
        for name, agent in new.configuration.agents.items():
            if new.agents and new.agents.connection_to(name) in kept:
                continue
            file = agent.openapi and not is_url(agent.openapi) and Path(agent.openapi).expanduser()
            if file and not (self._source.base_dir / file).is_file():
                yield ConfigProblem(("agents", name, "openapi"), f"there is no file {file}")
            elif name in was and was[name].up and not health[name].up:
                cause = f"it works now, and would be down: {health[name].error}"
                yield ConfigProblem(("agents", name), cause)
