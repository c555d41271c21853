"""`sayso contracts draft`: print a configuration for a server's tools."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sayso.cli.errors import CommandError, ExitCode
from sayso.cli.options import Timeout, async_command
from sayso.cli.settings import read_settings
from sayso.cli.ui.text import counted, print_status

if TYPE_CHECKING:
    from sayso.authoring.draft.draft import Draft
    from sayso.authoring.draft.sources import Source


@async_command
async def draft(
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
        str | None, typer.Option("--url", metavar="URL", help="An MCP server, or a REST service.")
    ] = None,
    openapi: Annotated[
        str | None, typer.Option(metavar="FILE|URL", help="A REST service's OpenAPI document.")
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
    tags: Annotated[
        list[str] | None,
        typer.Option("--tag", metavar="TAG", help="Only operations with it. May be repeated."),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN",
            help="Only tools whose name or path matches, as in '*issue*'. May be repeated.",
        ),
    ] = None,
    no_model: Annotated[
        bool, typer.Option("--no-model", help="Do not ask SAYSO_MODEL for proposals.")
    ] = False,
    timeout: Timeout = 60,
) -> None:
    """Print a configuration for a server's tools, to review. It calls none of them.

    Exits with 1 if a server had to be left out.
    """
    if sum(map(bool, (command, url or openapi, python, file))) != 1:
        choices = "-- COMMAND, --url, --python and --from"
        raise typer.BadParameter(f"give exactly one of {choices}, or --openapi.")
    if (env and not command) or (headers and not (url or openapi)):
        raise typer.BadParameter("--env goes with a COMMAND, and --header with --url.")
    if not file and len(names or ()) != 1 and (names or not (url or openapi)):
        raise _needs_a_name()
    from sayso.authoring.draft.draft import Draft, add_proposals, draft
    from sayso.authoring.draft.rest_source import identified
    from sayso.authoring.draft.selection import Selection
    from sayso.authoring.draft.sources import Source
    from sayso.cli.server.process import filtering_stderr
    from sayso.runtime.bootstrap import models_of

    model = None if no_model else models_of(read_settings()).get("planner")
    result = Draft(selection=Selection(tags or (), only or ()))
    if file:
        sources = selected_sources(file, names or ())
    else:
        variables, fields = _parse_pairs(env, "=", "--env"), _parse_pairs(headers, ":", "--header")
        name, program = (names or [""])[0], tuple(command or ())
        source = Source(name, program, variables, None, url, fields, python, openapi)
        sources = [await identified(source, timeout) if url or openapi else source]
        if not (sources[0].name or sources[0].error):
            raise _needs_a_name()
    with filtering_stderr(result.credentials.scrub):  # A server may log its credentials.
        await draft(sources, timeout, result)
    for name, why in result.left_out.items():
        print_status(f"error: {name or 'it'} cannot be drafted: {why.rstrip('.')}.")
    if result.agents:
        if model:
            await add_proposals(result, model, print_status)
        typer.echo(result.text().encode(), nl=False)  # UTF-8, whatever the terminal's encoding.
    for line in _summary(result):
        print_status(line)
    if result.left_out:
        raise typer.Exit(ExitCode.FAILED)


def _summary(result: "Draft") -> Iterator[str]:
    for agent in result.agents:
        yield from (f"warning: {result.credentials.scrub(note)}" for note in agent.notes)
        writes = sum(tool.is_write for tool in agent.tools)
        reads = len(agent.tools) - writes
        yield f"{agent.name}: {counted(reads, 'read')}, {counted(writes, 'write')}."
        if agent.address.openapi:
            guessed = counted(sum("after" in keys for keys in agent.suggestions.values()), "write")
            yield f"It is at {agent.address.url}. The draft suggests a read-back for {guessed}."
    if result.variables:
        yield f"Set these in the environment or in .env: {', '.join(result.variables)}."


def _needs_a_name() -> typer.BadParameter:
    return typer.BadParameter("give the server one name for plans to use.", param_hint="--name")


def selected_sources(file: Path, names: Sequence[str]) -> list["Source"]:
    from sayso.authoring.draft.sources import read_sources
    from sayso.config.problem import choose_from

    sources = {source.name: source for source in read_sources(file)}
    for name in names:
        if name not in sources:
            raise CommandError(f"{file} has no server {name}. {choose_from(name, sources)}")
    if enabled := list(names) or [name for name, each in sources.items() if not each.disabled]:
        return [sources[name] for name in dict.fromkeys(enabled)]
    raise CommandError(f"Every server in {file} is disabled. Pick one with --name.")


def _parse_pairs(given: Sequence[str] | None, separator: str, option: str) -> dict[str, str]:
    pairs = {}
    for each in given or ():
        name, has_value, value = each.partition(separator)
        if not (name.replace("-", "_").isidentifier() and (has_value or separator == "=")):
            raise typer.BadParameter(f"write it as NAME{separator}VALUE.", param_hint=option)
        pairs[name] = value.strip() if has_value else f"${{{name}}}"
    return pairs
