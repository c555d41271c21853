"""What an example must not do, because it would reach beyond the plan's own records."""

from sayso.authoring.conventions.operation import ToolProfile
from sayso.authoring.conventions.vocabulary import singular, word_set
from sayso.authoring.propose.values import Node, last_word
from sayso.planning.prompts.type_signatures import words

_WRITES = {
    "it administers the whole service": word_set(
        "admin sudo cron shutdown restart reboot reindex backup snapshot dump maintenance"
    ),
    "it may reach another system or a person": word_set(
        "migrate migration import export mirror sync hook webhook send notify invite invitation "
        "dispatch deploy deployment upstream sms"
    ),
    "it runs whatever it is given": word_set("exec execute eval shell sql batch"),
}
_ADDRESSES = word_set("url uri href link addr endpoint host hostname callback webhook website")
_PROGRAMS = word_set("sql query command cmd script statement")
_SWITCHES = word_set(
    "admin all archive archived cascade delete deleted disabled force lock locked notify overwrite "
    "prohibit purge recursive send superuser unset"
)
_REHEARSALS = word_set("check dry dryrun noop preview simulate validate")
PEOPLE = word_set(
    "assignee author collaborator committer member owner principal recipient reviewer user username"
)


class Unsuitable(Exception):
    """There can be no safe example of a write. The message completes "Left out, because"."""


def hazard_of(write: ToolProfile) -> str | None:
    said = {singular(word) for part in (*write.shape, *write.words) for word in words(part)}
    return next((why for why, signs in _WRITES.items() if said & signs), None)


def hazard_in(name: str, node: Node) -> str | None:
    is_remote = last_word(name) == "address" and "remote" in words(name)
    if last_word(name) in _ADDRESSES or is_remote or node.get("format") in ("uri", "url"):
        return f"`{name}` is an outside address"
    if last_word(name) in _PROGRAMS and not node.get("enum"):
        return f"`{name}` may do anything"
    return None


def is_drastic(switch: str) -> bool:
    """Whether it may widen a write, or stop it from having any effect."""
    return not (_SWITCHES | _REHEARSALS).isdisjoint(words(switch))
