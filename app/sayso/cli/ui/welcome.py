"""The message that `serve` prints once it is listening."""

import json
import re
import shlex

from sayso.api.auth.sessions import LINK_SECONDS
from sayso.api.routes.oidc import CALLBACK
from sayso.cli.data_folder import DataFolder, default_roles
from sayso.cli.ui.text import command, printable
from sayso.config.settings import Settings
from sayso.contracts.configuration import Configuration
from sayso.planning.playbooks.matching import Playbooks
from sayso.runtime.agent_warnings import agent_warnings
from sayso.runtime.service import Service

HELLO = 'answer("Hello.")'


async def startup_warnings(service: Service) -> list[str]:
    return agent_warnings(
        await service.rulebook(), service.agent_health(), service.tool_definitions()
    )


def welcome(url: str, folder: DataFolder, configuration: Configuration) -> str:
    settings, web_url = folder.settings, folder.settings.public_url or url
    if intent := _example_intent(configuration):
        request, run = {"intent": intent}, command("run", intent)
    else:
        request = {"intent": "Say hello", "plan": HELLO}
        run = f"echo {shlex.quote(HELLO)} | {command('run', '--plan', '-')}"
    if settings.oidc_issuer:
        sign_in, token = _issuer_instructions(web_url, settings), "$SAYSO_TOKEN"
    else:
        roles = [word for role in default_roles(configuration.roles) for word in ("--role", role)]
        sign_in = _link_instructions(folder.admin_link(web_url, configuration.roles))
        token = f"$({command('token', 'demo', *roles)})"
    return printable(f"""\
Sayso is serving on {url}

  configuration  {settings.configuration_path}
  data           {settings.data_dir.absolute()}
  agents         {", ".join(configuration.agents) or "none"}

{sign_in}

  {run}

  curl -N {shlex.quote(f"{url}/v1/runs")} \\
    -H "Authorization: Bearer {token}" \\
    -H 'Accept: text/event-stream' -H 'Content-Type: application/json' \\
    -d {shlex.quote(json.dumps(request))}
""")


def _link_instructions(link: str) -> str:
    return f"""\
Sign in to the web app. The link works once, within {LINK_SECONDS // 60} minutes:

  {link}

For another link, run {command("link")}

Or try it from another terminal, in this folder:"""


def _issuer_instructions(url: str, settings: Settings) -> str:
    web = "Set SAYSO_OIDC_CLIENT_ID to let people sign in to the web app."
    if settings.oidc_client_id:
        web = f"Sign in to the web app at {url}/\nThe redirect URI to register is {url}{CALLBACK}"
    return f"""\
Only tokens from {settings.oidc_issuer} count.

{web}

With an access token for {settings.oidc_audience} in SAYSO_TOKEN, try it from this folder:"""


def _example_intent(configuration: Configuration) -> str | None:
    """An intent that a playbook matches, taken from its quoted examples or its pattern."""
    playbooks = Playbooks(configuration.playbooks)
    quoted = (re.findall(r'"([^"]+)"', each) or [each] for each in playbooks.abilities())
    return next((text for texts in quoted for text in texts if playbooks.match(text)), None)
