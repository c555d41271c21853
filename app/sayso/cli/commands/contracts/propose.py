"""`sayso contracts learn --propose`: print an example plan."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import typer

from sayso.agents.redaction import redact
from sayso.authoring.propose.model_examples import model_examples
from sayso.authoring.propose.plan_text import propose
from sayso.authoring.tool_listing import list_server_tools
from sayso.cli.errors import CommandError, ExitCode
from sayso.cli.ui.text import counted, print_status
from sayso.config.problem import choose_from
from sayso.config.settings import Settings
from sayso.contracts.configuration import Configuration
from sayso.contracts.rulebook import Rulebook
from sayso.contracts.tool import Tool
from sayso.runtime.bootstrap import models_of


async def print_proposal(
    settings: Settings,
    configuration: Configuration,
    only: Sequence[str],
    no_model: bool,
    timeout: int,
) -> None:
    chosen = _chosen(Rulebook.of(configuration, {}), only)
    agents = {tool.agent: configuration.agents[tool.agent] for tool in chosen}
    listings = await list_server_tools(agents, settings.configuration_path.parent, timeout)
    for name, listing in listings.items():
        if listing.error:
            raise CommandError(f"{name} did not list its tools: {listing.error.rstrip('.')}.")
    rulebook = Rulebook.of(configuration, {n: each.definitions for n, each in listings.items()})
    wanted = [rulebook.tools[tool.name] for tool in chosen]
    for tool in wanted:
        if tool.changed or not tool.definition:
            why = "differs from its pin" if tool.changed else "is not offered by its server"
            print_status(f"warning: {tool.name} {why}, so it has no example.")

    proposal = propose(rulebook, wanted, {})
    model = None if no_model else (configuration.models | models_of(settings)).get("planner")
    if model and proposal.covered:
        examples = await model_examples(
            model,
            proposal.covered,
            lambda tool, text: redact(text, agents[tool.agent]),
            print_status,
        )
        proposal = propose(rulebook, wanted, examples)
    typer.echo(proposal.text.encode(), nl=False)  # UTF-8, whatever the terminal's encoding.
    print_status(
        f"Examples of {counted(len(proposal.covered), 'write')}. "
        f"Left out, as comments that say why: {len(proposal.left_out)}. Nothing was sent."
    )
    if postponed := proposal.postponed:
        print_status(
            f"One plan has no room for {len(postponed)} more, from {postponed[0].name} on. "
            "Propose further plans with --only."
        )
    if not proposal.covered:
        raise typer.Exit(ExitCode.UNKNOWN)


def _chosen(rulebook: Rulebook, patterns: Sequence[str]) -> list[Tool]:
    """The writes that match, or else all that have no `ensure` yet."""
    writes = [tool for tool in rulebook.tools.values() if tool.is_write]

    def matches(tool: Tool, pattern: str) -> bool:
        return fnmatchcase(tool.name, pattern) or fnmatchcase(tool.remote_name, pattern)

    for pattern in patterns:
        if not any(matches(tool, pattern) for tool in writes):
            hint = choose_from(pattern, (tool.name for tool in writes))
            raise CommandError(f"No write matches {pattern}. {hint}")
    if patterns:
        return [tool for tool in writes if any(matches(tool, each) for each in patterns)]
    if not (unproved := [tool for tool in writes if not tool.contract.ensure]):
        raise CommandError("No write lacks an `ensure`. To cover some anyway, name them by --only.")
    return unproved
