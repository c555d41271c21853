"""`sayso contracts`: the commands that write contracts and test them."""

import typer

from sayso.cli.commands.contracts import cases, check, draft, learn, schema

contracts = typer.Typer(help="Write contracts for your tools, and test them.", no_args_is_help=True)
for _command in (draft.draft, learn.learn, check.check, cases.lock, cases.test, schema.schema):
    contracts.command()(_command)
