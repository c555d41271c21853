"""`sayso contracts learn`: prove contracts on a test instance, or propose the plan for that."""

import asyncio
import os
import signal
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sayso.cli.errors import CommandError, ExitCode
from sayso.cli.options import Config, Json, RealWrites, Timeout, async_command
from sayso.cli.settings import read_settings_and_warn
from sayso.cli.ui.text import counted, print_status

if TYPE_CHECKING:
    from sayso.authoring.learn.report import LearnReport
    from sayso.authoring.tool_listing import ToolListing
    from sayso.contracts.configuration import Agent, Configuration

MAX_PLANS = 100
_MAX_NAMES_SHOWN = 8


@async_command
async def learn(
    plans: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PLAN]...", help="Files with plans that make example writes."),
    ] = None,
    config: Config = None,
    yes: RealWrites = False,
    in_place: Annotated[
        bool, typer.Option("--in-place", help="Save the result in the configuration's file.")
    ] = False,
    as_json: Json = False,
    propose: Annotated[
        bool, typer.Option("--propose", help="Print an example plan to review. It writes nothing.")
    ] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="For --propose: the writes to cover. May be repeated."),
    ] = None,
    no_model: Annotated[
        bool, typer.Option("--no-model", help="For --propose: do not ask a model for values.")
    ] = False,
    timeout: Timeout = 60,
) -> None:
    """Find each write's read-back and undo on a test instance, and print the configuration.

    Exits with 4 if it proves nothing.
    """
    if propose and (plans or yes or in_place or as_json):
        raise typer.BadParameter("--propose takes no PLAN, --yes, --in-place or --json.")
    if not propose and (only or no_model):
        raise typer.BadParameter("--only and --no-model go with --propose.")
    if not propose and not 0 < len(plans or ()) <= MAX_PLANS:
        raise typer.BadParameter(f"give 1 to {MAX_PLANS} plans. --propose prints one.")
    from sayso.authoring.tool_listing import list_server_tools
    from sayso.cli.plan_file import name_of, read_plan
    from sayso.config.loader import load_configuration

    settings = read_settings_and_warn(config)
    path = settings.configuration_path
    _refuse_redirection_to(path)
    configuration = load_configuration(path)
    if propose:
        from sayso.cli.commands.contracts.propose import print_proposal

        await print_proposal(settings, configuration, only or (), no_model, timeout)
        return
    texts = {name_of(plan): read_plan(plan) for plan in dict.fromkeys(plans or ())}
    writes = _writes_by_agent(configuration, texts)
    if not yes:
        for line in _warning(configuration, writes):
            print_status(line)
        raise CommandError(
            "Nothing was sent. Make sure that these are test servers, and add --yes."
        )
    if in_place and not all(os.access(p, os.W_OK) for p in (path, path.resolve().parent)):
        raise CommandError(f"{path} cannot be replaced. Leave out --in-place to print the result.")

    # Their definitions tell the draft's comments from the user's.
    agents = {name: configuration.agents[name] for name in writes if in_place or not as_json}
    listings = await list_server_tools(agents, path.parent, timeout)
    report, was_stopped = await _learn_until_stopped(path, texts)
    for line in _report(report):
        print_status(line)
    if as_json:
        typer.echo(report.model_dump_json(indent=2))
    if in_place or not as_json:
        _deliver(path, report, listings, in_place=in_place, has_json=as_json)
    if was_stopped or not report.learned:
        raise typer.Exit(ExitCode.INTERRUPTED if was_stopped else ExitCode.UNKNOWN)


def _refuse_redirection_to(path: Path) -> None:
    with suppress(OSError, ValueError):  # The file may be missing, or the output no file.
        if os.path.samestat(os.fstat(sys.stdout.fileno()), path.stat()):
            emptied = " The shell has already emptied it: restore it first."
            raise CommandError(
                f"The output is redirected to {path}, which is also the input."
                f"{emptied * (path.stat().st_size == 0)} To update it safely, use --in-place."
            )


def _writes_by_agent(
    configuration: "Configuration", plans: Mapping[str, str]
) -> dict[str, list[str]]:
    from sayso.contracts.rulebook import Rulebook
    from sayso.language.diagnostics import ParseError

    rulebook, found = Rulebook.of(configuration, {}), defaultdict[str, list[str]](list)
    called = set[str]()
    for name, text in plans.items():
        try:
            called |= {call.tool for each in rulebook.plan(text).body for call in each.calls}
        except ParseError as error:
            lines = (f"{name}:{d.line or 1}: {d.message} {d.hint or ''}" for d in error.diagnostics)
            raise CommandError("\n".join(map(str.rstrip, lines))) from None
    for tool in rulebook.tools.values():
        if tool.is_write and tool.name in called:
            found[tool.agent].append(tool.remote_name)
    return found


def _warning(configuration: "Configuration", writes: Mapping[str, list[str]]) -> Iterator[str]:
    yield (
        "Learning sends real writes, and approves them itself. It makes each write of the plans "
        "many times, with varied values, and tries the writes that may undo it."
    )
    for name, tools in writes.items():
        yield f"{name}, {_address(configuration.agents[name])}, would get: {', '.join(tools)}."


def _address(agent: "Agent") -> str:
    """Without the parts that may hold a credential."""
    from urllib.parse import urlsplit

    if agent.url:
        parts = urlsplit(agent.url)
        return f"at {parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    return f"the program {agent.command[0]}" if agent.command else f"the server {agent.python}"


async def _learn_until_stopped(path: Path, plans: Mapping[str, str]) -> tuple["LearnReport", bool]:
    from sayso.authoring.learn.learn import learn
    from sayso.cli.server.process import on_signals
    from sayso.cli.ui.render import progress_lines

    stop = asyncio.Event()

    def interrupt() -> None:
        if stop.is_set():
            task.cancel()
        else:
            print_status("Stopping, and keeping what is proved. Press Ctrl-C again to quit now.")
            stop.set()

    with progress_lines() as progress, on_signals(interrupt, signal.SIGINT, signal.SIGTERM):
        task = asyncio.create_task(learn(path, plans, progress=progress, stop=stop))
        await asyncio.wait([task])
    if task.cancelled():
        print_status(f"Quit. {path} is unchanged. Test records may be left on the servers.")
        raise typer.Exit(ExitCode.INTERRUPTED)
    return task.result(), stop.is_set()


def _report(report: "LearnReport") -> Iterator[str]:
    yield from report.problems
    by_cause = defaultdict(list)
    for each in report.unproved:
        by_cause[each.why].append(each.tool)
    for why, tools in by_cause.items():
        more = len(tools) - _MAX_NAMES_SHOWN
        rest = f" and {more} more (--json lists them)" if more > 0 else ""
        yield f"Not proved: {', '.join(tools[:_MAX_NAMES_SHOWN])}{rest}. {why}"
    if report.left_behind:
        left = ", ".join(f"{count} x {tool}" for tool, count in report.left_behind.items())
        yield f"Left behind on the servers: {left}."
    learned = report.learned
    yield (
        f"Proved {len(learned)} of {counted(len(learned) + len(report.unproved), 'write')}: "
        f"{sum(each.evidence.undone for each in learned)} with an undo, "
        f"{sum('unchecked' in each.contract for each in learned)} with unchecked arguments."
    )


def _deliver(
    path: Path,
    report: "LearnReport",
    listings: Mapping[str, "ToolListing"],
    *,
    in_place: bool,
    has_json: bool,
) -> None:
    from sayso.authoring.learn.output.configuration_file import ConfigurationFile
    from sayso.config.loader import ConfigurationError

    try:
        file = ConfigurationFile(path)
        text = file.with_learned(report, listings)
        if not in_place:
            typer.echo(text.encode(), nl=False)  # UTF-8, whatever the terminal's encoding.
        elif report.learned:
            file.save(text)
            print_status(f"Saved {path}.")
    except (ConfigurationError, OSError) as error:
        if not has_json:  # The experiments may have taken long, so their result must not be lost.
            typer.echo(report.model_dump_json(indent=2))
        raise CommandError(
            f"{error}\n{path} is unchanged. What was learned has been printed as JSON."
        ) from None
