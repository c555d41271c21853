"""`sayso contracts lock` and `test`: check a table of cases, with no server."""

from pathlib import Path
from typing import Annotated

import typer

from sayso.cli.errors import CommandError, ExitCode
from sayso.cli.options import Config, Json, Timeout, async_command
from sayso.cli.settings import read_settings_and_warn
from sayso.cli.ui.text import counted, one_line

LockFile = Annotated[
    Path | None,
    typer.Option("--lock", metavar="FILE", help="Default: the configuration's name, with .lock."),
]
_MAX_NAMES_SHOWN = 20


@async_command
async def lock(
    config: Config = None,
    file: LockFile = None,
    check: Annotated[
        bool, typer.Option("--check", help="Save nothing, and fail if the servers differ from it.")
    ] = False,
    timeout: Timeout = 60,
) -> None:
    """Save the servers' schemas of the configured tools, for `contracts test`. It calls none."""
    from sayso.authoring.cases.lock import lock_of, lock_path, read_lock
    from sayso.authoring.files import replace_file
    from sayso.authoring.tool_listing import list_server_tools
    from sayso.config.loader import load_configuration

    settings = read_settings_and_warn(config)
    path = settings.configuration_path
    if not (settings.config or file):
        raise CommandError("Name your configuration with --config, or in SAYSO_CONFIG.")
    file, configuration = file or lock_path(path), load_configuration(path)
    if file.exists() and file.samefile(path):
        raise CommandError(f"{file} is the configuration itself. Name another file with --lock.")
    listings = await list_server_tools(configuration.agents, path.parent.absolute(), timeout)
    current = lock_of(configuration, listings)
    tools = counted(sum(map(len, current.agents.values())), "tool")
    if not check:
        replace_file(file, current.text.encode())
        typer.echo(f"Saved {tools} in {file}.")
    elif changed := read_lock(file).differences(current):
        raise CommandError(
            f"{file} differs from the servers in {_listed(changed)}. "
            "Run `sayso contracts lock`, and review the change."
        )
    else:
        typer.echo(f"{file} matches the servers' {tools}.")


@async_command
async def test(
    cases: Annotated[list[Path], typer.Argument(metavar="CASES...", help="YAML files of cases.")],
    config: Config = None,
    file: LockFile = None,
    as_json: Json = False,
) -> None:
    """Check who may make a call, who must approve it and its verdict, on canned reads.

    It needs no server, secret or network. Exits with 1 if a case fails.
    """
    from sayso.authoring.cases.lock import lock_path
    from sayso.authoring.cases.results import run_cases

    path = read_settings_and_warn(config).configuration_path
    report = await run_cases(path, file or lock_path(path), cases)
    if as_json:
        typer.echo(report.model_dump_json(indent=2))
    else:
        for case in report.cases:
            for failure in case.failures:
                typer.echo(one_line(f"{case.file}:{case.line}: FAILED {case.name}. {failure}"))
        if report.untested:
            typer.echo(one_line(f"No case calls {_listed(list(report.untested))}."))
        total = counted(len(report.cases), "case")
        typer.echo(f"{total}: {report.passed} passed, {report.failed} failed.")
    if report.failed:
        raise typer.Exit(ExitCode.FAILED)


def _listed(names: list[str]) -> str:
    more = len(names) - _MAX_NAMES_SHOWN
    return ", ".join(names[:_MAX_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
