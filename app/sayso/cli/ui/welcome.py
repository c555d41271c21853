"""What `serve` says once it is up."""

import json
import re
import shlex

from sayso.api.auth.sessions import LINK_SECONDS
from sayso.api.routes.oidc import CALLBACK
from sayso.cli.data_folder import DataFolder, default_roles
from sayso.cli.ui.text import command, printable
from sayso.config.settings import Settings
from sayso.contracts.configuration import Configuration
from sayso.language.diagnostics import suggest
from sayso.planning.playbooks.matching import Playbooks
from sayso.runtime.service import Service

HELLO = 'answer("Hello.")'


async def troubles(service: Service) -> list[str]:
    """Agents that are down, and listed tools that cannot be used."""
    servers = service.deps.servers
    down = {name: health.error for name, health in servers.health().items() if not health.up}
    found = [f"Agent {name} is down, and will be tried again: {why}" for name, why in down.items()]
    for tool in (await service.deps.rulebook_cache.current()).tools.values():
        if tool.agent in down:
            continue
        if tool.definition is None:
            hint = suggest(tool.remote_name, servers.definitions().get(tool.agent, {})) or ""
            found.append(f"{tool.name} is listed, but its server has no such tool. {hint}".strip())
        elif tool.changed:
            found.append(
                f"{tool.name} has changed since it was pinned, and is withheld. "
                f"Review it, then set `pin: {tool.definition.pin}`."
            )
    return found


def welcome(url: str, folder: DataFolder, configuration: Configuration) -> str:
    settings = folder.settings
    if intent := _example(configuration):
        request, run = {"intent": intent}, command("run", intent)
    else:
        request = {"intent": "Say hello", "plan": HELLO}
        run = f"echo {shlex.quote(HELLO)} | {command('run', '--plan', '-')}"
    if settings.oidc_issuer:
        ways, token = _at_the_issuer(settings.public_url or url, settings), "$SAYSO_TOKEN"
    else:
        roles = [word for role in default_roles(configuration.roles) for word in ("--role", role)]
        ways = _by_link(folder.admin_link(settings.public_url or url, configuration.roles))
        token = f"$({command('token', 'demo', *roles)})"
    return printable(f"""\
Sayso is serving on {url}

  configuration  {settings.configuration_path}
  data           {settings.data_dir.absolute()}
  agents         {", ".join(configuration.agents) or "none"}

{ways}

  {run}

  curl -N {shlex.quote(f"{url}/v1/runs")} \\
    -H "Authorization: Bearer {token}" \\
    -H 'Accept: text/event-stream' -H 'Content-Type: application/json' \\
    -d {shlex.quote(json.dumps(request))}
""")


def _by_link(link: str) -> str:
    return f"""\
Sign in to the web app. The link works once, within {LINK_SECONDS // 60} minutes:

  {link}

For another link, run {command("link")}

Or try it from another terminal, in this folder:"""


def _at_the_issuer(url: str, settings: Settings) -> str:
    web = "Set SAYSO_OIDC_CLIENT_ID to let people sign in to the web app."
    if settings.oidc_client_id:
        web = f"Sign in to the web app at {url}/\nThe redirect URI to register is {url}{CALLBACK}"
    return f"""\
Only tokens from {settings.oidc_issuer} count.

{web}

With an access token for {settings.oidc_audience} in SAYSO_TOKEN, try it from this folder:"""


def _example(configuration: Configuration) -> str | None:
    """Something that a playbook is known to answer: an example that it quotes, or its pattern."""
    playbooks = Playbooks(configuration.playbooks)
    quoted = (re.findall(r'"([^"]+)"', each) or [each] for each in playbooks.abilities())
    return next((text for texts in quoted for text in texts if playbooks.match(text)), None)
