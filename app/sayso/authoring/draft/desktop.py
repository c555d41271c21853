"""Fits a draft to a desktop client's servers, which must go on working as they did there."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from sayso.authoring.draft.guesses import lookup_arguments
from sayso.authoring.draft.layout import AgentDraft
from sayso.authoring.draft.sources import Source
from sayso.contracts.configuration import Agent
from sayso.contracts.tool import Tool

INHERITED = ("HOME", "LOGNAME", "PATH", "SHELL", "USER")
"""Desktop clients give a server these variables. Sayso itself passes on only its own PATH."""

_PATH_SEPARATORS = re.compile(r"[=,:;]")


def is_sayso(source: Source) -> bool:
    """Whether it is the entry that `sayso wrap` prints, which must not be put behind itself."""
    return source.command[1:2] == ("mcp",) and Path(source.command[0]).stem == "sayso"


def located(source: Source, workspace: Path) -> Source:
    """Fixes a program and its folder, since a client has no useful PATH or working folder."""
    if not source.command:
        return source
    program, *args = source.command
    cwd = source.cwd or ""
    if not cwd.startswith("$"):
        cwd = str(workspace / os.path.expanduser(cwd))  # noqa: PTH111
    program = os.path.expanduser(program)  # noqa: PTH111
    # Links are not resolved, since a virtual environment's Python is one.
    if os.sep not in program and (found := shutil.which(program, path=source.env.get("PATH"))):
        program = str(Path(found).absolute())
    return replace(source, command=(program, *args), cwd=cwd)


def inherited_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: environment[name] for name in INHERITED if environment.get(name)}


def let_reads_look_up_people(draft: AgentDraft) -> None:
    """Otherwise a read of a file that is named after a person would wait for an approval."""
    for index, tool in enumerate(draft.tools):
        if not tool.is_write:
            accepted = {"accepts_personal": tuple(lookup_arguments(tool))}
            given = {name: getattr(tool, name) for name in Tool.model_fields}  # Not what it caches.
            draft.tools[index] = Tool(
                **given | {"contract": tool.contract.model_copy(update=accepted)}
            )


def served_folders(agent: Agent) -> Iterator[Path]:
    """The folders that a server's arguments and variables name, as in `--root=DIR` or a mount."""
    if not agent.command:
        return
    given = [*agent.command[1:], *(v for name, v in agent.env.items() if name not in INHERITED)]
    for text in given:
        parts = [] if "://" in text else _PATH_SEPARATORS.split(text)
        for part in dict.fromkeys((text, *parts)):
            path = os.path.join(agent.cwd or "", os.path.expanduser(part))  # noqa: PTH111, PTH118
            if part and os.path.isdir(path):  # noqa: PTH112  (Path's raises for a long name.)
                yield Path(path).resolve()
