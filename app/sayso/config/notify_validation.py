"""Finds the mistakes in `notify`. No message quotes a URL or a secret."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress

from sayso.client.transport import is_address
from sayso.config.problem import ConfigProblem, Place, choose_from
from sayso.contracts.configuration import Configuration
from sayso.contracts.notify import Receiver
from sayso.contracts.roles import Permissions

MIN_SECRET_BYTES = 16
_NEW_SECRET = "Make one with: echo whsec_$(openssl rand -base64 32)"


def validate_notify(configuration: Configuration) -> Iterator[ConfigProblem]:
    first_with: dict[str, Receiver] = {}
    for index, receiver in enumerate(configuration.notify):
        place = ("notify", index)
        yield from _check_address(place, receiver)
        yield from _check_permissions((*place, "by"), receiver, configuration)
        if not receiver.events:
            yield ConfigProblem((*place, "events"), "this is empty", "Name one, such as waiting.")
        if receiver.name is not None and not re.fullmatch(r"[\w.-]{1,64}", receiver.name):
            hint = "Use up to 64 letters, digits, dots, dashes and underscores."
            yield ConfigProblem((*place, "name"), "this cannot be a name", hint)
        first = first_with.setdefault(receiver.identity, receiver)
        if first.destination != receiver.destination:
            same = "name and another address or" if receiver.name else "URL and another"
            cause = f"an earlier entry has the same {same} secret"
            yield ConfigProblem(place, cause, "Give each a `name` of its own.")


def _check_address(place: Place, receiver: Receiver) -> Iterator[ConfigProblem]:
    if (receiver.webhook is None) == (receiver.apprise is None):
        cause = "it has two addresses" if receiver.webhook else "nothing says where to send notices"
        yield ConfigProblem(place, cause, "Give exactly one of `webhook` and `apprise`.")
    elif receiver.apprise is not None:
        from sayso.notify.apprise_sender import service_at  # Slow to import.

        if service_at(receiver.url) is None:
            hint = "Write one URL, such as slack://TOKEN_A/TOKEN_B/TOKEN_C or mailtos://USER:PASSWORD@HOST."
            yield ConfigProblem((*place, "apprise"), "Apprise cannot use this URL", hint)
        if receiver.secret is not None:
            yield ConfigProblem((*place, "secret"), "this only goes with `webhook`", "Remove it.")
    else:
        if not is_address(receiver.url) or re.search(r"\s", receiver.url):
            hint = "Write it as https://host/path."
            yield ConfigProblem((*place, "webhook"), "this is not an HTTP address", hint)
        if receiver.secret is None:
            yield ConfigProblem(place, "a webhook needs a `secret`", _NEW_SECRET)
        elif not _is_secret(receiver.secret.get_secret_value()):
            cause = f"this must be whsec_ and then at least {MIN_SECRET_BYTES} bytes in base64"
            yield ConfigProblem((*place, "secret"), cause, _NEW_SECRET)


def _is_secret(secret: str) -> bool:
    """Strict, because libraries differ in which stray characters they skip."""
    encoded = secret.removeprefix("whsec_").rstrip("=")
    with suppress(ValueError):
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        return len(key) >= MIN_SECRET_BYTES
    return False


def _check_permissions(
    place: Place, receiver: Receiver, configuration: Configuration
) -> Iterator[ConfigProblem]:
    """A misspelt permission would silently match no wait."""
    contracts = (each for agent in configuration.agents.values() for each in agent.tools.values())
    known = {rule.by for each in contracts for rule in each.approval or () if rule.by}
    known |= {*configuration.gateway.decided_by.values()}
    known |= {each for granted in configuration.roles.values() for each in granted} - {"*"}
    for name in receiver.by:
        matches = Permissions.granting([name]).allow
        if not (any(map(matches, known)) or Permissions.granting(known).allow(name)):
            cause = f"no role or approval rule names {name}"
            yield ConfigProblem(place, cause, choose_from(name, known))
