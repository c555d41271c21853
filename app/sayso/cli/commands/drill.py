"""`sayso drill`: run a plan under injected faults, and print which ones its contracts catch."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sayso.cli.errors import CommandError, ExitCode
from sayso.cli.options import Config, Json, RealWrites, async_command
from sayso.cli.settings import read_settings_and_warn
from sayso.cli.ui.text import one_line, table

if TYPE_CHECKING:
    from sayso.authoring.drill.trials import DrillReport, DrillTrial

_LABELS = {"caught": "", "missed": "MISS ", "no_bite": "no bite", "not_reached": "not reached"}


@async_command
async def drill(
    plan: Annotated[Path, typer.Argument(help="A file with a plan that makes the writes.")],
    config: Config = None,
    intent: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The user's words. Default: the plan's text.")
    ] = None,
    roles: Annotated[
        list[str] | None,
        typer.Option("--role", metavar="ROLE", help="May be repeated. Default: every role."),
    ] = None,
    user: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: a new user for each trial.")
    ] = None,
    restart: Annotated[
        bool, typer.Option("--restart", help="Start each agent's command anew for each trial.")
    ] = False,
    as_json: Json = False,
    yes: RealWrites = False,
) -> None:
    """Run each write of a plan under each fault, and see which faults its contract catches."""
    path = read_settings_and_warn(config).configuration_path
    if not yes:
        raise CommandError(
            f"A drill sends real writes to the servers in {path}: it runs the plan about ten times "
            "for each of its writes, some with wrong arguments, and it approves them itself. "
            "Nothing was sent. Point it at test servers, and add --yes."
        )
    from sayso.authoring.drill.drill import drill
    from sayso.cli.plan_file import read_plan
    from sayso.cli.ui.render import progress_bar

    text = read_plan(plan)
    with progress_bar("Drilling") as progress:
        report = await drill(
            path, text, intent=intent, roles=roles, user=user, restart=restart, progress=progress
        )
    typer.echo(report.model_dump_json(indent=2) if as_json else "\n".join(lines(report)))
    if report.counts["missed"]:
        raise typer.Exit(ExitCode.FAILED)
    if report.counts["not_reached"] or not report.counts["caught"]:
        raise typer.Exit(ExitCode.UNKNOWN)


def lines(report: "DrillReport") -> Iterator[str]:
    unchanged = [trial for trial in report.trials if trial.argument is None]
    rows = [["write", "no fault", *dict.fromkeys(_spaced(trial.fault) for trial in unchanged)]]
    for step, verdict in report.baseline.items():
        own = [trial for trial in unchanged if trial.step == step]
        rows.append([_write_name(own[0]), verdict, *map(_cell, own)])
    yield from table(rows)
    if changed := [[_write_name(t), t.argument, _cell(t)] for t in report.trials if t.argument]:
        yield from table([["write", "changed argument", "verdict"], *changed])
    yield "A cell is Sayso's verdict on the write. After > comes the one once the fault had passed."
    for trial in report.trials:
        if trial.why:
            fault = f"{_spaced(trial.fault)} {trial.argument or ''}".strip()
            key = f" [{trial.key}]" if trial.key else ""
            label = _LABELS[trial.result].strip() or "note"
            yield one_line(f"{label}: {_write_name(trial)}, {fault}{key}: {trial.why}")
    for step, count in report.untried.items():
        yield f"Past the limit for one argument, and never changed: {count} of {step}'s values."
    if report.undrilled:
        yield f"Not in this plan: {', '.join(report.undrilled)}."
    if report.left_behind:
        left = ", ".join(f"{count} x {tool}" for tool, count in report.left_behind.items())
        yield f"Could not be undone: {left}."
    counts = (f"{count} {_spaced(name)}" for name, count in report.counts.items())
    yield f"{len(report.trials)} trials: {', '.join(counts)}."


def _spaced(name: str) -> str:
    return name.replace("_", " ")


def _write_name(trial: "DrillTrial") -> str:
    return f"{trial.step} {trial.tool}"


def _cell(trial: "DrillTrial") -> str:
    judged = trial.result in ("caught", "missed")
    return _LABELS[trial.result] + (">".join(trial.verdicts) if judged else "")
