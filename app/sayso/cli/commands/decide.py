"""`sayso decide`: list the runs that wait for the user, or answer one of them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from sayso.cli.errors import CommandError, ExitCode
from sayso.cli.options import Config, Json, Roles, ShowPlan, Token, Url, User
from sayso.cli.ui.text import print_json, printable

if TYPE_CHECKING:
    from sayso.cli.connection import ApiConnection
    from sayso.client import AsyncClient
    from sayso.client.models import Caller

Action = Literal["approve", "reject", "edit", "revise", "recheck", "happened", "did_not_happen"]


def decide(
    run_id: Annotated[
        str | None, typer.Argument(metavar="RUN", help="With none, list what waits for you.")
    ] = None,
    action: Annotated[Action | None, typer.Argument(help="With none, you are asked.")] = None,
    digest: Annotated[
        str | None, typer.Option(help="Decide only if the run still waits at this question.")
    ] = None,
    plan: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The new plan, for edit.")
    ] = None,
    note: Annotated[
        str | None, typer.Option(help="Kept in the journal. With revise, the planner reads it.")
    ] = None,
    show_plan: ShowPlan = False,
    as_json: Json = False,
    user: User = None,
    role: Roles = None,
    config: Config = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """List what waits for you, or answer a run's wait.

    It then follows the run, and exits as `run` does.
    """
    if (action == "edit") != bool(plan):
        raise typer.BadParameter("it goes with the action edit, and only.", param_hint="--plan")
    if not action and (digest or note):
        raise typer.BadParameter("--digest and --note go with an action.")

    from sayso.cli.connection import ApiConnection
    from sayso.cli.plan_file import read_plan
    from sayso.cli.ui.follow import RunFollower

    api, edited = ApiConnection(config, url, token, user, role or []), plan and read_plan(plan)

    async def job(client: "AsyncClient", me: "Caller") -> ExitCode:
        if not run_id:
            if as_json:
                print_json([run.model_dump(mode="json") async for run in client.approvals()])
            else:
                await _list_waiting(client, me, api)
            return ExitCode.DONE
        run, decision = await client.get(run_id), None
        if action:
            if not run.waiting:
                raise CommandError(f"{run.id} waits for no decision: it is {run.status}.")
            wait_digest = run.waiting.digest if digest is None else digest
            decision = {"digest": wait_digest, "action": action, "plan": edited, "note": note}
        follower = RunFollower(client, me, api, show_plan=show_plan)
        return follower.report(await follower.join(run, decision), as_json=as_json)

    api.run_and_exit(job)


async def _list_waiting(client: "AsyncClient", me: "Caller", api: "ApiConnection") -> None:
    from sayso.cli.ui import questions, render

    runs, out = [run async for run in client.approvals()], render.console()
    if not runs:
        roles = ", ".join(me.roles) or "no role"
        out.print(render.safe_text(f"Nothing waits for {me.id} ({roles})."))
    for run in runs:
        assert run.waiting
        render.draw(out, questions.question(run, run.waiting))
        out.out(f"  {printable(api.command('decide', run.id))}", style="cyan")
