"""Seeing a run through: its progress, its questions, and how it ended."""

import asyncio
import json
import signal
from collections.abc import Awaitable, Coroutine, Iterator
from contextlib import aclosing, contextmanager
from typing import Any, cast

import typer
from rich.text import Text

from sayso.cli.connection import ApiConnection
from sayso.cli.errors import CommandError, ExitCode
from sayso.cli.server.process import on_signals
from sayso.cli.ui import questions, render
from sayso.cli.ui.progress import ProgressDisplay
from sayso.cli.ui.render import said
from sayso.cli.ui.text import printable
from sayso.client import AsyncClient, Problem, Unreachable
from sayso.client.asynchronous import Action
from sayso.client.models import Caller, Run, Waiting

EXITS = {
    "VERIFIED_SUCCESS": ExitCode.DONE,
    "ANSWERED": ExitCode.DONE,
    "PLANNED": ExitCode.DONE,
    "UNKNOWN": ExitCode.UNKNOWN,
    "CANCELLED": ExitCode.INTERRUPTED,
}


class RunFollower:
    def __init__(
        self,
        client: AsyncClient,
        me: Caller,
        access: ApiConnection,
        *,
        show_plan: bool,
        yes: bool = False,
    ) -> None:
        self._client, self._me, self._access, self._yes = client, me, access, yes
        self._progress, self._seen = ProgressDisplay(show_plan=show_plan), 0

    async def start(self, starting: Awaitable[Run]) -> Run:
        """Follows a new run. Ctrl-C cancels it, and a second stops waiting for that."""
        interrupt = asyncio.Event()
        with on_signals(interrupt.set, signal.SIGINT, signal.SIGTERM):
            run = await starting
            if followed := await _unless(interrupt.wait(), self._follow(run.id)):
                return followed
            interrupt.clear()
            self._progress.draw(render.heading("Cancelling", "a write in flight settles first"))
            if cancelled := await _unless(interrupt.wait(), self._cancel(run.id)):
                return cancelled
        raise typer.Exit(ExitCode.INTERRUPTED)

    async def join(self, run: Run, decision: dict[str, Any] | None) -> Run:
        """Follows a run from where it stands, after this decision if there is one."""
        self._seen = run.seq
        self._progress.join(run)
        if run.outcome:
            return run
        if waiting := run.waiting:
            if decision:
                await self._client.decide(run, **decision)
                self._progress.ask(run, waiting)
                self._progress.draw(_chosen(decision["action"]))
            elif not await self._answer(run, waiting):
                return run
        return await self._follow(run.id)

    async def _follow(self, run_id: str) -> Run:
        while True:
            digest = await self._watch(run_id, until_a_wait=True)
            run = await self._client.get(run_id)
            if digest is None:
                return run
            current = run.waiting if run.waiting and run.waiting.digest == digest else None
            if current and not await self._answer(run, current):
                return run

    async def _cancel(self, run_id: str) -> Run:
        await self._client.cancel(run_id)
        await self._watch(run_id)
        return await self._client.get(run_id)

    async def _watch(self, run_id: str, *, until_a_wait: bool = False) -> str | None:
        """The digest of the wait that it stopped at. None at the run's end."""
        with self._progress.live(), self._resumable(run_id):
            async with aclosing(self._client.events(run_id, after=self._seen)) as events:
                async for event in events:
                    self._seen = event.id
                    self._progress.show(event)
                    if until_a_wait and event.event == "waiting":
                        return str(event.data["digest"])
        return None

    @contextmanager
    def _resumable(self, run_id: str) -> Iterator[None]:
        try:
            yield
        except Unreachable as error:
            resume = self._access.command("decide", run_id)
            raise CommandError(
                f"{error}\nThe run is not lost: `{resume}` picks it up once the server is back."
            ) from None

    async def _answer(self, run: Run, waiting: Waiting) -> bool:
        """False if the run is left waiting."""
        console, action = self._progress.console, None
        self._progress.ask(run, waiting)
        if not self._is_asked(run, waiting):
            return False
        if self._yes and waiting.kind != "in_doubt":
            self._progress.draw(_chosen(action := "approve", "--yes"))
        elif questions.can_ask(console):
            action = await questions.ask(console, waiting)
        if action is None:
            return False
        try:
            await self._client.decide(run, cast(Action, action), digest=waiting.digest)
        except Problem as refused:
            if refused.status != 409:
                raise
            self._progress.draw(said("That wait was over before your answer came.", "yellow"))
        return True

    def _is_asked(self, run: Run, waiting: Waiting) -> bool:
        return (run.user == self._me.id) == (waiting.by is None)

    def report(self, run: Run, *, as_json: bool) -> ExitCode:
        out = render.console()
        if run.waiting:
            self._say_how_to_decide(run, run.waiting)
        if as_json:
            typer.echo(json.dumps(run.model_dump(mode="json"), indent=2))
        elif run.outcome:
            self._progress.draw("")
            render.draw(out, Text(printable(run.answer or "")), render.outcome(run))
        return EXITS.get(run.outcome, ExitCode.FAILED) if run.outcome else ExitCode.WAITING

    def _say_how_to_decide(self, run: Run, waiting: Waiting) -> None:
        access, decide = self._access, ("decide", run.id)
        if self._is_asked(run, waiting):
            who = "you"
            ways = {
                does: access.command(*decide, action, "--digest", waiting.digest)
                for action, does in questions.choices(waiting).items()
            }
        elif waiting.by:
            who = f"someone other than {run.user} who has {waiting.by}"
            ways = {
                "They decide with:": access.command_for(waiting.by, *decide),
                "See how it went with:": access.command(*decide),
            }
        else:
            who, ways = run.user, {}
        until = f"{waiting.expires_at.astimezone():%Y-%m-%d %H:%M %Z}"
        self._progress.draw(render.heading("WAITING", f"for {who}, until {until}", "bold yellow"))
        for does, command in ways.items():
            self._progress.draw(Text(f"  {does}"))
            self._progress.console.out(f"    {printable(command)}", style="cyan")  # Never wrapped.
        if waiting.by is None and waiting.kind != "in_doubt":
            self._progress.draw(Text("  Another request in this conversation cancels it.", "dim"))


def _chosen(action: str, by: str = "you") -> Text:
    return Text(f"  → {action}, by {by}", "dim")


async def _unless(interrupt: Awaitable[Any], work: Coroutine[Any, Any, Run]) -> Run | None:
    working, waiting = asyncio.create_task(work), asyncio.ensure_future(interrupt)
    await asyncio.wait([working, waiting], return_when=asyncio.FIRST_COMPLETED)
    waiting.cancel()
    working.cancel()
    await asyncio.wait([working])
    return None if working.cancelled() else working.result()
