"""`sayso audit`"""

import io
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sayso.cli.errors import CommandError, ExitCode
from sayso.cli.options import Json
from sayso.cli.settings import read_settings
from sayso.cli.ui.text import one_line

MAX_LINE = 4096

audit = typer.Typer(help="Verify the journal, or export it.", no_args_is_help=True)


class Format(StrEnum):
    jsonl = "jsonl"
    csv = "csv"


@audit.command()
def verify(
    heads: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What `sayso audit heads` once printed.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check every run's chain. Exits with 1 on any finding."""
    import asyncio

    from sayso.audit import verify as lab
    from sayso.audit.archive import open_existing

    async def check() -> lab.Audit:
        async with open_existing(read_settings()) as store:
            return await lab.verify(store, _lines(heads) if heads else None)

    report = asyncio.run(check())
    counts = {name: report.counts[name] for name in ("intact", "erased", "expired", "heads")}
    findings = list(report.findings.values())
    if as_json:
        told = {"ok": not findings, **counts, "findings": [asdict(each) for each in findings]}
        typer.echo(json.dumps(told, indent=2))
    else:
        for each in findings:
            typer.echo(f"{one_line(each.run_id)}: {each.fault.replace('_', ' ')}: {each.detail}.")
        summary = "Runs: {intact} intact, {erased} erased, {expired} expired".format(**counts)
        typer.echo(f"{summary}, {len(findings)} failed.")
        without = "Without --heads, a run that was deleted or rolled back whole does not show."
        typer.echo(f"Heads compared: {counts['heads']}." if heads else without)
    raise typer.Exit(ExitCode.FAILED if findings else ExitCode.DONE)


@audit.command("heads")
def print_heads() -> None:
    """Print where each chain ends. Keep that where the database's writers cannot reach."""
    import asyncio

    from sayso.audit.archive import open_existing
    from sayso.audit.verify import export_heads

    async def write() -> None:
        async with open_existing(read_settings()) as store:
            async for line in export_heads(store):
                sys.stdout.write(f"{line}\n")

    asyncio.run(write())


@audit.command()
def export(
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.jsonl,
    user: Annotated[str | None, typer.Option(metavar="NAME", help="Only their runs.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Runs started then or later: 2026-01-31.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Runs started before then.")
    ] = None,
) -> None:
    """Print who asked, who approved, what was checked and what was found, masked."""
    import asyncio

    from sayso.audit import export as trail
    from sayso.audit.archive import open_existing

    times = _time(since, "--since"), _time(until, "--until")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")

    async def write() -> int:
        damaged, line = 0, trail.csv_line if form is Format.csv else trail.json_line
        async with open_existing(read_settings()) as store:
            sys.stdout.write(trail.csv_header() if form is Format.csv else "")
            async for row in trail.audit_rows(store, user, *times):
                damaged += row.event == "damaged"
                sys.stdout.write(line(row))
        return damaged

    if damaged := asyncio.run(write()):
        raise CommandError(f"Runs that fail verification: {damaged}. See `sayso audit verify`.")


def _time(text: str | None, option: str) -> float | None:
    """In UTC, unless it says otherwise."""
    if text is None:
        return None
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        hint = "write it as 2026-01-31 or 2026-01-31T09:00+01:00."
        raise typer.BadParameter(hint, param_hint=option) from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _lines(path: Path) -> Iterator[str]:
    """In any Unicode encoding: PowerShell's `>` writes UTF-16."""
    with path.open("rb") as raw:
        text = io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)[:4]), errors="replace")
        yield from iter(lambda: text.readline(MAX_LINE), "")
