"""Prints an import's progress and report."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import typer
from rich import progress as bars
from rich.console import Console

from sayso_shop.importer.pipeline import ParsedCatalogue
from sayso_shop.importer.report import Progress, quoted

_STEPS = 200
_LINES_SHOWN = 5


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show a bar on a terminal. Elsewhere, such as in a log, print a line for each stage."""
    console = Console(stderr=True)
    columns = (bars.TextColumn("{task.description}"), bars.BarColumn(), bars.TimeElapsedColumn())
    bar = bars.Progress(*columns, console=console, transient=True)
    task = bar.add_task("Opening", total=None)
    shown = ("", 0)

    def progress(stage: str, done: int, total: int) -> None:
        nonlocal shown
        step = done * _STEPS // max(total, 1)
        if (stage, step) != shown:
            if stage != shown[0] and not console.is_terminal:
                console.print(f"{stage}...")
            bar.update(task, description=stage, completed=step, total=_STEPS + 1)
            shown = (stage, step)

    with bar if console.is_terminal else nullcontext():
        yield progress


def describe(catalogue: ParsedCatalogue) -> None:
    columns = ", ".join(f"{field}={quoted(name)}" for field, name in catalogue.columns.items())
    lines = [f"Read as a {catalogue.platform}, with {columns}."]
    for row in catalogue.report.skipped:
        name = f" ({quoted(row.name)})" if row.name else ""
        lines.append(f"Skipped line {row.line}{name}: {row.reason}.")
    for assumption, numbers in catalogue.report.assumptions.items():
        lines.append(f"{assumption}: {_listed(numbers)}.")
    encoding = sys.stdout.encoding  # On Windows, a redirected stream cannot encode every title.
    typer.echo("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _listed(lines: list[int]) -> str:
    shown = ", ".join(map(str, lines[:_LINES_SHOWN]))
    more = f" and {len(lines) - _LINES_SHOWN:,} more" if len(lines) > _LINES_SHOWN else ""
    return f"{'line' if len(lines) == 1 else 'lines'} {shown}{more}"
