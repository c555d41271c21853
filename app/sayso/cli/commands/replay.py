"""`sayso replay`: rebuild one run from its journal, or try a new configuration on past runs."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sayso.cli.errors import ExitCode
from sayso.cli.options import Json, async_command
from sayso.cli.settings import read_settings
from sayso.cli.ui.text import one_line, print_json

if TYPE_CHECKING:
    from sayso.audit.replay import Replay
    from sayso.audit.what_if import Kind, WhatIfResult

_LABELS: dict["Kind", str] = {
    "stopped": "stopped",
    "held": "held for a person",
    "unverified": "less well verified",
    "cannot_tell": "cannot tell",
    "freed": "no longer stopped",
}


@async_command
async def replay(
    run: Annotated[str | None, typer.Argument(help="A run's id.")] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="NEW", help="Show what these rules would have done to past runs."),
    ] = None,
    clear: Annotated[bool, typer.Option("--unmasked", help="Show personal values.")] = False,
    as_json: Json = False,
) -> None:
    """Rebuild a run from its journal, or try new rules on past runs. Calls no tool or model."""
    if config:
        raise typer.Exit(await _what_if(config, run, clear, as_json))
    if run:
        raise typer.Exit(await _replay_run(run, clear, as_json))
    raise typer.BadParameter("Name a run, or give --config NEW to try it on all past runs.")


async def _replay_run(run_id: str, clear: bool, as_json: bool) -> ExitCode:
    from sayso.audit.archive import open_archive
    from sayso.audit.replay import replay

    async with open_archive(read_settings()) as archive:
        result = replay(await archive.get(run_id), clear=clear)
    if as_json:
        print_json(result.model_dump())
    else:
        typer.echo("\n".join(_replay_lines(result)))
    return ExitCode.FAILED if result.divergence else ExitCode.DONE


def _replay_lines(result: "Replay") -> Iterator[str]:
    for line in result.lines:
        yield f"{line.seq:>4} {line.seconds:>8.3f}s  {line.role:<5}  {one_line(line.text)}"
    yield f"\n{result.run_id}: {result.outcome or result.status}."
    if divergence := result.divergence:
        yield f"Today's coordinator first chooses otherwise at entry {divergence.seq}."
        yield f"  journal: {one_line(divergence.journal)}"
        yield f"  today:   {one_line(divergence.today)}"
    elif result.missing:
        yield "Its choices cannot be checked. It drew on earlier runs that expired or are damaged:"
        yield f"  {', '.join(result.missing)}"
    else:
        yield "Today's coordinator makes the same choices."


async def _what_if(path: Path, run_id: str | None, clear: bool, as_json: bool) -> ExitCode:
    from sayso.audit.archive import open_archive
    from sayso.audit.spent import Spent
    from sayso.audit.what_if import what_if
    from sayso.config.loader import load_configuration
    from sayso.runtime.errors import cause_of
    from sayso.store.errors import Tampered, Unavailable

    configuration = load_configuration(path)
    changed, refused, examined = [], [], 0
    async with open_archive(read_settings()) as archive:
        spent, run_ids = Spent(), [run_id] if run_id else []
        if configuration.budgets or not run_id:  # Earlier runs use up budgets, so they go first.
            run_ids = [each async for each in archive.run_ids()][::-1]
        if run_id:
            run_ids = run_ids[: run_ids.index(run_id) + 1] if run_id in run_ids else [run_id]
        for each in run_ids:
            try:
                found = await what_if(await archive.get(each), configuration, spent, clear=clear)
            except Exception as error:  # One bad run must not hide the others.
                if isinstance(error, Unavailable) or (
                    each == run_id and not isinstance(error, Tampered)
                ):
                    raise
                refused.append(each)
                typer.echo(f"error: Run {each} is left out. {cause_of(error)}", err=True)
                continue
            if run_id in (None, each):
                examined += 1
                changed += [found] if found.differences else []
    changed.reverse()
    if as_json:
        runs = [found.model_dump() for found in changed]
        print_json({"examined": examined, "runs": runs, "refused": refused})
    else:
        typer.echo("\n".join(_what_if_lines(changed, examined)))
    return ExitCode.FAILED if refused else ExitCode.DONE


def _what_if_lines(changed: list["WhatIfResult"], examined: int) -> Iterator[str]:
    for found in changed:
        yield one_line(f"{found.run_id} ({found.user}, {found.outcome or 'open'}): {found.intent}")
        for each in found.differences:
            place = f" at {each.step}" if each.step else ""
            yield "  " + one_line(f"{_LABELS[each.kind]}{place} [{each.rule}]: {each.why}")
    runs = Counter(kind for found in changed for kind in {each.kind for each in found.differences})
    counts = "".join(f", {runs[kind]} {label}" for kind, label in _LABELS.items() if runs[kind])
    yield f"Runs examined: {examined}. {examined - len(changed)} unchanged{counts}."
