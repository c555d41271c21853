"""`sayso contracts draft`"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sayso.cli.errors import CommandError, ExitCode
from sayso.cli.options import Timeout
from sayso.cli.settings import read_settings
from sayso.cli.ui.text import counted, one_line

if TYPE_CHECKING:
    from sayso.authoring.draft.sources import Source


def draft(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND...]", help="A server that speaks MCP over stdio."),
    ] = None,
    names: Annotated[
        list[str] | None,
        typer.Option(
            "--name",
            metavar="NAME",
            help="What plans call it. With --from: a server to pick, and may be repeated.",
        ),
    ] = None,
    env: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[=VALUE]", help="A variable for COMMAND. May be repeated."),
    ] = None,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="A streamable HTTP server.")
    ] = None,
    headers: Annotated[
        list[str] | None,
        typer.Option("--header", metavar="'NAME: VALUE'", help="For --url. May be repeated."),
    ] = None,
    python: Annotated[
        str | None, typer.Option(metavar="MODULE:NAME", help="A server in Sayso's own process.")
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="A desktop client's mcpServers JSON file."),
    ] = None,
    no_model: Annotated[
        bool, typer.Option("--no-model", help="Do not ask SAYSO_MODEL for proposals.")
    ] = False,
    timeout: Timeout = 60,
) -> None:
    """Print a configuration for a server's tools, to review. It calls none of them.

    Exits with 1 if a server had to be left out.
    """
    if sum(map(bool, (command, url, python, file))) != 1:
        raise typer.BadParameter("give exactly one of -- COMMAND, --url, --python and --from.")
    if (env and not command) or (headers and not url):
        raise typer.BadParameter("--env goes with a COMMAND, and --header with --url.")
    if not file and len(names or ()) != 1:
        raise typer.BadParameter("give the server one name for plans to use.", param_hint="--name")
    from sayso.authoring.draft import draft as lab
    from sayso.authoring.draft.sources import Source
    from sayso.cli.server.logs import set_up_logging
    from sayso.cli.server.process import filtering_stderr, run_process
    from sayso.runtime.bootstrap import models_of

    set_up_logging()
    model = None if no_model else models_of(read_settings()).get("planner")
    made = lab.Draft()
    if file:
        sources = _picked(file, names or ())
    else:
        given = _pairs(env, "=", "--env"), _pairs(headers, ":", "--header")
        name, program = (names or [""])[0], tuple(command or ())
        sources = [Source(name, program, given[0], None, url, given[1], python)]
    with filtering_stderr(made.credentials.scrub):  # A server may log what it was given.
        run_process(lab.draft(sources, timeout, made))
    for name, why in made.left_out.items():
        _tell(f"error: {name} cannot be drafted: {why.rstrip('.')}.")
    if made.parts:
        if model:
            run_process(lab.add_proposals(made, model, _tell))
        typer.echo(made.text().encode(), nl=False)  # UTF-8, whatever the terminal's encoding.
    for part in made.parts:
        writes = sum(tool.is_write for tool in part.tools)
        _tell(
            f"{part.name}: {counted(len(part.tools) - writes, 'read')}, {counted(writes, 'write')}."
        )
    if made.variables:
        _tell(f"Set these in the environment or in .env: {', '.join(made.variables)}.")
    if made.left_out:
        raise typer.Exit(ExitCode.FAILED)


def _picked(file: Path, names: Sequence[str]) -> list["Source"]:
    from sayso.authoring.draft.sources import read_sources
    from sayso.config.problem import choose_from

    sources = {source.name: source for source in read_sources(file)}
    for name in names:
        if name not in sources:
            raise CommandError(f"{file} has no server {name}. {choose_from(name, sources)}")
    if enabled := list(names) or [name for name, each in sources.items() if not each.disabled]:
        return [sources[name] for name in dict.fromkeys(enabled)]
    raise CommandError(f"Every server in {file} is disabled. Pick one with --name.")


def _pairs(given: Sequence[str] | None, sign: str, option: str) -> dict[str, str]:
    pairs = {}
    for each in given or ():
        name, has_value, value = each.partition(sign)
        if not (name.replace("-", "_").isidentifier() and (has_value or sign == "=")):
            raise typer.BadParameter(f"write it as NAME{sign}VALUE.", param_hint=option)
        pairs[name] = value.strip() if has_value else f"${{{name}}}"
    return pairs


def _tell(text: str) -> None:
    typer.echo(one_line(text), err=True)
