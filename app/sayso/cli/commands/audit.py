"""`sayso audit`: verify the journal's hash chains, or export the audit trail."""

import io
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from sayso.cli.errors import CommandError, ExitCode
from sayso.cli.options import Json, async_command
from sayso.cli.settings import read_settings
from sayso.cli.ui.text import one_line, print_json

MAX_LINE_CHARACTERS = 4096

audit = typer.Typer(help="Verify the journal, or export it.", no_args_is_help=True)

Format = Literal["jsonl", "csv"]


@audit.command("verify")
@async_command
async def verify_chains(
    heads: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What `sayso audit heads` once printed.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check every run's chain. Exits with 1 on any finding."""
    from sayso.audit.archive import open_existing
    from sayso.audit.verify import verify

    async with open_existing(read_settings()) as store:
        report = await verify(store, _read_lines(heads) if heads else None)
    counts = {name: report.counts[name] for name in ("intact", "erased", "expired", "heads")}
    findings = list(report.findings.values())
    if as_json:
        print_json({"ok": not findings, **counts, "findings": [asdict(each) for each in findings]})
    else:
        for each in findings:
            typer.echo(f"{one_line(each.run_id)}: {each.fault.replace('_', ' ')}: {each.detail}.")
        summary = "Runs: {intact} intact, {erased} erased, {expired} expired".format(**counts)
        typer.echo(f"{summary}, {len(findings)} failed.")
        without = "Without --heads, a run that was deleted or rolled back whole does not show."
        typer.echo(f"Heads compared: {counts['heads']}." if heads else without)
    raise typer.Exit(ExitCode.FAILED if findings else ExitCode.DONE)


@audit.command("heads")
@async_command
async def print_heads() -> None:
    """Print where each chain ends. Keep that where the database's writers cannot reach."""
    from sayso.audit.archive import open_existing
    from sayso.audit.verify import export_heads

    async with open_existing(read_settings()) as store:
        async for line in export_heads(store):
            sys.stdout.write(f"{line}\n")


@audit.command()
@async_command
async def export(
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = "jsonl",
    user: Annotated[str | None, typer.Option(metavar="NAME", help="Only their runs.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Runs started then or later: 2026-01-31.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Runs started before then.")
    ] = None,
) -> None:
    """Print who asked, who approved, what was checked and what was found, masked."""
    from sayso.audit.archive import open_existing
    from sayso.audit.export import audit_rows, csv_header, csv_line, json_line

    times = _timestamp(since, "--since"), _timestamp(until, "--until")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    damaged, format_row = 0, csv_line if form == "csv" else json_line
    async with open_existing(read_settings()) as store:
        sys.stdout.write(csv_header() if form == "csv" else "")
        async for row in audit_rows(store, user, *times):
            damaged += row.event == "damaged"
            sys.stdout.write(format_row(row))
    if damaged:
        raise CommandError(f"Runs that fail verification: {damaged}. See `sayso audit verify`.")


def _timestamp(text: str | None, option: str) -> float | None:
    """Parses an ISO 8601 time. A time with no offset is in UTC."""
    if text is None:
        return None
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        hint = "write it as 2026-01-31 or 2026-01-31T09:00+01:00."
        raise typer.BadParameter(hint, param_hint=option) from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _read_lines(path: Path) -> Iterator[str]:
    """Accepts any Unicode encoding, because PowerShell's `>` writes UTF-16."""
    with path.open("rb") as raw:
        text = io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)[:4]), errors="replace")
        yield from iter(lambda: text.readline(MAX_LINE_CHARACTERS), "")
