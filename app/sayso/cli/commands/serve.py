"""`sayso serve` and `sayso worker`: the long-running processes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sayso.cli.errors import CommandError
from sayso.cli.options import Config
from sayso.cli.settings import ignored_config_warning, read_settings

if TYPE_CHECKING:
    from sayso.config.settings import Settings

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Concurrency = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=10_000,
        metavar="RUNS",
        help="Runs to drive at once, on PostgreSQL. Default: 200.",
    ),
]


def serve(
    config: Config = None,
    host: Host = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    no_worker: Annotated[
        bool, typer.Option("--no-worker", help="Leave the runs to `sayso worker`. On PostgreSQL.")
    ] = False,
    concurrency: Concurrency = None,
    on_demand: Annotated[bool, typer.Option("--on-demand", hidden=True)] = False,  # By `sayso mcp`.
) -> None:
    """Serve the web app and the HTTP API, until Ctrl-C or SIGTERM. SIGHUP reloads."""
    if no_worker and concurrency:
        raise typer.BadParameter("with --no-worker, none are driven.", param_hint="--concurrency")
    cluster_option = "--no-worker" if no_worker else "--concurrency" if concurrency else None
    from sayso.cli.server.hangups import Hangups
    from sayso.cli.server.process import long_lived_objects, run_process

    hangups = Hangups()
    with long_lived_objects():
        settings = _set_up(config, needs_postgresql=cluster_option)
        from sayso.cli.server.hosting import serve_on_demand, serve_until_stopped
        from sayso.runtime.engine.runner import CONCURRENCY

    concurrency = 0 if no_worker else concurrency or CONCURRENCY
    if on_demand:
        run_process(serve_on_demand(settings, hangups))
    else:
        run_process(serve_until_stopped(settings, host, port, concurrency, hangups))


def worker(
    config: Config = None,
    concurrency: Concurrency = None,
    host: Host = "127.0.0.1",
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, help="Answer health checks and /metrics here. 0 takes any free port."
        ),
    ] = None,
) -> None:
    """Drive the runs that `serve` accepts, until Ctrl-C or SIGTERM. On PostgreSQL."""
    from sayso.cli.server.hangups import Hangups
    from sayso.cli.server.process import long_lived_objects, run_process

    hangups = Hangups()
    with long_lived_objects():
        settings = _set_up(config, needs_postgresql="A worker")
        from sayso.cli.server.hosting import work_until_stopped
        from sayso.runtime.engine.runner import CONCURRENCY

    run_process(work_until_stopped(settings, host, port, concurrency or CONCURRENCY, hangups))


def _set_up(config: Path | None, needs_postgresql: str | None) -> "Settings":
    """Reads the settings and starts logging. `needs_postgresql` names a cluster-only feature."""
    import logging

    from sayso.cli.server.logs import set_up_server_logging
    from sayso.store.db.database import is_shared

    settings = read_settings(config)
    set_up_server_logging(settings)
    if warning := ignored_config_warning(settings):  # Logged, because stderr may be a JSON log.
        logging.getLogger(__name__).warning("%s", warning)
    if needs_postgresql and not is_shared(settings.database):
        raise CommandError(
            f"{needs_postgresql} needs PostgreSQL: on SQLite, `sayso serve` drives every run "
            "itself. Set SAYSO_DATABASE_URL to postgresql://USER@HOST/NAME."
        )
    return settings
