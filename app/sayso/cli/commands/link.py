"""`sayso link`"""

from typing import Annotated

import typer

from sayso.cli.errors import CommandError
from sayso.cli.options import Config, Roles


def link(
    user: Annotated[
        str | None, typer.Argument(metavar="[USER]", help="Whom it signs in. Default: the admin.")
    ] = None,
    role: Roles = None,
    url: Annotated[
        str | None,
        typer.Option(
            "--url",
            metavar="URL",
            help="Where a browser finds the server. Default: the data folder's server.",
        ),
    ] = None,
    config: Config = None,
) -> None:
    """Print a link that signs in to the web app. It works once, within 15 minutes."""
    from sayso.api.auth.sessions import TooLong, sign_in_link
    from sayso.cli.data_folder import DataFolder
    from sayso.client.transport import is_address

    if role and user is None:
        raise typer.BadParameter("name the USER who gets it.", param_hint="--role")
    if url and not is_address(url):
        raise typer.BadParameter("write it as http://HOST:PORT.", param_hint="--url")
    folder = DataFolder.for_command(config)
    folder.refuse_under_an_issuer("Open the web app, and sign in from there.")
    if not (url := url or folder.settings.public_url):
        if not (server := folder.server()):
            place = folder.settings.data_dir
            raise CommandError(
                f"No server is running on {place}. Start `sayso serve`, or give --url."
            )
        url = server.url
    if user is None:
        typer.echo(folder.admin_link(url, folder.roles))
        return
    try:
        typer.echo(sign_in_link(folder.tokens(), url, folder.user(user, role or [])).url)
    except TooLong as error:
        raise CommandError(str(error)) from None
