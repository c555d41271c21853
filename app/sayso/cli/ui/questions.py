"""Putting a run's wait to the person at the terminal."""

import asyncio
import os
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress

from rich.console import Console, Group
from rich.text import Text

from sayso.cli.ui.render import asked, draw, findings, hanging, heading, said
from sayso.client.models import Run, Waiting

TITLES = {
    "review": "Review the plan",
    "approval": "Approval needed",
    "in_doubt": "This write may or may not have happened",
}
YES_OR_NO = {"approve": "Go ahead, exactly as shown.", "reject": "End the run here."}
IN_DOUBT = {
    "recheck": "Read it back again. Nothing is sent.",
    "happened": "You have seen that it happened. The run goes on, on your word.",
    "did_not_happen": "It is SENT AGAIN. If the first did arrive, it happens twice.",
    "reject": "End the run, and leave the write in doubt.",
}
SHORT_ANSWERS = {"y": "approve", "yes": "approve", "n": "reject", "no": "reject"}


def choices(waiting: Waiting) -> dict[str, str]:
    return IN_DOUBT if waiting.kind == "in_doubt" else YES_OR_NO


def question(run: Run, waiting: Waiting) -> Group:
    title = heading(
        TITLES.get(waiting.kind, waiting.kind), f"{run.user}: {run.goal.intent}", "bold yellow"
    )
    reason = [hanging((Text(" "), said(waiting.reason, "yellow")))] if waiting.reason else []
    return Group(title, *reason, asked(waiting.steps), findings(waiting.findings))


def can_ask(console: Console) -> bool:
    """Only someone who can see the question may answer it."""
    return bool(sys.stdin) and sys.stdin.isatty() and console.file.isatty()


async def ask(console: Console, waiting: Waiting) -> str | None:
    """The chosen action, or None at the end of input. No answer is ever assumed."""
    offered = choices(waiting)
    if waiting.kind == "in_doubt":
        rows = ((Text(f"  {name} ", "bold"), Text(does)) for name, does in offered.items())
        draw(console, "", hanging(*rows))
        prompt, answers = "Type one of these: ", {name: name for name in offered}
    else:
        prompt, answers = "Approve? [y/n] ", SHORT_ANSWERS | {name: name for name in offered}
    console.print()
    while True:
        _forget_what_was_typed()
        console.print(Text(prompt, "bold"), end="")
        if not (line := await _read_line()):
            console.print()
            return None
        if action := answers.get("_".join(line.lower().split())):
            return action


def _forget_what_was_typed() -> None:
    """A yes typed before the question appeared is no yes to it."""
    if sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


async def _read_line() -> str:
    """The loop may be serving the API meanwhile, and an unanswered read must not delay the exit."""
    line: Future[bytes] = Future()
    line.set_running_or_notify_cancel()

    def read() -> None:
        typed = b""
        with suppress(OSError):  # The terminal has gone, which is an end of input too.
            typed = os.read(sys.stdin.fileno(), 4096)
        line.set_result(typed)

    threading.Thread(target=read, daemon=True).start()
    return (await asyncio.wrap_future(line)).decode(errors="replace")
