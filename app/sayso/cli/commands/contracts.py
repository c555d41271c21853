"""`sayso contracts`: draft a configuration, check it against its servers, or print its schema."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sayso.cli.errors import CommandError, ExitCode
from sayso.cli.options import Config, Json, Timeout, async_command
from sayso.cli.settings import read_settings, read_settings_and_warn
from sayso.cli.ui.text import counted, one_line, print_json, table

if TYPE_CHECKING:
    from sayso.authoring.check.contract_check import ContractReport
    from sayso.authoring.draft.sources import Source

contracts = typer.Typer(
    help="Draft a configuration for MCP servers, and check it against them.", no_args_is_help=True
)


@contracts.command()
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
        str | None, typer.Option("--url", metavar="URL", help="A streamable HTTP or SSE server.")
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
    from sayso.authoring.draft.draft import Draft, add_proposals, draft
    from sayso.authoring.draft.sources import Source
    from sayso.cli.server.process import filtering_stderr
    from sayso.runtime.bootstrap import models_of

    model = None if no_model else models_of(read_settings()).get("planner")
    result = Draft()
    if file:
        sources = selected_sources(file, names or ())
    else:
        variables, fields = _parse_pairs(env, "=", "--env"), _parse_pairs(headers, ":", "--header")
        name, program = (names or [""])[0], tuple(command or ())
        sources = [Source(name, program, variables, url=url, headers=fields, python=python)]
    with filtering_stderr(result.credentials.scrub):  # A server may log its credentials.
        await draft(sources, timeout, result)
    for name, why in result.left_out.items():
        _print_status(f"error: {name} cannot be drafted: {why.rstrip('.')}.")
    if result.agents:
        if model:
            await add_proposals(result, model, _print_status)
        typer.echo(result.text().encode(), nl=False)  # UTF-8, whatever the terminal's encoding.
    for agent in result.agents:
        writes = sum(tool.is_write for tool in agent.tools)
        reads = len(agent.tools) - writes
        _print_status(f"{agent.name}: {counted(reads, 'read')}, {counted(writes, 'write')}.")
    if result.variables:
        _print_status(f"Set these in the environment or in .env: {', '.join(result.variables)}.")
    if result.left_out:
        raise typer.Exit(ExitCode.FAILED)


@contracts.command()
@async_command
async def check(
    config: Config = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail on warnings and unverifiable writes too.")
    ] = False,
    as_json: Json = False,
    timeout: Timeout = 60,
) -> None:
    """Test a configuration against its live servers, and show what its writes' contracts cover.

    It calls no tool. Exits with 1 if it finds an error.
    """
    from sayso.authoring.check.contract_check import check_contracts

    path = read_settings_and_warn(config).configuration_path
    report = await check_contracts(path, timeout)
    typer.echo(report.model_dump_json(indent=2) if as_json else "\n".join(_lines(path, report)))
    has_errors = any(each.severity == "error" for each in report.findings)
    has_gaps = report.findings or not all(write.verifiable for write in report.writes)
    if has_errors or (strict and has_gaps):
        raise typer.Exit(ExitCode.FAILED)


@contracts.command()
def schema() -> None:
    """Print the configuration's JSON Schema, for editors."""
    from sayso.config.schema import configuration_schema

    print_json(configuration_schema())


def _lines(path: Path, report: "ContractReport") -> Iterator[str]:
    for each in report.findings:
        where = f"{path}:{each.line}"
        yield one_line(f"{where}: {each.severity}: {each.place}: {each.message} {each.hint}")
    if report.findings:
        yield ""
    if writes := report.writes:
        rows = [
            [w.tool, "yes" if w.verifiable else "NO", w.reversible, w.approved, w.second_person]
            for w in writes
        ]
        yield from table([["write", "verifiable", "reversible", "approved", "by a second"], *rows])
    for agent, tools in report.unlisted.items():
        yield one_line(f"Offered by {agent}, and not listed: {', '.join(tools)}.")
    if report.unpinned:
        yield "Not pinned, so a change would go unseen. Review each in a draft, then add its pin:"
        yield from table([[name, f'pin: "{pin}"'] for name, pin in report.unpinned.items()])
    errors = sum(each.severity == "error" for each in report.findings)
    yield (
        f"{counted(len(writes), 'write')}: {sum(w.verifiable for w in writes)} verifiable, "
        f"{sum(w.reversible != 'never' for w in writes)} reversible, "
        f"{sum(w.approved != 'never' for w in writes)} approved. "
        f"{counted(errors, 'error')}, {counted(len(report.findings) - errors, 'warning')}."
    )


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


def _print_status(text: str) -> None:
    typer.echo(one_line(text), err=True)
