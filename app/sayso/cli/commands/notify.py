"""`sayso notify`: try the receivers of notices."""

from typing import TYPE_CHECKING

import typer

from sayso.cli.errors import CommandError, ExitCode
from sayso.cli.options import Config, async_command
from sayso.cli.settings import read_settings_and_warn

if TYPE_CHECKING:
    from sayso.contracts.notify import Receiver

notify = typer.Typer(help="Try the receivers of notices.", no_args_is_help=True)


@notify.command("test")
@async_command
async def send_test(config: Config = None) -> None:
    """Send a test notice to every receiver, once. Exits with 1 if any does not accept it."""
    import asyncio

    from sayso.cli.data_folder import DataFolder
    from sayso.config.loader import load_configuration
    from sayso.contracts.notify import labelled
    from sayso.runtime.notices.notifier import DEFAULT_URL

    settings = read_settings_and_warn(config)
    receivers = labelled(load_configuration(settings.configuration_path).notify)
    if not receivers:
        raise CommandError(f"{settings.configuration_path} has no receivers. Add `notify:` to it.")
    server = DataFolder(settings).server()
    link = f"{settings.public_url or (server.url if server else DEFAULT_URL)}/#/inbox"
    causes = await asyncio.gather(*(_why_not(each, link) for each in receivers.values()))
    for label, cause in zip(receivers, causes, strict=True):
        typer.echo(f"{label}: not delivered: {cause}." if cause else f"{label}: delivered.")
    if any(causes):
        raise typer.Exit(ExitCode.FAILED)


async def _why_not(receiver: "Receiver", link: str) -> str | None:
    import secrets
    from datetime import UTC, datetime

    from sayso.notify.notice import NotDelivered, Notice
    from sayso.notify.senders import open_sender

    now, data = datetime.now(UTC).isoformat(), {"run_id": None, "link": link}
    try:
        async with open_sender(receiver) as send:
            await send(Notice(f"msg_{secrets.token_hex(16)}", "notify.test", now, data))
    except NotDelivered as error:
        return str(error)
    return None
