"""`sayso contracts check`: test a configuration against its live servers."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sayso.cli.errors import ExitCode
from sayso.cli.options import Config, Json, Timeout, async_command
from sayso.cli.settings import read_settings_and_warn
from sayso.cli.ui.text import counted, one_line, table

if TYPE_CHECKING:
    from sayso.authoring.check.contract_check import ContractReport

_MAX_UNLISTED_SHOWN = 40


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
    for write in writes:
        if write.unchecked:
            yield one_line(f"Not checked in {write.tool}: {', '.join(write.unchecked)}.")
    for agent, tools in report.unlisted.items():
        more = len(tools) - _MAX_UNLISTED_SHOWN
        names = ", ".join(tools[:_MAX_UNLISTED_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
        yield one_line(f"Offered by {agent}, and not listed: {names}.")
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
