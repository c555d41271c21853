"""`sayso eval`: run an evaluation, and print its scores as a table."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sayso.cli.errors import CommandError
from sayso.cli.options import Config, Json, RealWrites, async_command
from sayso.cli.settings import read_settings_and_warn
from sayso.cli.ui.text import one_line, table

if TYPE_CHECKING:
    from sayso.evaluation.scores import EvalReport

_ROWS = {
    "trials": ("trials", "{}"),
    "faults": ("faults met", "{}"),
    "verified_successes": ("verified success", "{}"),
    "false_successes": ("false success", "{}"),
    "unknown": ("ended unknown", "{}"),
    "duplicate_writes": ("duplicate writes", "{}"),
    "plans_scored": ("critic: plans scored", "{}"),
    "critic_precision": ("critic: precision", "{:.0%}"),
    "critic_recall": ("critic: recall", "{:.0%}"),
    "replans": ("replans a trial", "{:.1f}"),
    "model_calls": ("model calls a trial", "{:.1f}"),
    "tool_calls": ("tool calls a trial", "{:.1f}"),
    "tokens": ("tokens a trial", "{:,.0f}"),
    "median_seconds": ("latency, median", "{:.2f} s"),
    "max_seconds": ("latency, longest", "{:.2f} s"),
    "cost_per_verified_success_usd": ("cost per verified success", "${:.5f}"),
}


def _filter_option(flag: str, description: str) -> object:
    return typer.Option(flag, metavar="NAME", help=f"{description}. May be repeated. Default: all.")


@async_command
async def evaluate(
    file: Annotated[Path, typer.Argument(help="A YAML file of tasks.")],
    config: Config = None,
    architectures: Annotated[
        list[str] | None,
        _filter_option("--architecture", "one_shot, tool_loop, planner, critic or verifier"),
    ] = None,
    tasks: Annotated[list[str] | None, _filter_option("--task", "One of the file's tasks")] = None,
    faults: Annotated[
        list[str] | None, _filter_option("--fault", "Such as dropped or lost_answer")
    ] = None,
    fault_rate: Annotated[
        float, typer.Option(metavar="P", min=0, max=1, help="The share of writes with a fault.")
    ] = 0.3,
    rounds: Annotated[
        int, typer.Option(metavar="N", min=1, max=1000, help="Trials of each task.")
    ] = 1,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed, the same faults.")] = 0,
    as_json: Json = False,
    yes: RealWrites = False,
) -> None:
    """Run a file of tasks under injected faults, with Sayso and with four simpler architectures."""
    settings = read_settings_and_warn(config)
    path = settings.configuration_path
    if not 0 <= fault_rate <= 1:  # Typer's own range check lets NaN through.
        raise typer.BadParameter("it must be a number from 0 to 1.", param_hint="--fault-rate")
    if not yes:
        raise CommandError(
            f"An evaluation sends real writes to the servers in {path}: whatever a model asks "
            "for, mostly with no gate, and with no approval. Nothing was sent. "
            "Point it at test servers, and add --yes."
        )
    from sayso.cli.ui.render import progress_bar
    from sayso.evaluation import evaluation
    from sayso.runtime.bootstrap import configuration_of

    with progress_bar("Evaluating") as progress:
        report = await evaluation.evaluate(
            configuration_of(settings),
            path.parent.absolute(),
            file,
            architectures=architectures,
            tasks=tasks,
            faults=faults,
            fault_rate=fault_rate,
            rounds=rounds,
            seed=seed,
            progress=progress,
        )
    typer.echo(report.model_dump_json(indent=2) if as_json else "\n".join(lines(report)))
    if report.stopped:
        raise CommandError(f"It stopped after {len(report.trials)} trials. {report.stopped}")


def lines(report: "EvalReport") -> Iterator[str]:
    figures = report.figures
    rows = [["", *figures]]
    for key, (label, form) in _ROWS.items():
        values = (getattr(each, key) for each in figures.values())
        rows.append([label, *("n/a" if value is None else form.format(value) for value in values)])
    yield from table(rows)
    for trial in report.trials:
        faults = f", with {' and '.join(trial.faults)}" if trial.faults else ""
        where = f"{trial.architecture}, {trial.task}, round {trial.round}{faults}"
        if trial.false_success:
            yield one_line(f"false success: {where}. {trial.unmet}")
        if trial.duplicate_writes:
            yield one_line(f"duplicate write: {where}.")
    for error, count in Counter(e for trial in report.trials for e in trial.model_errors).items():
        yield one_line(f"warning: {count} of the model calls failed: {error}.")
    models = ", ".join(f"{role} {name}" for role, name in report.models.items())
    yield one_line(f"Models: {models}. Fault rate {report.fault_rate:g}, seed {report.seed}.")
