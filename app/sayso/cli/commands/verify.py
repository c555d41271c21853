"""`sayso verify`: run the gates on a plan, and print their diagnostics."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sayso.cli.errors import ExitCode
from sayso.cli.options import Config, Json, Roles, Token, Url, User
from sayso.cli.ui.text import counted, print_json

if TYPE_CHECKING:
    from sayso.client import AsyncClient
    from sayso.client.models import Caller, Verification


def verify(
    plan: Annotated[Path, typer.Argument(metavar="PLAN", help="A file, or - for standard input.")],
    intent: Annotated[
        str, typer.Option(help="The user's words, in which grounded arguments must occur.")
    ] = "",
    as_json: Json = False,
    user: User = None,
    role: Roles = None,
    config: Config = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Put a plan through the gates, and call no tool.

    Exits with 1 if they refuse it.
    """
    from sayso.cli.connection import ApiConnection
    from sayso.cli.plan_file import name_of, read_plan

    api, text = ApiConnection(config, url, token, user, role or []), read_plan(plan)

    async def job(client: "AsyncClient", _: "Caller") -> ExitCode:
        report = await client.verify(text, intent)
        if as_json:
            print_json(report.model_dump(mode="json"))
        else:
            _draw(report, text, name_of(plan))
        return ExitCode.DONE if report.ok else ExitCode.FAILED

    api.run_and_exit(job)


def _draw(report: "Verification", plan: str, name: str) -> None:
    from sayso.cli.ui import render

    out = render.console()
    if report.steps:
        render.draw(out, render.heading("Steps"), render.steps(report.steps, report.diagnostics))
    render.draw(out, render.gates(report.diagnostics))
    for diagnostic in sorted(report.diagnostics, key=lambda each: each.line or 0):
        render.draw(out, render.diagnostic(diagnostic, plan, name))
    errors = sum(each.severity == "error" for each in report.diagnostics)
    warnings = len(report.diagnostics) - errors
    counts = {"step": len(report.steps), "error": errors, "warning": warnings}
    note = ", ".join(counted(count, noun) for noun, count in counts.items())
    verdict, style = ("ACCEPTED", "bold green") if report.ok else ("REFUSED", "bold red")
    render.draw(out, render.heading(verdict, note, style))
