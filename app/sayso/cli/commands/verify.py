"""`sayso verify`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sayso.cli.errors import Exit
from sayso.cli.options import Config, Json, Roles, Token, Url, User
from sayso.cli.ui.text import counted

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
    from sayso.cli.connection import Access
    from sayso.cli.plan_file import name_of, read_plan

    access, text = Access(config, url, token, user, role or []), read_plan(plan)

    async def job(client: "AsyncClient", _: "Caller") -> Exit:
        report = await client.verify(text, intent)
        if as_json:
            typer.echo(json.dumps(report.model_dump(mode="json"), indent=2))
        else:
            _draw(report, text, name_of(plan))
        return Exit.DONE if report.ok else Exit.FAILED

    access.perform(job)


def _draw(report: "Verification", plan: str, name: str) -> None:
    from sayso.cli.ui import render as drawing

    out = drawing.console()
    if report.steps:
        drawing.draw(out, drawing.heading("Steps"), drawing.steps(report.steps, report.diagnostics))
    drawing.draw(out, drawing.gates(report.diagnostics))
    for found in sorted(report.diagnostics, key=lambda each: each.line or 0):
        drawing.draw(out, drawing.diagnostic(found, plan, name))
    errors = sum(each.severity == "error" for each in report.diagnostics)
    tally = {
        "step": len(report.steps),
        "error": errors,
        "warning": len(report.diagnostics) - errors,
    }
    note = ", ".join(counted(count, noun) for noun, count in tally.items())
    verdict, style = ("ACCEPTED", "bold green") if report.ok else ("REFUSED", "bold red")
    drawing.draw(out, drawing.heading(verdict, note, style))
