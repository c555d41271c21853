"""The user's configuration with the learned keys in it, checked to mean exactly that."""

import codecs
import os
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from sayso.agents.redaction import redact
from sayso.authoring.files import replace_file
from sayso.authoring.learn.output.boilerplate import without_boilerplate
from sayso.authoring.learn.output.insertion import Additions, with_additions
from sayso.authoring.learn.report import Learned, LearnReport
from sayso.authoring.tool_listing import ToolListing
from sayso.config.decoding import decode
from sayso.config.loader import ConfigurationError, configuration_in, load_configuration
from sayso.config.problem import UnreadableFile
from sayso.config.short_forms import expand_short_forms
from sayso.config.yaml_document import Document
from sayso.contracts.configuration import Agent, Configuration

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",  # Before UTF-16's, with which it starts.
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


class ConfigurationFile:
    """The file as it is now, which may be after an edit that was made while `learn` ran."""

    def __init__(self, path: Path) -> None:
        self._path, self._agents = path, load_configuration(path).agents
        self._content = path.read_bytes()
        self._mark = next((mark for mark in _MARKS if self._content.startswith(mark)), b"")

    def with_learned(self, report: LearnReport, listings: Mapping[str, ToolListing]) -> str:
        """Raises `ConfigurationError` rather than return a text that means anything else."""
        original = text = decode(self._content).removesuffix("\n") + "\n"
        additions = _additions(report, self._agents)
        for agent, added in additions["agents"].items():
            proved = [each.name for each in report.learned if each.agent == agent]
            listing = listings.get(agent, ToolListing({}))
            text = without_boilerplate(text, agent, listing, proved, added["tools"])
        text = with_additions(text, additions)
        meant = _merged(Document(original.encode(), os.environ).data, additions)
        if _load(text) != Configuration.model_validate(expand_short_forms(meant)):
            raise ConfigurationError(f"{self._path}: its layout cannot take the new keys.")
        raw = self._content.replace(b"\0", b"")
        return text.replace("\n", "\r\n") if 2 * raw.count(b"\r\n") > raw.count(b"\n") else text

    def save(self, text: str) -> None:
        """Keeps the file's encoding."""
        replace_file(self._path, self._mark + text.encode(_MARKS.get(self._mark, "utf-8")))


def _additions(report: LearnReport, agents: Mapping[str, Agent]) -> Additions:
    by_agent = Additions()
    for learned in report.learned:
        if (agent := agents.get(learned.agent)) is None:
            raise ConfigurationError(f"The agent {learned.agent} is no longer configured.")
        tools = by_agent.setdefault(learned.agent, Additions(tools=Additions()))["tools"]
        for name, keys in {learned.name: learned.contract, **learned.reads}.items():
            if name not in agent.tools:
                raise ConfigurationError(f"The tool {name} is no longer configured.")
            tools.setdefault(name, Additions()).update(keys)
        tools[learned.name].remark = redact(_remark(learned), agent, ())
    return Additions(agents=by_agent)


def _remark(learned: Learned) -> str:
    evidence = learned.evidence
    undo = " and an undo" if evidence.undone else ""
    proof = f"Proved by {evidence.trials} trials{undo}, and under {evidence.faults} faults."
    return " ".join([proof, *learned.notes])


def _merged(data: dict[str, Any], additions: Additions) -> dict[str, Any]:
    for name, value in additions.items():
        if isinstance(value, Additions):
            _merged(data[name], value)
        elif data.get(name) is None:
            data[name] = deepcopy(value)
    return data


def _load(text: str) -> Configuration:
    name = Path("the result")
    try:
        return configuration_in(name, Document(text.encode(), os.environ))
    except UnreadableFile as error:
        raise ConfigurationError(error.problem.at(name)) from None
