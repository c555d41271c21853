"""`sayso replay`"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sayso.cli.errors import ExitCode
from sayso.cli.options import Json
from sayso.cli.settings import read_settings
from sayso.cli.ui.text import one_line

if TYPE_CHECKING:
    from sayso.audit.replay import Replay
    from sayso.audit.what_if import Kind, WhatIfResult

_WORDS: dict["Kind", str] = {
    "stopped": "stopped",
    "held": "held for a person",
    "unverified": "less well verified",
    "cannot_tell": "cannot tell",
    "freed": "no longer stopped",
}


def replay(
    run: Annotated[str | None, typer.Argument(help="A run's id.")] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="NEW", help="Show what these rules would have done to past runs."),
    ] = None,
    clear: Annotated[bool, typer.Option("--unmasked", help="Show personal values.")] = False,
    as_json: Json = False,
) -> None:
    """Rebuild a run from its journal, or try new rules on past runs. Calls no tool or model."""
    import asyncio

    if config:
        code = asyncio.run(_try_rules(config, run, clear, as_json))
    elif run:
        code = asyncio.run(_retell(run, clear, as_json))
    else:
        raise typer.BadParameter("Name a run, or give --config NEW to try it on all past runs.")
    raise typer.Exit(code)


async def _retell(run_id: str, clear: bool, as_json: bool) -> ExitCode:
    from sayso.audit import replay as lab
    from sayso.audit.archive import open_archive

    async with open_archive(read_settings()) as archive:
        told = lab.replay(await archive.get(run_id), clear=clear)
    typer.echo(json.dumps(told.model_dump(), indent=2) if as_json else "\n".join(_story(told)))
    return ExitCode.FAILED if told.divergence else ExitCode.DONE


def _story(told: "Replay") -> Iterator[str]:
    for line in told.lines:
        yield f"{line.seq:>4} {line.seconds:>8.3f}s  {line.role:<5}  {one_line(line.text)}"
    yield f"\n{told.run_id}: {told.outcome or told.status}."
    if divergence := told.divergence:
        yield f"Today's coordinator first chooses otherwise at entry {divergence.seq}."
        yield f"  journal: {one_line(divergence.journal)}"
        yield f"  today:   {one_line(divergence.today)}"
    elif told.missing:
        yield "Its choices cannot be checked. It drew on earlier runs that expired or are damaged:"
        yield f"  {', '.join(told.missing)}"
    else:
        yield "Today's coordinator makes the same choices."


async def _try_rules(path: Path, run_id: str | None, clear: bool, as_json: bool) -> ExitCode:
    from sayso.audit.archive import open_archive
    from sayso.audit.what_if import what_if
    from sayso.config.loader import load_configuration
    from sayso.runtime.errors import cause_of
    from sayso.store.errors import Tampered, Unavailable

    configuration = load_configuration(path)
    changed, refused, examined = [], [], 0
    async with open_archive(read_settings()) as archive:
        for each in [run_id] if run_id else [each async for each in archive.run_ids()]:
            try:
                found = what_if(await archive.get(each), configuration, clear=clear)
            except Exception as fault:  # It must not hide the other runs.
                if isinstance(fault, Unavailable) or (run_id and not isinstance(fault, Tampered)):
                    raise
                refused.append(each)
                typer.echo(f"error: Run {each} is left out. {cause_of(fault)}", err=True)
                continue
            examined += 1
            changed += [found] if found.differences else []
    if as_json:
        runs = [found.model_dump() for found in changed]
        typer.echo(json.dumps({"examined": examined, "runs": runs, "refused": refused}, indent=2))
    else:
        typer.echo("\n".join(_differences(changed, examined)))
    return ExitCode.FAILED if refused else ExitCode.DONE


def _differences(changed: list["WhatIfResult"], examined: int) -> Iterator[str]:
    for found in changed:
        yield one_line(f"{found.run_id} ({found.user}, {found.outcome or 'open'}): {found.intent}")
        for each in found.differences:
            place = f" at {each.step}" if each.step else ""
            yield "  " + one_line(f"{_WORDS[each.kind]}{place} [{each.rule}]: {each.why}")
    runs = Counter(kind for found in changed for kind in {each.kind for each in found.differences})
    counts = "".join(f", {runs[kind]} {words}" for kind, words in _WORDS.items() if runs[kind])
    yield f"Runs examined: {examined}. {examined - len(changed)} unchanged{counts}."
