"""`sayso wrap`: puts a desktop client's servers behind Sayso."""

import json
import os
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sayso.cli.commands.contracts.draft import selected_sources
from sayso.cli.environment import SETTINGS_FILE, desktop_folder, save_settings
from sayso.cli.errors import CommandError, ExitCode
from sayso.cli.options import Timeout, async_command
from sayso.cli.ui.text import counted, one_line, printable, warn

if TYPE_CHECKING:
    from sayso.authoring.draft.draft import Draft
    from sayso.contracts.configuration import Agent

CONFIGURATION_FILE = "sayso.yaml"


@async_command
async def wrap(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A desktop client's mcpServers JSON file.")
    ],
    names: Annotated[
        list[str] | None,
        typer.Option(
            "--name", metavar="SERVER", help="May be repeated. Default: every enabled server."
        ),
    ] = None,
    data_dir: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            envvar="SAYSO_DATA_DIR",
            help="For the configuration, key and journal. Default: your folder for apps' settings.",
        ),
    ] = None,
    allow_reach: Annotated[
        bool, typer.Option("--allow-reach", help="Accept a data folder inside a server's folder.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace an earlier configuration, keeping a copy.")
    ] = False,
    timeout: Timeout = 60,
) -> None:
    """Draft a configuration for a client's servers, and print the entry that replaces them.

    It calls no tool, and does not change FILE. Exits with 1 if a server had to be left out.
    """
    from sayso.authoring.draft import desktop
    from sayso.authoring.draft.draft import Draft, draft
    from sayso.authoring.draft.layout import WRAPPED_HEADER
    from sayso.authoring.draft.sources import workspace_of
    from sayso.cli.connection import login_name
    from sayso.cli.server.process import filtering_stderr

    folder = (data_dir or desktop_folder()).expanduser().resolve()
    sources = [each for each in selected_sources(file, names or ()) if not desktop.is_sayso(each)]
    if not sources:
        raise CommandError(f"{file} lists only Sayso itself, so there is nothing to wrap.")
    # The user already runs these servers, so their read-only hints are believed.
    result = Draft(inherited=desktop.inherited_variables(os.environ), trust_hints=True)
    with filtering_stderr(result.credentials.scrub):  # A server may log its credentials.
        await draft([desktop.located(s, workspace_of(file)) for s in sources], timeout, result)
    for name, why in result.left_out.items():
        typer.echo(one_line(f"error: {name} cannot be wrapped: {why.rstrip('.')}."), err=True)
    if not result.agents:
        raise typer.Exit(ExitCode.FAILED)
    for agent in result.agents:
        desktop.let_reads_look_up_people(agent)
    _check_reach(folder, result.load(result.agents).agents, allow_reach)
    _save(folder, result.text(WRAPPED_HEADER), result, force)

    user, wrapped = login_name(), [s.name for s in sources if s.name not in result.left_out]
    _say("", *_summary(result), "", f"In {file}, replace {_listed(wrapped)} with this entry:", "")
    typer.echo(json.dumps({"mcpServers": {"sayso": _entry(folder, user)}}, indent=2))
    _say("", *_next_steps(folder, user, result))
    if result.left_out:
        raise typer.Exit(ExitCode.FAILED)


def _check_reach(folder: Path, agents: Mapping[str, "Agent"], allowed: bool) -> None:
    from sayso.authoring.draft.desktop import served_folders

    for name, agent in agents.items():
        for served in served_folders(agent):
            if served.is_relative_to(folder):
                raise CommandError(
                    f"The server {name} works in {served}, and no tool may use a path in the data "
                    f"folder, {folder}. Give --data-dir a folder of its own."
                )
            if not folder.is_relative_to(served):
                continue
            cause = f"The server {name} can reach {served}, which holds the data folder, {folder}."
            if not allowed:
                raise CommandError(
                    f"{cause} The master key would be kept there. Give --data-dir a folder "
                    "outside it, or give the server a narrower one. If you can do neither, add "
                    "--allow-reach: Sayso still refuses every call that names the data folder."
                )
            warn(f"{cause} Sayso refuses every call that names it.")


def _save(folder: Path, text: str, result: "Draft", force: bool) -> None:
    """Nothing is written if the folder has another configuration, which may have been edited."""
    from sayso.store.keys.master_key import load_master_key

    path, content = folder / CONFIGURATION_FILE, text.encode()
    differs = path.exists() and path.read_bytes() != content
    if differs and not force:
        raise CommandError(
            f"{path} exists, and differs from this draft. To replace it and all of its servers, "
            "add --force, which keeps a copy. To have both, give --data-dir another folder."
        )
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    load_master_key(folder, os.environ.get("SAYSO_MASTER_KEY") or None)
    secrets = {name: result.credentials.values[name] for name in result.variables}
    save_settings(folder, secrets | {"SAYSO_CONFIG": str(path)})
    if differs:
        number = 1
        while (copy := path.with_name(f"{path.name}.{number}")).exists():
            number += 1
        path.rename(copy)
        _say(f"The earlier configuration is now {copy}.")
    if not path.exists():
        path.write_bytes(content)


def _program() -> str:
    return str(Path(sys.argv[0]).absolute())


def _entry(folder: Path, user: str) -> dict[str, object]:
    variables = {"SAYSO_DATA_DIR": str(folder), "SAYSO_CONFIG": str(folder / CONFIGURATION_FILE)}
    return {"command": _program(), "args": ["mcp", "--user", user], "env": variables}


def _summary(result: "Draft") -> Iterator[str]:
    from sayso.authoring.draft.guesses import runs_commands

    for agent in result.agents:
        writes = [tool.remote_name for tool in agent.tools if tool.is_write]
        reads = len(agent.tools) - len(writes)
        yield f"{agent.name}: {counted(reads, 'read')}, {counted(len(writes), 'write')}."
        if writes:
            yield f"  Approved by you, but not yet verified: {_listed(writes)}."
        if shells := [tool.remote_name for tool in agent.tools if runs_commands(tool)]:
            yield (
                f"  Can run commands: {_listed(shells)}. A command could reach the "
                "master key and approve for you, so read each one before you approve it."
            )
    if not any(runs_commands(tool) for agent in result.agents for tool in agent.tools):
        yield "Going by their names and arguments, none of these tools can run commands."


def _next_steps(folder: Path, user: str, result: "Draft") -> Iterator[str]:
    sayso = f"SAYSO_DATA_DIR={shlex.quote(str(folder))} {shlex.quote(_program())}"
    yield "Restart the client. Then print a link that signs you in, to approve writes:"
    yield from ("", f"  {sayso} link {shlex.quote(user)}", "")
    yield f"Review {folder / CONFIGURATION_FILE}: a tool with `effect: read` is called unasked,"
    yield "and a write is verified once it has an `after` and an `ensure`. After a change:"
    yield from ("", f"  {sayso} contracts check", f"  {sayso} reload")
    if result.variables:
        yield from ("", f"{folder / SETTINGS_FILE} holds {_listed(result.variables)}.")


def _listed(names: Sequence[str]) -> str:
    return one_line(", ".join(names))


def _say(*lines: str) -> None:
    """Standard output is kept for the entry."""
    typer.echo(printable("\n".join(lines)), err=True)
