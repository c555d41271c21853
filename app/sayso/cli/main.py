"""The entry point: every command, and what becomes of an error."""

import io
import sys
from importlib.metadata import entry_points, version
from pathlib import Path
from typing import Annotated

import typer
from dotenv import load_dotenv

from sayso.cli.commands.audit import audit
from sayso.cli.commands.contracts import contracts
from sayso.cli.commands.decide import decide
from sayso.cli.commands.drill import drill
from sayso.cli.commands.evaluate import evaluate
from sayso.cli.commands.keys import keys
from sayso.cli.commands.link import link
from sayso.cli.commands.migrate import migrate
from sayso.cli.commands.redact import redact
from sayso.cli.commands.replay import replay
from sayso.cli.commands.run import run
from sayso.cli.commands.serve import serve, worker
from sayso.cli.commands.token import token
from sayso.cli.commands.verify import verify
from sayso.cli.errors import CommandError, ExitCode, is_expected
from sayso.cli.ui.text import printable


def _say_version(asked: bool) -> None:
    if asked:
        typer.echo(f"sayso {version('sayso')}")
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_say_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def create_app() -> typer.Typer:
    app = typer.Typer(
        name="sayso",
        callback=_options,
        help="Plan-and-apply for AI agents: verified plans, MCP tools, and every write read back.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,  # Python's own tracebacks show no locals.
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for command in (
        run,
        decide,
        verify,
        serve,
        worker,
        link,
        token,
        migrate,
        drill,
        replay,
        redact,
    ):
        app.command()(command)
    app.command("eval")(evaluate)
    app.add_typer(contracts, name="contracts")
    app.add_typer(audit, name="audit")
    app.add_typer(keys, name="keys")
    for plugin in entry_points(group="sayso.commands"):
        app.add_typer(plugin.load(), name=plugin.name)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A narrow encoding must not cost the reply.
    try:
        _load_environment(Path(".env"))
        create_app()()
    except Exception as error:
        if not is_expected(error):
            raise
        typer.echo(f"error: {printable(str(error))}", err=True)
        sys.exit(ExitCode.FAILED)


def _load_environment(path: Path) -> None:
    try:
        load_dotenv(path, encoding="utf-8-sig")
    except ValueError:
        raise CommandError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
